#pragma once

#include "engine/backend.hpp"

namespace trigfarm {

/// There is no driver, no GPU or no CUDA in this build. A GPU that is there and fails gives a plain DeviceError.
class NoDevice : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// Uses the CUDA devices listed, or all. `streams` is how many processors it will have.
std::unique_ptr<Backend> make_gpu_backend(const std::vector<int>& devices = {}, std::size_t streams = 1);

/// Copies the bytes to and from the first GPU at the same time, in pieces of 16 MiB, and returns the seconds taken.
double time_bus_copies(std::size_t bytes_in, std::size_t bytes_out);

}  // namespace trigfarm
