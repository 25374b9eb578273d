#pragma once

#include <numeric>

#include "results/batch_reader.hpp"

namespace trigfarm::strips {

struct Cluster {
  u32 det_id = 0;
  u32 first_strip = 0;
  Bytes amplitudes;  ///< Points into the batch.

  [[nodiscard]] u32 charge() const { return std::accumulate(amplitudes.begin(), amplitudes.end(), 0U); }
};

/// One event's clusters, by det_id and then by first strip. Throws an Error if the columns contradict each other.
std::vector<Cluster> read_clusters(const BatchReader& batch, std::size_t row);

}  // namespace trigfarm::strips
