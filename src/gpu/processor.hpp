#pragma once

#include "gpu/cuda.hpp"

namespace trigfarm::cuda {

/// What the processors of one GPU share. Make it while that GPU is the current one.
struct Device {
  int number;
  std::string name;
  u32 multiprocessors;
  Stream uploads = make_stream();
  /// All results leave on this one. A stream that has just copied to the host cannot start its next batch until every
  /// other stream's copy to the host is done, so the streams would move in a convoy and leave the bus idle in between.
  Stream results = make_stream();
  Event epoch = make_event();                                                        ///< Times count from it.
  std::shared_ptr<std::atomic<int>> waiting = std::make_shared<std::atomic<int>>();  ///< Threads that wait for it.
};

std::unique_ptr<Processor> make_processor(const EngineOptions& options, const Device& device);

}  // namespace trigfarm::cuda
