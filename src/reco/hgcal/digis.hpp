#pragma once

#include <numeric>

#include "common/error.hpp"
#include "reco/hgcal/columns.hpp"
#include "results/table.hpp"

namespace trigfarm::hgcal {

/// Calls visit(fed, block, econd, first, end) for each packet of one event, with the range of its digis.
template <typename Visit>
void for_each_packet(const BatchReader& batch, std::size_t row, Visit visit) {
  const auto feds = cells<PacketFed>(batch, row);
  const auto blocks = cells<PacketBlock>(batch, row);
  const auto econds = cells<PacketEcond>(batch, row);
  const auto counts = cells<PacketDigis>(batch, row);
  if (std::accumulate(counts.begin(), counts.end(), std::size_t{0}) != cells<DigiIndex>(batch, row).size()) {
    fail("the HGCal digis do not match their packets");
  }
  std::size_t first = 0;
  for (std::size_t packet = 0; packet < counts.size(); first += counts[packet++]) {
    visit(feds[packet], blocks[packet], econds[packet], first, first + counts[packet]);
  }
}

}  // namespace trigfarm::hgcal
