#include <fmt/format.h>

#include "cli/runtime.hpp"
#include "cli/setup.hpp"
#include "common/temporary_folder.hpp"
#include "common/thread_pool.hpp"
#include "daemon/node.hpp"
#include "emulator/emulator.hpp"
#include "results/consumer.hpp"
#include "results/repeat_filter.hpp"

namespace trigfarm::cli {
namespace {

using namespace std::chrono_literals;

/// What the consumer has received.
struct Totals {
  u64 events = 0;
  u64 faults = 0;
  std::map<std::string, u64> rows;  ///< By table.
  RepeatFilter filter;

  void add(const BatchReader& batch) {
    events += filter.admit(batch).size();
    faults += batch.column<u32>("faults.row").size();
    for (const DetectorInfo& detector : detectors()) {
      for (const RowGroup& group : detector.groups) {
        if (!group.by_default || group.name != group.table) continue;
        for (const u32 count : batch.column<u32>("events." + std::string{group.name}))
          rows[std::string{group.name}] += count;
      }
    }
  }
};

void say(const std::string& line) {
  print(line + '\n');
  flush_output();
}

}  // namespace

int demo(const Common& common, double seconds, std::optional<double> scale) {
  Signals signals;
  auto backend = choose_backend(common.backend, {.threads = available_cores()});
  const bool on_gpu = backend->name() == "gpu";
  const double share = scale.value_or(on_gpu ? 1 : std::min(available_cores() / 32.0, 1.0));
  say(fmt::format("Generating conditions and events for {:.0f}% of the strip tracker, ECAL barrel and HGCal...",
                  100 * share));
  const TemporaryFolder folder;
  std::vector<std::string> names;
  for (const DetectorInfo& detector : detectors()) names.push_back(detector.name);
  const std::vector<std::string> overrides = loopback_overrides(4);
  const Config config = trigfarm::load_config(write_generated_setup(folder.path(), names, share), overrides);
  const std::vector<Event> events = load_events(config, {});

  Node node{config, std::move(backend)};
  Consumer consumer{{}};
  consumer.connect(config.results.bind);
  // Well below what the machine can do, so that the latency shown is not that of a full queue.
  const double rate_hz = (on_gpu ? 500 : 6.0 * available_cores()) / share;
  emulator::Emulator sources{
      {.addresses = config.readout.sources, .slices = config.readout.slices, .rate_hz = rate_hz},
      emulator::loop_over(events, {.events = UINT64_MAX, .events_per_lumi = static_cast<u64>(5 * rate_hz)})};
  say(fmt::format("Four sources send {:.0f} events/s of {:.2f} MB to {}.\nStatus page: http://{}/", rate_hz,
                  static_cast<double>(events.front().payload_bytes()) / 1e6, node.state().device,
                  config.monitoring.listen));

  Totals totals;
  RecentQuantiles latency;
  const auto start = Clock::now();
  std::optional<Clock::time_point> ending_since;
  u64 shown_events = 0;
  for (int second = 1; !sources.wait_until_done(Seconds{0}) && (!ending_since || seconds_since(*ending_since) < 30);) {
    node.rethrow_failure();
    if (const auto delivery = consumer.receive(20ms)) {
      totals.add(delivery->batch);
      consumer.acknowledge(*delivery);
    }
    if (!ending_since && (seconds_since(start) >= seconds || signals.wait(Seconds{0}) != Signal::none)) {
      sources.finish_early();
      ending_since = Clock::now();
    }
    if (seconds_since(start) < second) continue;
    const auto [p50, p99] = latency.advance(node.metrics().latency);
    say(fmt::format("{:3} s  {:6} events/s  latency p50 {:.2f} ms, p99 {:.2f} ms", second++,
                    totals.events - shown_events, 1e3 * p50, 1e3 * p99));
    shown_events = totals.events;
  }

  say(fmt::format("Sent {} events, received {}, lost {}; {} faults.", sources.sent(), totals.events,
                  sources.sent() - totals.events, totals.faults));
  for (const auto& [table, rows] : totals.rows)
    say(fmt::format("  {:<15}{:8} rows an event", table, rows / std::max<u64>(totals.events, 1)));
  return sources.sent() == totals.events ? 0 : 1;
}

}  // namespace trigfarm::cli
