#pragma once

#include <atomic>

#include "common/guarded.hpp"
#include "common/worker.hpp"
#include "daemon/config.hpp"
#include "engine/reconstruct.hpp"
#include "monitoring/metrics.hpp"
#include "results/batch_reader.hpp"

namespace trigfarm {

/// Now and then does some events of a GPU batch again on one CPU core, and counts and saves those that differ.
class CrossCheck {
 public:
  /// The arguments must outlive it.
  CrossCheck(const Config& config, Metrics& metrics);

  /// For any thread. It never waits, and mostly does nothing.
  void offer(const Result& result, std::span<const Event> events);
  void rethrow_failure() const { worker_.rethrow_failure(); }

 private:
  struct Sample {
    ResultBatch batch;
    std::shared_ptr<const Interval> interval;
    std::vector<Event> events;
  };

  void serve(const std::stop_token& stop);
  void report(const Event& event, const std::string& difference);

  const Config* config_;
  Metrics* metrics_;
  std::atomic<bool> wanted_{true};
  Slot<Sample> sample_;
  std::size_t saved_ = 0;
  Worker worker_;
};

}  // namespace trigfarm
