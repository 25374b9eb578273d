#include "engine/engine.hpp"

namespace trigfarm {
namespace {

/// Gathering prolongs itself, since larger batches hold their streams longer, so a short burst must not start it.
constexpr double jobs_remembered = 256;
constexpr double overloaded_share = 0.75;
/// Packing less takes no longer than starting another batch.
constexpr std::size_t least_dealt_bytes = mebibyte;

}  // namespace

struct Engine::Stream {
  InputBatch batch;
  std::unique_ptr<Processor> processor;
  std::unique_ptr<Processor> standby;
  std::condition_variable called;
};

Engine::Engine(Setup setup)
    : setup_{std::move(setup)}, lanes_(setup_.lanes), helpers_{std::clamp(available_cores() / 4, 1U, 4U)} {
  const EngineOptions& options = *setup_.options;
  for (std::size_t index = 0; index < setup_.streams; ++index) {
    streams_.emplace_back(
        new Stream{InputBatch{setup_.backend->allocate(InputBatch::capacity(options)), options},
                   setup_.backend->make_processor(options, index),
                   setup_.standby != nullptr ? setup_.standby->make_processor(options, index) : nullptr});
  }
  for (const auto& stream : streams_) threads_.emplace_back([this, own = stream.get()] { serve(*own); });
}

Engine::~Engine() {
  const std::scoped_lock lock{mutex_};
  stop();
}

void Engine::stop() {
  stopping_ = true;
  for (const auto& stream : streams_) stream->called.notify_one();
  for (LaneJobs& lane : lanes_) lane.turn.notify_all();
}

void Engine::rethrow_failure() const {
  const std::scoped_lock lock{mutex_};
  if (failure_) std::rethrow_exception(failure_);
}

std::size_t Engine::allowance(std::size_t lane, std::size_t ready_bytes, bool is_late) {
  const std::size_t whole = setup_.options->batch_bytes;
  const std::scoped_lock lock{mutex_};
  const std::size_t free_streams = setup_.streams - std::min(unfinished_, setup_.streams);
  const bool is_overloaded = gathered_share_ >= overloaded_share;
  const bool gathers = is_overloaded && !is_late && ready_bytes < whole;
  const bool is_crowded = unfinished_ >= std::max<std::size_t>(2 * setup_.streams / 3, 2);
  // A lane's first job may queue, so that no lane starves.
  if (gathers ? is_crowded : free_streams == 0 && !lanes_[lane].unfinished.empty()) {
    turned_away_.insert(lane);
    return 0;
  }
  if (is_overloaded || free_streams == 0) return whole;
  return std::min(std::max(ready_bytes / free_streams, least_dealt_bytes), whole);
}

std::optional<Clock::time_point> Engine::busy_since(std::size_t lane) const {
  const std::scoped_lock lock{mutex_};
  const std::deque<Clock::time_point>& unfinished = lanes_[lane].unfinished;
  return unfinished.empty() ? std::nullopt : std::optional{unfinished.front()};
}

void Engine::submit(Job job) {
  std::unique_lock lock{mutex_};
  lanes_[job.lane].unfinished.push_back(Clock::now());
  gathered_share_ += ((job.events.size() > 1 ? 1 : 0) - gathered_share_) / jobs_remembered;
  ++unfinished_;
  queue_.push_back(std::move(job));
  if (idle_.empty()) return;
  Stream* const warmest = idle_.back();
  idle_.pop_back();
  lock.unlock();
  warmest->called.notify_one();
}

void Engine::wait_until_fewer_than(std::size_t jobs) const {
  std::unique_lock lock{mutex_};
  progress_.wait(lock, [&] { return failure_ || unfinished_ < jobs; });
  if (failure_) std::rethrow_exception(failure_);
}

bool Engine::wait_for_turn(std::size_t lane, u64 ticket) {
  std::unique_lock lock{mutex_};
  lanes_[lane].turn.wait(lock, [&] { return stopping_ || lanes_[lane].finished == ticket; });
  return !stopping_;
}

void Engine::serve(Stream& stream) {
  while (true) {
    std::unique_lock lock{mutex_};
    while (!stopping_ && queue_.empty()) {
      idle_.push_back(&stream);
      stream.called.wait(lock);
      std::erase(idle_, &stream);
    }
    if (stopping_) return;
    const Job job = std::move(queue_.front());
    queue_.pop_front();
    LaneJobs& lane = lanes_[job.lane];
    const u64 ticket = lane.started++;
    stream.batch.use_helpers(unfinished_ == 1 && job.events.size() == 1 ? &helpers_ : nullptr);
    lock.unlock();

    std::exception_ptr failure;
    try {
      run(stream, job, ticket);
    } catch (...) {
      failure = std::current_exception();
    }
    stream.batch.reset(nullptr, {});  // An idle stream must not keep old conditions alive.
    lock.lock();
    if (failure) {
      if (!failure_) failure_ = failure;
      stop();
    }
    ++lane.finished;
    lane.unfinished.pop_front();
    --unfinished_;
    const std::set<std::size_t> waiting = std::exchange(turned_away_, {});
    lock.unlock();
    lane.turn.notify_all();
    progress_.notify_all();
    for (const std::size_t other : waiting) setup_.on_progress(other);
  }
}

void Engine::run(Stream& stream, const Job& job, u64 ticket) {
  std::span<const Event> left = job.events;
  bool delivered = false;
  while (!left.empty() || !delivered) {
    Job::Timing timing{.started = Clock::now()};
    const Section section = left.empty() ? job.section : left.front().section();
    stream.batch.reset(setup_.conditions()->at(section), section);
    std::size_t packed = 0;
    while (packed < left.size() && left[packed].section() == section && stream.batch.add(left[packed])) ++packed;
    stream.batch.seal();
    timing.packing = Clock::now() - timing.started;

    const bool on_standby = stream.standby && (job.avoids_device || device_failed_);
    const auto emit = [&](Result result) {
      result.batch.header.backend = on_standby ? "cpu-after-gpu-error" : setup_.backend->name();
      const std::span<const Event> events = left.first(result.events);
      left = left.subspan(events.size());
      packed -= events.size();
      delivered = true;
      if (wait_for_turn(job.lane, ticket)) job.deliver(std::move(result), events, timing);
    };
    try {
      reconstruct(stream.batch, on_standby ? *stream.standby : *stream.processor, *setup_.options, *setup_.pool, emit);
    } catch (const DeviceError& error) {
      if (!stream.standby) throw;
      device_failed_ = true;
      setup_.on_device_error(left.first(packed), error);
    }
  }
}

}  // namespace trigfarm
