#pragma once

#include "gpu/cuda.hpp"

namespace trigfarm::cuda {

/// Its times count from `epoch`, an event that was recorded on the device.
std::unique_ptr<Processor> make_processor(const EngineOptions& options, int device, Event epoch);

}  // namespace trigfarm::cuda
