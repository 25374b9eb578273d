#include "emulator/emulator.hpp"

#include <algorithm>

#include "common/thread_pool.hpp"
#include "emulator/dealer.hpp"

namespace trigfarm::emulator {

using namespace std::chrono_literals;

struct Emulator::Unit {
  Unit(Network& network, const Options& options, std::size_t index, Feed own_feed)
      : source{network, options.addresses, index, options.slices, options.budget_bytes / options.addresses.size()},
        dealer{index, options.addresses.size()},
        injector{options.faults, (options.seed << 16) + index, source},
        feed{std::move(own_feed)} {}

  Source source;
  Dealer dealer;
  Injector injector;
  Feed feed;
  Clock::time_point start;
  std::mutex claim_mutex;
  std::atomic<u64> sent{0};
};

Emulator::Emulator(Options options, const Playlist& playlist)
    : options_{std::move(options)},
      network_{options_.security, static_cast<int>(std::clamp(available_cores() / 2, 1U, 8U))},
      running_{options_.addresses.size()} {
  for (std::size_t index = 0; index < running_; ++index)
    units_.push_back(std::make_unique<Unit>(network_, options_, index, playlist()));
  for (const auto& unit : units_) {
    threads_.emplace_back([this, own = unit.get()](const std::stop_token& stop) {
      std::exception_ptr failure;
      try {
        play(*own, stop);
      } catch (...) {
        failure = std::current_exception();
      }
      const std::scoped_lock lock{mutex_};
      if (failure && !failure_) failure_ = failure;
      --running_;
      finished_.notify_all();
    });
  }
}

Emulator::~Emulator() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

void Emulator::finish_early() {
  std::vector<std::unique_lock<std::mutex>> locks;
  u64 furthest = 0;
  for (const auto& unit : units_) {
    locks.emplace_back(unit->claim_mutex);
    furthest = std::max(furthest, unit->sent.load());
  }
  last_event_ = furthest;
}

bool Emulator::claim_next(Unit& unit) {
  const std::scoped_lock lock{unit.claim_mutex};
  if (unit.sent >= last_event_) return false;
  ++unit.sent;
  return true;
}

bool Emulator::wait_until_done(Seconds timeout) {
  std::unique_lock lock{mutex_};
  finished_.wait_for(lock, timeout, [&] { return running_ == 0 || failure_; });
  if (failure_) std::rethrow_exception(failure_);
  return running_ == 0;
}

u64 Emulator::sent() const {
  u64 least = UINT64_MAX;
  for (const auto& unit : units_) least = std::min(least, unit->sent.load());
  return least;
}

void Emulator::wait_for_turn(Unit& unit, const std::stop_token& stop) {
  const auto waits = [&] { return !stop.stop_requested() && unit.sent < last_event_; };
  while (waits() && (!unit.source.has_room() || unit.source.subscribed_slices() == 0)) unit.source.serve(100ms);
  if (options_.rate_hz <= 0) return;
  if (unit.sent == 0) {
    const std::scoped_lock lock{mutex_};
    if (!start_) start_ = Clock::now();
    unit.start = *start_;
  }
  const auto due = unit.start + clock_duration(Seconds{static_cast<double>(unit.sent) / options_.rate_hz});
  while (waits() && Clock::now() < due) {
    const auto whole = std::chrono::floor<std::chrono::milliseconds>(due - Clock::now());
    unit.source.serve(whole - 1ms);  // A poll counts in milliseconds, so sleep for the rest.
    if (whole <= 1ms) std::this_thread::sleep_until(due);
  }
}

void Emulator::play(Unit& unit, const std::stop_token& stop) {
  std::optional<u32> run;
  const auto end_run = [&] {
    unit.injector.release_late();
    if (run) unit.source.end_run(*run);
  };
  while (!stop.stop_requested() && unit.sent < last_event_) {
    const Cue cue = unit.feed();
    if (cue.is_end) break;
    if (cue.event == nullptr) {
      unit.source.serve(50ms);
      continue;
    }
    const Record record = unit.dealer.share_of(cue);
    unit.source.turn_to(cue.key);
    wait_for_turn(unit, stop);
    if (stop.stop_requested() || !claim_next(unit)) break;
    if (run != cue.key.run) end_run();
    run = cue.key.run;
    unit.injector.add(record, unit.dealer.is_constant(record));
  }
  if (stop.stop_requested()) return;
  end_run();
  while (!stop.stop_requested() && !unit.source.all_acknowledged()) unit.source.serve(100ms);
  // A short run can be over before every lane has subscribed, and they should hear of its end too.
  for (const auto start = Clock::now();
       run && unit.source.subscribed_slices() < options_.slices && Clock::now() - start < 1s;) {
    unit.source.serve(100ms);
  }
}

}  // namespace trigfarm::emulator
