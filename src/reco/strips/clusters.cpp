#include "reco/strips/clusters.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "reco/strips/columns.hpp"
#include "results/table.hpp"

namespace trigfarm::strips {

std::vector<Cluster> read_clusters(const BatchReader& batch, std::size_t row) {
  const auto ids = cells<ModuleId>(batch, row);
  const auto words = cells<PackedCluster>(batch, row);
  Bytes amplitudes = cells<Amplitude>(batch, row);
  const auto require = [](bool holds) {
    if (!holds) fail("the strip clusters do not match their modules or amplitudes");
  };
  std::vector<Cluster> as_sent;
  as_sent.reserve(words.size());
  std::vector<ModuleRows> modules;
  for (const u16 packed : words) {
    const ClusterWord word{packed};
    if (word.opens_module()) {
      require(modules.size() < ids.size() && word.first_strip() != ClusterWord::continued);
      modules.push_back({ids[modules.size()], as_sent.size(), 0});
    }
    require(!modules.empty() && word.size() <= amplitudes.size());
    if (word.first_strip() == ClusterWord::continued) {
      Bytes& wide = as_sent.back().amplitudes;
      wide = {wide.data(), wide.size() + word.size()};
    } else {
      as_sent.push_back({modules.back().det_id, word.first_strip(), amplitudes.first(word.size())});
    }
    modules.back().end = as_sent.size();
    amplitudes = amplitudes.subspan(word.size());
  }
  require(modules.size() == ids.size() && amplitudes.empty());

  std::ranges::sort(modules, {}, &ModuleRows::det_id);
  std::vector<Cluster> sorted;
  sorted.reserve(as_sent.size());
  for (const ModuleRows& module : modules) {
    sorted.insert(sorted.end(), as_sent.data() + module.begin, as_sent.data() + module.end);
  }
  return sorted;
}

}  // namespace trigfarm::strips
