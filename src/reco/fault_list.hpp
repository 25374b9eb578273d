#pragma once

#include <string>

#include "reco/work.hpp"

namespace trigfarm {

/// A line for each of a detector's faults in `mask`.
template <typename Detector>
std::string fault_lines(u32 mask) {
  std::string text;
  for (std::size_t fault = 0; fault < Detector::fault_names.size(); ++fault) {
    if ((mask & mask_of(fault)) != 0) text.append("fault: ").append(Detector::fault_names[fault]).append("\n");
  }
  return text;
}

}  // namespace trigfarm
