#include <algorithm>

#include "common/error.hpp"
#include "reco/ecal/detector.hpp"
#include "results/table.hpp"

namespace trigfarm::ecal {
namespace {

/// Rows are sent in readout order, and shown by rising id.
std::vector<u32> order_by_id(std::span<const u32> ids) {
  std::vector<u64> keys(ids.size());
  for (u32 index = 0; index < ids.size(); ++index) keys[index] = (u64{ids[index]} << 32) | index;
  std::ranges::sort(keys);
  return {keys.begin(), keys.end()};
}

void write_hits(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  const auto ids = cells<HitId>(batch, row);
  const auto amplitudes = cells<Amplitude>(batch, row);
  const auto energies = cells<Energy>(batch, row);
  const auto times = cells<Time>(batch, row);
  const auto flags = cells<Flags>(batch, row);
  for (const u32 hit : order_by_id(ids)) {
    out.put(prefix);
    out.put(ids[hit]);
    put_optional(out, amplitudes, hit);
    out.row(energies[hit], times[hit], cmssw_flags(flags[hit]));
  }
}

void write_digis(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  const auto ids = cells<DigiId>(batch, row);
  const auto samples = cells<Sample>(batch, row);
  if (samples.size() != ids.size() * samples_per_digi) fail("the ECAL digis do not have 16 samples each");
  for (const std::size_t digi : order_by_id(ids)) {
    out.put(prefix);
    out.put(ids[digi]);
    for (const u16 sample : samples.subspan(digi * samples_per_digi, samples_per_digi)) out.put(sample, ' ');
    out.end_row();
  }
}

void fill_plots(const BatchReader& batch, std::size_t row, std::span<Plot> plots) {
  const auto energies = cells<Energy>(batch, row);
  const auto times = cells<Time>(batch, row);
  for (std::size_t hit = 0; hit < energies.size(); ++hit) {
    plots[0].fill(energies[hit]);
    if (energies[hit] > 2) plots[1].fill(times[hit]);
  }
}

}  // namespace

std::vector<Table> Detector::tables() {
  return {{"ecal_hits",
           "det_id,amplitude,energy,time,flags",
           write_hits,
           {{"ECAL hit energy, GeV", -1, 4}, {"ECAL time of hits above 2 GeV, ns", -2.5, 2.5}},
           fill_plots},
          {"ecal_digis", "det_id,samples", write_digis}};
}

}  // namespace trigfarm::ecal
