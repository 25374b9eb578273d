#pragma once

#include <functional>

#include "results/result_file.hpp"

namespace trigfarm {

struct ReadingSummary {
  u64 repeats = 0;
  std::vector<std::string> notes;   ///< On torn ends, which lose nothing.
  std::vector<std::string> damage;  ///< Where events are lost.
};

/// Visits the events of some result files by run and event. Of each key it gives one whole copy, or else all parts.
/// Damage ends the reading of one file only.
ReadingSummary for_each_recorded_event(
    const std::vector<fs::path>& files,
    const std::function<void(const std::shared_ptr<const BatchReader>&, std::size_t row)>& visit);

}  // namespace trigfarm
