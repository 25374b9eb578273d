#include "support/live.hpp"

#include <spdlog/spdlog.h>

#include "results/repeat_filter.hpp"

namespace trigfarm::test {

using namespace std::chrono_literals;

bool eventually(const std::function<bool()>& holds) {
  for (const auto start = Clock::now(); seconds_since(start) < 40; std::this_thread::sleep_for(100us)) {
    if (holds()) return true;
  }
  return false;
}

Live::Live(const World& world, const std::vector<std::string>& overrides) {
  std::vector<std::string> all{"readout.sources=['ipc://a', 'ipc://b', 'ipc://c']",
                               "readout.slices=4",
                               "readout.source_timeout_s=60",
                               "engine.lanes=2",
                               "engine.streams=2",
                               "results.bind=ipc://results",
                               "results.tap=ipc://tap",
                               "monitoring.listen=''"};
  all.insert(all.end(), overrides.begin(), overrides.end());
  config = world.config(all);
  consumer_.connect(config.results.bind);
  spdlog::set_level(spdlog::level::off);
}

void Live::start_node(std::unique_ptr<Backend> backend) {
  node.reset();
  node.emplace(config, std::move(backend));
}

void Live::start_sources(const emulator::Playlist& playlist, emulator::Emulator::Options options) {
  options.addresses = config.readout.sources;
  options.slices = config.readout.slices;
  options.budget_bytes = 4 * mebibyte;
  sources.reset();
  sources.emplace(options, playlist);
}

void Live::consume_one() {
  if (node) node->rethrow_failure();
  if (const auto delivery = consumer_.receive(2ms)) {
    received.push_back(delivery->batch);
    consumer_.acknowledge(*delivery);
  }
}

bool Live::consume_until(const std::function<bool()>& done) {
  return eventually([&] {
    consume_one();
    return done();
  });
}

bool Live::consume_all() {
  return consume_until([this] { return sources && sources->wait_until_done(Seconds{0}); });
}

u64 Live::drain() {
  const auto keep_consuming = [this] {
    consume_one();
    return true;
  };
  return node ? node->drain(keep_consuming) : 0;
}

std::vector<BatchReader> Live::events() const {
  RepeatFilter filter;
  std::vector<BatchReader> events;
  for (const BatchReader& batch : received) {
    for (const std::size_t row : filter.admit(batch)) events.emplace_back(select_events(batch, {row}));
  }
  std::erase_if(events, [&](const BatchReader& event) {
    return !missing_sources(event, 0).empty() && filter.has_whole(event.key(0));
  });
  std::ranges::stable_sort(events, {}, [](const BatchReader& event) { return event.key(0); });
  return events;
}

}  // namespace trigfarm::test
