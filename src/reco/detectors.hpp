#pragma once

#include <tuple>

#include "reco/ecal/detector.hpp"
#include "reco/hgcal/detector.hpp"
#include "reco/strips/detector.hpp"

namespace trigfarm {

/// Everything else finds the detectors through this list. docs/architecture.md says what one must provide.
using Detectors = std::tuple<strips::Detector, ecal::Detector, hgcal::Detector>;

/// Calls visit(Detector{}, index) for each detector.
template <typename Visit>
void for_each_detector(Visit visit) {
  std::size_t index = 0;
  std::apply([&](auto... detectors) { (visit(detectors, index++), ...); }, Detectors{});
}

}  // namespace trigfarm
