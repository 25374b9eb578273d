#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <set>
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
  std::size_t lane = 0;  ///< Whose job it is. One lane's jobs do not wait for another's to be delivered.
  /// Called for each batch, on a thread of the engine, in the order of events and of the lane's jobs. A job with no
  /// events gives one empty batch.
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
    std::size_t lanes = 1;
    /// Asked once for each batch.
    std::function<std::shared_ptr<const ConditionsSet>()> conditions;
    /// If set, it finishes the work after a DeviceError, and does the jobs that avoid the device.
    const Backend* standby = nullptr;
    /// Gets the events of each batch that failed, before the standby is given them.
    std::function<void(std::span<const Event>, const DeviceError&)> on_device_error;
    /// Called after a job, for each lane that was turned away by allowance().
    std::function<void(std::size_t lane)> on_progress;
  };

  explicit Engine(Setup setup);
  /// Finishes the batches under way and drops the rest.
  ~Engine();

  /// How many bytes of its ready events a lane should put in its next job, or 0 to gather more until it is told of
  /// progress. A burst is dealt over the free streams, to be packed side by side. But a batch has a cost whatever its
  /// size, so under lasting load jobs are whole, and a third of the streams is kept for those that are full or late.
  [[nodiscard]] std::size_t allowance(std::size_t lane, std::size_t ready_bytes, bool is_late);
  /// Never waits.
  void submit(Job job);
  /// When the lane's oldest unfinished job was submitted, if there is one.
  [[nodiscard]] std::optional<Clock::time_point> busy_since(std::size_t lane) const;

  // These throw whatever stopped one of the engine's threads.
  void rethrow_failure() const;
  void wait_for_stream() const { wait_until_fewer_than(setup_.streams); }
  void wait_until_idle() const { wait_until_fewer_than(1); }

 private:
  struct Stream;
  struct LaneJobs {
    std::deque<Clock::time_point> unfinished;  ///< When each was submitted.
    u64 started = 0;
    u64 finished = 0;
    std::condition_variable turn;
  };

  void wait_until_fewer_than(std::size_t jobs) const;
  /// Call with the lock held.
  void stop();
  void serve(Stream& stream);
  void run(Stream& stream, const Job& job, u64 ticket);
  [[nodiscard]] bool wait_for_turn(std::size_t lane, u64 ticket);

  Setup setup_;
  mutable std::mutex mutex_;
  std::vector<Stream*> idle_;  ///< In the order in which they fell idle.
  mutable std::condition_variable progress_;
  std::deque<Job> queue_;
  std::vector<LaneJobs> lanes_;
  std::set<std::size_t> turned_away_;
  std::size_t unfinished_ = 0;
  double gathered_share_ = 0;  ///< Of recent jobs, those with several events.
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::atomic<bool> device_failed_{false};
  ThreadPool helpers_;  ///< They share the packing of an event that has the engine to itself.
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<std::jthread> threads_;
};

}  // namespace trigfarm
