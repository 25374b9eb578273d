#pragma once

#include <random>

#include "common/bytes.hpp"

namespace trigfarm {

/// Differs from one start of the program to the next.
inline u64 random_id() {
  std::random_device device;
  return std::uniform_int_distribution<u64>{1}(device);
}

}  // namespace trigfarm
