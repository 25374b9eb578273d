#include <algorithm>
#include <utility>

#include "common/error.hpp"
#include "reco/strips/clusters.hpp"
#include "reco/strips/detector.hpp"
#include "results/table.hpp"

namespace trigfarm::strips {
namespace {

void write_clusters(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  for (const Cluster& cluster : read_clusters(batch, row)) {
    out.put(prefix);
    out.put(cluster.det_id);
    out.put(cluster.first_strip);
    for (const u8 amplitude : cluster.amplitudes) out.put(amplitude, ' ');
    out.end_row();
  }
}

void write_digis(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  const auto ids = cells<DigiModuleId>(batch, row);
  const auto counts = cells<DigiCount>(batch, row);
  const auto strips = cells<DigiStrip>(batch, row);
  const auto adcs = cells<DigiAdc>(batch, row);
  std::vector<ModuleRows> modules;
  std::size_t end = 0;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    modules.push_back({ids[index], end, end + counts[index]});
    end = modules.back().end;
  }
  if (end != strips.size()) fail("the strip digis do not match their modules");
  std::ranges::sort(modules, {}, &ModuleRows::det_id);
  for (const ModuleRows& module : modules) {
    for (std::size_t digi = module.begin; digi < module.end; ++digi)
      out.row(prefix, module.det_id, strips[digi], adcs[digi]);
  }
}

void fill_plots(const BatchReader& batch, std::size_t row, std::span<Plot> plots) {
  const std::vector<Cluster> clusters = read_clusters(batch, row);
  double module_strips = 0;
  for (std::size_t index = 0; index < clusters.size(); ++index) {
    const auto width = static_cast<double>(clusters[index].amplitudes.size());
    plots[0].fill(clusters[index].charge());
    plots[1].fill(width);
    module_strips += width;
    if (index + 1 == clusters.size() || clusters[index + 1].det_id != clusters[index].det_id)
      plots[2].fill(std::exchange(module_strips, 0));
  }
}

}  // namespace

std::vector<Table> Detector::tables() {
  return {{"strip_clusters",
           "det_id,first_strip,amplitudes",
           write_clusters,
           {{"Strip cluster charge, ADC counts", 0, 1000},
            {"Strip cluster width, strips", 0, 50},
            {"Strip occupancy: strips in clusters, per hit module", 0, 200}},
           fill_plots},
          {"strip_digis", "det_id,strip,adc", write_digis}};
}

}  // namespace trigfarm::strips
