#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

#include "engine/reconstruct.hpp"

namespace trigfarm {

/// Events to process, in any number of batches.
struct Job {
  struct Timing {
    Clock::time_point started;
    Clock::duration packing{};
  };

  std::vector<Event> events;
  Section section;  ///< Of the empty batch, if there are no events.
  bool avoids_device = false;
  /// Called for each batch, on a thread of the engine, in the order of events and of jobs. A job with no events gives
  /// one empty batch.
  std::function<void(Result, std::span<const Event>, Timing)> deliver;
};

/// Keeps several batches under way, each on a thread with its own buffers and CUDA stream. While one is packed or
/// copied in, another runs its kernels and a third is copied out.
class Engine {
 public:
  /// All that is pointed to must outlive the engine.
  struct Setup {
    const EngineOptions* options = nullptr;
    const Backend* backend = nullptr;
    const ResultPool* pool = nullptr;
    std::size_t streams = 2;
    std::size_t lane = 0;
    /// Asked once for each batch.
    std::function<std::shared_ptr<const ConditionsSet>()> conditions;
    /// If set, it finishes the work after a DeviceError, and does the jobs that avoid the device.
    const Backend* standby = nullptr;
    /// Gets the events of each batch that failed, before the standby is given them.
    std::function<void(std::span<const Event>, const DeviceError&)> on_device_error;
    /// Called after each job, and after a failure.
    std::function<void()> on_progress;
  };

  explicit Engine(Setup setup);
  /// Finishes the batches under way and drops the rest.
  ~Engine();

  // These rethrow whatever stopped one of the engine's threads.
  [[nodiscard]] std::size_t free_streams() const;
  /// Waits for a free stream.
  void submit(Job job);
  void wait_until_idle() const;

  [[nodiscard]] std::size_t streams() const { return setup_.streams; }
  /// When the oldest unfinished job was submitted, if there is one.
  [[nodiscard]] std::optional<Clock::time_point> busy_since() const;

 private:
  struct Stream;

  void serve(Stream& stream);
  void run(Stream& stream, const Job& job, u64 ticket);
  [[nodiscard]] bool wait_for_turn(u64 ticket);

  Setup setup_;
  mutable std::mutex mutex_;
  std::condition_variable work_;
  mutable std::condition_variable progress_;
  std::deque<Job> queue_;
  std::deque<Clock::time_point> unfinished_;
  u64 started_ = 0;
  u64 finished_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::atomic<bool> device_failed_{false};
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<std::jthread> threads_;
};

}  // namespace trigfarm
