#include "results/repeat_filter.hpp"

#include <algorithm>

namespace trigfarm {

std::vector<i64> missing_sources(const BatchReader& batch, std::size_t row) {
  std::vector<i64> sources;
  for (const FaultRow& fault : batch.faults(row)) {
    if (fault.name == "missing_source") sources.push_back(fault.fed);
  }
  return sources;
}

bool RepeatFilter::has_whole(EventKey key) const {
  const auto after = whole_.upper_bound(key);
  return after != whole_.begin() && EventKey{std::prev(after)->first.run, std::prev(after)->second} >= key;
}

bool RepeatFilter::admit(EventKey key, const std::vector<i64>& missing) {
  if (has_whole(key)) return false;
  if (!missing.empty()) {
    const auto [parts, first] = partial_.emplace(key, missing);
    const auto supplied = [&](i64 source) { return !std::ranges::binary_search(missing, source); };
    return first || std::erase_if(parts->second, supplied) > 0;
  }
  partial_.erase(key);
  const auto after = whole_.upper_bound(key);
  const bool extends = key.event > 0 && has_whole({key.run, key.event - 1});
  const auto stretch = extends ? std::prev(after) : whole_.emplace_hint(after, key, 0);
  stretch->second = key.event;
  if (after != whole_.end() && after->first == EventKey{key.run, key.event + 1}) {
    stretch->second = after->second;
    whole_.erase(after);
  }
  return true;
}

std::vector<std::size_t> RepeatFilter::admit(const BatchReader& batch) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < batch.events(); ++row) {
    if (admit(batch.key(row), missing_sources(batch, row))) rows.push_back(row);
  }
  return rows;
}

}  // namespace trigfarm
