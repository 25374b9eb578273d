#include <spdlog/spdlog.h>

#include <csignal>

#include "cli/runtime.hpp"
#include "cli/setup.hpp"
#include "common/text.hpp"
#include "daemon/farm.hpp"
#include "recording/recorder.hpp"
#include "results/consumer.hpp"

namespace trigfarm::cli {
namespace {

using namespace std::chrono_literals;

/// One flush serves all that has arrived, up to this age.
constexpr auto longest_commit = 100ms;

class Recording {
 public:
  Recording(const Config& config, const RecordOptions& options)
      : recorder_{options.out, options.raw ? std::optional{config.readout.slices} : std::nullopt},
        finder_{config},
        consumer_{{.group = options.group.empty() ? config.results.groups.front() : options.group,
                   .window = 256,
                   .security = config.security,
                   .node_key = config.results.node_key}} {
    follow_nodes();
  }

  int run(Signals& signals, u64 wanted) {
    spdlog::info("recording; {} events are there already", recorder_.events_found());
    notify_systemd("READY=1");
    bool stop = false;
    while (!stop && recorder_.events_found() + recorder_.events_stored() < wanted) {
      follow_nodes();
      auto delivery = consumer_.receive(100ms);
      for (const auto start = Clock::now(); delivery && !stop; delivery = consumer_.receive(0ms)) {
        stop = !store(std::move(*delivery), signals);
        if (Clock::now() - start >= longest_commit) break;
      }
      commit();
      stop = stop || signals.wait(Seconds{0}) == Signal::stop;
    }
    notify_systemd("STOPPING=1");
    recorder_.close();
    spdlog::info("recorded {} events, and dropped {} repeats", recorder_.events_stored(), recorder_.repeats());
    return 0;
  }

 private:
  void follow_nodes() {
    const std::set<std::string> now = finder_.addresses();
    for (const std::string& address : now) consumer_.connect(address);
    for (const std::string& address : std::exchange(followed_, now)) {
      if (!now.contains(address)) consumer_.disconnect(address);
    }
  }

  /// Waits for room on a full disk. Returns false if it was told to stop meanwhile.
  bool store(Consumer::Delivery delivery, Signals& signals) {
    const std::vector<std::size_t> rows = recorder_.admit(delivery.batch);
    for (bool waited = false;; waited = true) {
      try {
        recorder_.store(delivery.batch, rows);
        if (waited) spdlog::info("the disk has room again");
        unacknowledged_.push_back(std::move(delivery));
        return true;
      } catch (const std::system_error& error) {
        const int code = error.code().value();
        if (code != ENOSPC && code != EDQUOT) throw;
        if (!waited) spdlog::error("{}; nothing more is acknowledged until there is room", error.what());
      }
      commit();
      if (signals.wait(Seconds{0.5}) == Signal::stop) return false;
    }
  }

  void commit() {
    if (unacknowledged_.empty()) return;
    recorder_.sync();
    for (const Consumer::Delivery& delivery : unacknowledged_) consumer_.acknowledge(delivery);
    unacknowledged_.clear();
  }

  Recorder recorder_;
  NodeFinder finder_;
  Consumer consumer_;
  std::set<std::string> followed_;
  std::vector<Consumer::Delivery> unacknowledged_;
};

}  // namespace

int record(const Common& common, const RecordOptions& options) {
  Signals signals;
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error like any other.
  const Config config = load_config(common);
  if (!options.group.empty() && std::ranges::count(config.results.groups, options.group) == 0) {
    fail("the group {} is not in [results] groups of {}", quote(options.group), config.path.string());
  }
  if (options.raw && !config.engine.publication.has_raw())
    fail("{}: --raw needs \"raw\" in [results] tables", config.path.string());
  return Recording{config, options}.run(signals, options.events.value_or(UINT64_MAX));
}

}  // namespace trigfarm::cli
