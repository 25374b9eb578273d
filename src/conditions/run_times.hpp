#pragma once

#include <algorithm>
#include <map>

#include "conditions/row.hpp"

namespace trigfarm {

/// The start of each run, in Unix seconds.
using RunTimes = std::map<u32, i64>;

inline constexpr i64 latest_time = 0xFFFF'FFFF;
inline constexpr i64 lumi_section_centiseconds = 2331;

/// An event's time is the start of its lumi section.
inline i64 section_time(i64 run_start, u32 lumi) {
  return run_start + (std::max<i64>(i64{lumi} - 1, 0) * lumi_section_centiseconds / 100);
}

/// Takes a row of the columns run and start_time.
inline void add_run_time(RunTimes& runs, const Row& row) {
  if (!runs.emplace(row.id(0), row.integer(1, 0, latest_time)).second) row.refuse(0, "is given twice");
}

}  // namespace trigfarm
