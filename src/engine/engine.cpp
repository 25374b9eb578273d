#include "engine/engine.hpp"

namespace trigfarm {

struct Engine::Stream {
  InputBatch batch;
  std::unique_ptr<Processor> processor;
  std::unique_ptr<Processor> standby;
};

Engine::Engine(Setup setup) : setup_{std::move(setup)} {
  const EngineOptions& options = *setup_.options;
  for (std::size_t index = 0; index < setup_.streams; ++index) {
    streams_.push_back(std::make_unique<Stream>(
        Stream{InputBatch{setup_.backend->allocate(InputBatch::capacity(options)), options},
               setup_.backend->make_processor(options, setup_.lane),
               setup_.standby != nullptr ? setup_.standby->make_processor(options, setup_.lane) : nullptr}));
  }
  for (const auto& stream : streams_) threads_.emplace_back([this, own = stream.get()] { serve(*own); });
}

Engine::~Engine() {
  const std::scoped_lock lock{mutex_};
  stopping_ = true;
  work_.notify_all();
  progress_.notify_all();
}

std::size_t Engine::free_streams() const {
  const std::scoped_lock lock{mutex_};
  if (failure_) std::rethrow_exception(failure_);
  return setup_.streams - unfinished_.size();
}

std::optional<Clock::time_point> Engine::busy_since() const {
  const std::scoped_lock lock{mutex_};
  return unfinished_.empty() ? std::nullopt : std::optional{unfinished_.front()};
}

void Engine::submit(Job job) {
  {
    std::unique_lock lock{mutex_};
    progress_.wait(lock, [&] { return failure_ || unfinished_.size() < setup_.streams; });
    if (failure_) std::rethrow_exception(failure_);
    queue_.push_back(std::move(job));
    unfinished_.push_back(Clock::now());
  }
  work_.notify_one();
}

void Engine::wait_until_idle() const {
  std::unique_lock lock{mutex_};
  progress_.wait(lock, [&] { return failure_ || unfinished_.empty(); });
  if (failure_) std::rethrow_exception(failure_);
}

bool Engine::wait_for_turn(u64 ticket) {
  std::unique_lock lock{mutex_};
  progress_.wait(lock, [&] { return stopping_ || finished_ == ticket; });
  return !stopping_;
}

void Engine::serve(Stream& stream) {
  while (true) {
    std::unique_lock lock{mutex_};
    work_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (stopping_) return;
    const Job job = std::move(queue_.front());
    queue_.pop_front();
    const u64 ticket = started_++;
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
      stopping_ = true;
    }
    ++finished_;
    unfinished_.pop_front();
    lock.unlock();
    progress_.notify_all();
    if (setup_.on_progress) setup_.on_progress();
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
      if (wait_for_turn(ticket)) job.deliver(std::move(result), events, timing);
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
