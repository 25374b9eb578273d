#include "reco/hgcal/detector.hpp"
#include "reco/hgcal/digis.hpp"

namespace trigfarm::hgcal {
namespace {

void write_hits(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  const auto feds = cells<HitFed>(batch, row);
  const auto ids = cells<HitId>(batch, row);
  const auto layers = cells<Layer>(batch, row);
  const std::array reals{cells<Amplitude>(batch, row),       cells<Energy>(batch, row), cells<SigmaNoise>(batch, row),
                         cells<SignalOverNoise>(batch, row), cells<Time>(batch, row),   cells<TimeError>(batch, row)};
  const auto flags = cells<Flags>(batch, row);
  for (std::size_t hit = 0; hit < ids.size(); ++hit) {
    out.put(prefix);
    put_optional(out, feds, hit);
    out.put(ids[hit]);
    put_optional(out, layers, hit);
    for (const auto& column : reals) put_optional(out, column, hit);
    out.row(table_flags(flags[hit]));
  }
}

void write_digis(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  const auto indices = cells<DigiIndex>(batch, row);
  const auto tctps = cells<DigiTctp>(batch, row);
  const std::array samples{cells<DigiAdcm1>(batch, row), cells<DigiAdc>(batch, row), cells<DigiTot>(batch, row),
                           cells<DigiToa>(batch, row), cells<DigiCm>(batch, row)};
  for_each_packet(batch, row, [&](u32 fed, u32 block, u32 econd, std::size_t first, std::size_t end) {
    for (std::size_t digi = first; digi < end; ++digi) {
      out.row(prefix, fed, block, econd, indices[digi] / channels_per_erx, indices[digi] % channels_per_erx,
              tctps[digi], samples[0][digi], samples[1][digi], samples[2][digi], samples[3][digi], samples[4][digi]);
    }
  });
}

void fill_plots(const BatchReader& batch, std::size_t row, std::span<Plot> plots) {
  for (const float energy : cells<Energy>(batch, row)) plots[0].fill(energy);
  for (const float time : cells<Time>(batch, row)) plots[1].fill(time);
}

}  // namespace

std::vector<Table> Detector::tables() {
  return {{"hgcal_hits",
           "fed,det_id,layer,amplitude,energy,sigma_noise,signal_over_noise,time,time_error,flags",
           write_hits,
           {{"HGCal hit energy, GeV", 0, 1}, {"HGCal hit time, ns", 0, 25}},
           fill_plots},
          {"hgcal_digis", "fed,block,econd,erx,channel,tctp,adcm1,adc,tot,toa,cm", write_digis}};
}

}  // namespace trigfarm::hgcal
