#pragma once

#include "engine/backend.hpp"
#include "engine/result_pool.hpp"
#include "results/batch.hpp"

namespace trigfarm {

struct Result {
  ResultBatch batch;  ///< Its header lacks id, node and slice.
  std::shared_ptr<const Interval> interval;
  Section section;
  std::size_t events = 0;
  std::size_t input_bytes = 0;
  std::vector<BatchFault> faults;
  ByteVector routes_seen;
  std::span<const u64> latencies_ns;  ///< In the body.
  DeviceTimes device_times;
  Clock::time_point ready;
};

/// Runs a sealed batch and emits its results in order: as one batch, or as several if they are too large for one.
void reconstruct(const InputBatch& batch, Processor& processor, const EngineOptions& options, const ResultPool& pool,
                 const std::function<void(Result)>& emit);

}  // namespace trigfarm
