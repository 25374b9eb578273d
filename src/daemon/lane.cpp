#include "daemon/lane.hpp"

namespace trigfarm {
namespace {

using namespace std::chrono_literals;

constexpr auto house_keeping_period = 100ms;
/// While the engine is busy, a built event waits about this long for others to share its batch.
constexpr auto gathering_time = 5ms;
/// Tiny batches take little of the pool, so their number has a bound of its own.
constexpr std::size_t most_unsettled_jobs = 2048;

/// Runs on a thread of the engine, which may outlive the lane.
void deliver(const Lane::Parts& parts, LaneMailbox* mailbox, Result result, std::span<const Event> events,
             Job::Timing timing, const std::shared_ptr<Receipt>& receipt) {
  parts.publisher->publish(result, [receipt, mailbox, share = std::max<std::size_t>(events.size(), 1)] {
    if (receipt->unacknowledged.fetch_sub(share) == share) mailbox->post(receipt);
  });
  if (events.empty()) return;
  parts.books->processed(result);
  const auto observe = [&](Stage stage, Seconds time) { parts.metrics->stage(stage).Observe(time.count()); };
  const DeviceTimes& times = result.device_times;
  observe(Stage::build, events.front().build_time);
  observe(Stage::queue, timing.started - events.front().arrived);
  observe(Stage::pack, timing.packing);
  observe(Stage::copy_in, Seconds{times.copy_in.seconds()});
  observe(Stage::kernels, Seconds{times.count.seconds() + times.fill.seconds()});
  observe(Stage::copy_out, Seconds{times.copy_out.seconds()});
  parts.tap->offer(result.batch);
  if (parts.cross_check != nullptr && result.batch.header.backend == parts.backend->name())
    parts.cross_check->offer(result, events);
}

}  // namespace

Lane::Lane(const Parts& parts, std::size_t number, LaneMailbox& mailbox)
    : parts_{parts},
      number_{number},
      mailbox_{&mailbox},
      intake_{*parts.config, *parts.network, *parts.metrics, number} {
  keep_house(false);
  worker_ = Worker{[this](const std::stop_token& stop) { serve(stop); }};
}

void Lane::set_slices(std::set<u16> slices) {
  next_slices_.set(std::move(slices));
  mailbox_->wakeup().ring();
}

void Lane::drain() {
  draining_ = true;
  mailbox_->wakeup().ring();
}

void Lane::serve(const std::stop_token& stop) {
  const std::stop_callback on_stop{stop, [this] { mailbox_->wakeup().ring(); }};
  auto house_kept = Clock::now();
  for (bool draining = false; !stop.stop_requested();) {
    intake_.read(mailbox_->wakeup().descriptor(), draining ? 10ms : house_keeping_period, !draining);
    for (const auto& receipt : mailbox_->take_all()) {
      settle(receipt->debts);
      --unsettled_jobs_;
    }
    draining = draining_;
    if (const auto slices = next_slices_.set({})) intake_.set_slices(*slices);
    intake_.build();
    submit_jobs();
    intake_.send_acks();
    if (draining || Clock::now() - house_kept >= house_keeping_period) {
      keep_house(draining);
      house_kept = Clock::now();
    }
  }
}

void Lane::submit_jobs() {
  while (true) {
    const auto [slice, builder] = intake_.oldest_ready();
    const bool has_room = parts_.pool->has_room() && unsettled_jobs_ < most_unsettled_jobs;
    if (builder == nullptr || !has_room) {
      backlog_since_.reset();
      return;
    }
    const bool is_late = Clock::now() - builder->next_ready()->event.arrived >= gathering_time;
    const std::size_t allowance = parts_.engine->allowance(number_, builder->ready_cost(), is_late);
    if (allowance == 0) {
      if (!backlog_since_) backlog_since_ = Clock::now();
      return;
    }
    submit_job(slice, *builder, allowance);
  }
}

void Lane::submit_job(u16 slice, SliceBuilder& builder, std::size_t most_bytes) {
  using Verdict = Quarantine::Verdict;
  const EngineOptions& options = parts_.config->engine;
  const auto receipt = std::make_shared<Receipt>();
  const std::optional<u32> run_ended = builder.next_ready()->run_ended;
  const Section section = run_ended ? Section{*run_ended, 0} : builder.next_ready()->event.section();
  const Verdict verdict = parts_.quarantine->verdict(builder.next_ready()->event.key);
  Job job{.section = section, .avoids_device = verdict == Verdict::cpu_only, .lane = number_};
  if (run_ended) builder.take_ready();

  std::size_t bytes = 0;
  for (const BuiltEvent* next = builder.next_ready(); !run_ended && next != nullptr; next = builder.next_ready()) {
    bytes += next->event.payload_bytes();
    const bool belongs =
        !next->run_ended && next->event.section() == section && parts_.quarantine->verdict(next->event.key) == verdict;
    if (!job.events.empty() && (!belongs || bytes > most_bytes || job.events.size() == options.batch_events)) break;
    BuiltEvent built = builder.take_ready();
    if (verdict == Verdict::refused) {
      built.event.parts.clear();
      built.event.faults.push_back({no_fed, DaqFault::event_quarantined});
    }
    std::ranges::move(built.debts, std::back_inserter(receipt->debts));
    job.events.push_back(std::move(built.event));
  }

  receipt->unacknowledged = std::max<std::size_t>(job.events.size(), 1);
  job.deliver = [=, parts = parts_, mailbox = mailbox_](Result result, std::span<const Event> events,
                                                        Job::Timing timing) {
    result.batch.header.slice = slice;
    result.batch.header.run_ended = run_ended;
    deliver(parts, mailbox, std::move(result), events, timing, receipt);
  };
  parts_.books->built(section, job.events.size());
  ++unsettled_jobs_;
  parts_.engine->submit(std::move(job));
}

void Lane::keep_house(bool draining) {
  intake_.set_masked(parts_.conditions->masked_sources());
  const auto busy_since = parts_.engine->busy_since(number_);
  report_.set({.sources = intake_.keep_house(),
               .buffered_bytes = intake_.buffered_bytes(),
               .engine_backlog_s = backlog_since_ ? seconds_since(*backlog_since_) : 0,
               .oldest_job_s = busy_since ? seconds_since(*busy_since) : 0,
               .processed_all = draining && !busy_since,
               .drained = draining && unsettled_jobs_ == 0 && intake_.oldest_ready().second == nullptr});
}

}  // namespace trigfarm
