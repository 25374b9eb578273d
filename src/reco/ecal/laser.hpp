#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "common/bytes.hpp"

namespace trigfarm::ecal {

struct LaserPoints {
  float alpha = 0;
  float reference = 0;  ///< 0 switches the correction off.
  std::array<float, 3> response{};
  std::array<float, 3> linear{};
};

/// Unix seconds.
struct LaserTimes {
  std::array<i64, 3> response{};
  std::array<i64, 3> linear{};
};

/// Undoes a crystal's loss of transparency at the time `now`.
inline float laser_factor(const LaserPoints& points, const LaserTimes& times, i64 now, double extrapolation_s) {
  const auto interpolate = [&](const std::array<float, 3>& values, const std::array<i64, 3>& at,
                               double time) -> std::optional<double> {
    const std::size_t first = now < at[1] ? 0 : 1;
    if (at[first] == at[first + 1]) return std::nullopt;
    const double rise = (double{values[first + 1]} - values[first]) * (time - static_cast<double>(at[first]));
    return (values[first] + (rise / static_cast<double>(at[first + 1] - at[first]))) / points.reference;
  };
  if (points.reference == 0) return 1;
  const auto time = static_cast<double>(now);
  const auto response = interpolate(points.response, times.response,
                                    std::min(time, static_cast<double>(times.response[2]) + extrapolation_s));
  const auto measured_linear = interpolate(points.linear, times.linear, time);
  if (!response || !measured_linear || *response <= 0) return 1;
  const double linear = *measured_linear < 0.1 || *measured_linear > 2 ? 1 : *measured_linear;
  return static_cast<float>(1 / (std::pow(*response / linear, points.alpha) * linear));
}

}  // namespace trigfarm::ecal
