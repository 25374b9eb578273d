#pragma once

#include <chrono>
#include <cstdint>

namespace trigfarm {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::duration clock_duration(Seconds seconds) { return std::chrono::duration_cast<Clock::duration>(seconds); }

inline double seconds_since(Clock::time_point start) { return Seconds{Clock::now() - start}.count(); }

inline std::uint64_t unix_time_ns() {
  return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
}

}  // namespace trigfarm
