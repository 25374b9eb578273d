#pragma once

#include "common/settings.hpp"
#include "conditions/calibration.hpp"
#include "conditions/history.hpp"
#include "results/table.hpp"

namespace trigfarm {

/// A detector's parameters, ready to be joined with the constants of any interval.
struct Loader {
  std::vector<Input> inputs;
  std::function<Calibration(const Snapshot&)> load;
};

}  // namespace trigfarm
