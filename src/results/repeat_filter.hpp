#pragma once

#include <map>
#include <vector>

#include "results/batch_reader.hpp"

namespace trigfarm {

/// The sources that an event was built without, ascending. None if it is whole.
std::vector<i64> missing_sources(const BatchReader& batch, std::size_t row);

/// Tells new events from repeats. Its memory grows with the gaps between event numbers, not with the events.
class RepeatFilter {
 public:
  /// Notes a copy of an event, and says whether it is worth keeping: the first whole one, or a part that holds a source
  /// which earlier parts lacked.
  bool admit(EventKey key, const std::vector<i64>& missing);
  /// The rows of a batch that admit() accepts.
  std::vector<std::size_t> admit(const BatchReader& batch);
  [[nodiscard]] bool has_whole(EventKey key) const;

 private:
  std::map<EventKey, u64> whole_;                 ///< From the first key of each stretch to its last event number.
  std::map<EventKey, std::vector<i64>> partial_;  ///< The sources that all parts so far lack.
};

}  // namespace trigfarm
