#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <unordered_map>

#include "common/error.hpp"
#include "conditions/listing.hpp"
#include "reco/loader.hpp"
#include "reco/strips/detector.hpp"

namespace trigfarm::strips {
namespace {

constexpr float lowest_gain = 0.001F;
constexpr float highest_gain = 1000;

struct Inputs {
  Input cabling{"cabling", "cabling", {"det_id", "apv_pair", "fed", "channel"}, "SiStripFedCabling", "cabling", true};
  Input noise{"noise", "noise", {"det_id", "apv", "noise_tenths"}, "SiStripNoises", "noise", true};
  Input gain{"gain", "gain", {"det_id", "apv", "gain"}, "SiStripApvGain", "gain", false, true};
  Input bad{"bad_strips", "bad_strips", {"det_id", "first_strip", "count"}, "SiStripBadStrip", "bad_strips",
            false,        true};
};

u32 module_id(const Row& row) {
  const u32 det_id = row.id(0);
  const u32 subdetector = bits<27, 25>(det_id);
  if (bits<31, 28>(det_id) != 1 || subdetector < 3 || subdetector > 6) {
    row.refuse(0, "is not a strip module: it needs detector 1 and a subdetector from 3 to 6");
  }
  return det_id;
}

/// Refuses a second row for an APV or a pair.
class Keys {
 public:
  void add(const Row& row, u32 det_id, u32 number) {
    u8& seen = seen_[det_id];
    if (bit(seen, number)) row.refuse(1, fmt::format("of module {} is given twice", det_id));
    seen |= 1U << number;
  }
  [[nodiscard]] bool has(u32 det_id, u32 number) const {
    return seen_.contains(det_id) && bit(seen_.at(det_id), number);
  }

 private:
  std::unordered_map<u32, u8> seen_;
};

struct Cable {
  u16 fed = 0;  ///< 0 if the pair is not cabled.
  u16 channel = 0;
};

struct CabledModule {
  u32 det_id = 0;
  std::array<Cable, pairs_per_module> pairs;
};

struct Cabling {
  std::vector<CabledModule> modules;  ///< In the order of the readout, so that neighbours in work are so in memory.
  std::unordered_map<u32, std::size_t> index;

  /// The position of a cabled APV in the table of gains.
  [[nodiscard]] std::optional<std::size_t> find_apv(u32 det_id, u32 apv) const {
    const auto found = index.find(det_id);
    if (found == index.end() || modules[found->second].pairs[apv / 2].fed == 0) return std::nullopt;
    return (found->second * apvs_per_module) + apv;
  }
};

std::shared_ptr<const Cabling> read_cabling(const Snapshot& snapshot, const Input& input) {
  std::map<u32, CabledModule> by_id;
  std::vector<std::bitset<channels_per_fed>> taken(last_fed + 1);
  Keys keys;
  snapshot.read(input, [&](const Row& row) {
    const u32 det_id = module_id(row);
    const auto pair = static_cast<u32>(row.integer(1, 0, pairs_per_module - 1));
    const Cable cable{static_cast<u16>(row.integer(2, first_fed, last_fed)),
                      static_cast<u16>(row.integer(3, 0, channels_per_fed - 1))};
    keys.add(row, det_id, pair);
    if (taken[cable.fed][cable.channel]) row.refuse(3, fmt::format("of FED {} is cabled twice", cable.fed));
    taken[cable.fed].set(cable.channel);
    by_id[det_id].det_id = det_id;
    by_id[det_id].pairs[pair] = cable;
  });
  auto cabling = std::make_shared<Cabling>();
  for (const auto& [det_id, module] : by_id) cabling->modules.push_back(module);
  std::ranges::sort(cabling->modules, {}, [](const CabledModule& module) {
    const Cable first = *std::ranges::find_if(module.pairs, [](Cable cable) { return cable.fed != 0; });
    return std::pair{first.fed, first.channel};
  });
  for (const CabledModule& module : cabling->modules) cabling->index.emplace(module.det_id, cabling->index.size());
  return cabling;
}

std::shared_ptr<const std::vector<u16>> read_noise(const Snapshot& snapshot, const Input& input,
                                                   const Cabling& cabling) {
  auto noise = std::make_shared<std::vector<u16>>(cabling.modules.size() * strips_per_module);
  Keys keys;
  std::vector<u16> tenths;
  snapshot.read(input, [&](const Row& row) {
    const u32 det_id = module_id(row);
    const auto apv = static_cast<u32>(row.integer(1, 0, apvs_per_module - 1));
    keys.add(row, det_id, apv);
    row.integers(2, noise_levels - 1, tenths);
    if (tenths.size() == 1) tenths.resize(strips_per_apv, u16{tenths.front()});
    if (tenths.size() != strips_per_apv) row.refuse(2, fmt::format("has {} numbers, not 1 or 128", tenths.size()));
    if (const auto place = cabling.find_apv(det_id, apv)) std::ranges::copy(tenths, &(*noise)[*place * strips_per_apv]);
  });
  for (const CabledModule& module : cabling.modules) {
    for (u32 apv = 0; apv < apvs_per_module; ++apv) {
      if (module.pairs[apv / 2].fed != 0 && !keys.has(module.det_id, apv)) {
        fail("{}: no row for APV {} of module {}, which is cabled", snapshot.versions(input).front().name(), apv,
             module.det_id);
      }
    }
  }
  return noise;
}

/// The product of the layers. A database's values are not limited one by one, so the product may be unusable.
std::vector<float> read_gains(const Snapshot& snapshot, const Input& input, const Cabling& cabling) {
  std::vector<float> gains(cabling.modules.size() * apvs_per_module, 1);
  for (const Version& version : snapshot.versions(input)) {
    Keys keys;
    Snapshot::read(input, version, [&](const Row& row) {
      if (row.is_payload() && !cabling.index.contains(row.id(0))) return;
      const u32 det_id = module_id(row);
      const auto apv = static_cast<u32>(row.integer(1, 0, apvs_per_module - 1));
      keys.add(row, det_id, apv);
      const float gain = row.is_payload() ? row.any_real(2) : row.real(2, lowest_gain, highest_gain);
      if (const auto module = cabling.index.find(det_id); module != cabling.index.end()) {
        gains[(module->second * apvs_per_module) + apv] *= gain;
      }
    });
  }
  return gains;
}

void mark_bad_strips(const Snapshot& snapshot, const Inputs& inputs, const Cabling& cabling, std::vector<u16>& strips) {
  const auto mark = [&](const Row& row) {
    const auto module = cabling.index.find(row.is_payload() ? row.id(0) : module_id(row));
    const i64 first = row.integer(1, 0, strips_per_module - 1);
    const i64 count = row.integer(2, 1, strips_per_module - first);
    if (module == cabling.index.end()) return;
    for (u16& strip : std::span{strips}.subspan((module->second * strips_per_module) + first, count))
      strip |= bad_strip;
  };
  snapshot.read(inputs.bad, mark);
  // CMS's cabling knows how many pairs a module has, and those that it lacks are bad.
  if (const Version& version = snapshot.versions(inputs.cabling).front(); version.database != nullptr) {
    Input lacking_pairs = inputs.bad;
    lacking_pairs.payload_type = inputs.cabling.payload_type;
    Snapshot::read(lacking_pairs, version, mark);
  }
}

/// Fills the tables that lead from a FED to its modules and back.
void wire_up(const Cabling& cabling, Calibration& calibration, Constants& constants) {
  const auto in_use = [&](std::size_t module, u32 pair) {
    const auto own = constants.strips.subspan((module * strips_per_module) + (std::size_t{pair} * strips_per_channel),
                                              strips_per_channel);
    return cabling.modules[module].pairs[pair].fed != 0 &&
           std::ranges::any_of(own, [](u16 strip) { return strip < bad_strip; });
  };
  std::map<u32, std::vector<std::pair<u32, u32>>> pairs_by_fed;
  std::vector<Module> modules;
  for (u32 index = 0; index < cabling.modules.size(); ++index) {
    const CabledModule& module = cabling.modules[index];
    modules.push_back({module.det_id, 1.0F / (has_thick_sensor(module.det_id) ? 0.047F : 0.029F), {}});
    for (u32 pair = 0; pair < pairs_per_module; ++pair) {
      if (in_use(index, pair)) pairs_by_fed[module.pairs[pair].fed].emplace_back(index, pair);
    }
  }
  std::vector<Fed> feds;
  std::vector<u32> fed_modules;
  for (const auto& [id, pairs] : pairs_by_fed) {
    Fed fed{.first_module = static_cast<u32>(fed_modules.size())};
    for (const auto& [module, pair] : pairs) {
      const u16 channel = cabling.modules[module].pairs[pair].channel;
      modules[module].pairs[pair] = {static_cast<u16>(feds.size()), channel};
      fed.in_use[channel / channels_per_unit] |= 1U << (channel % channels_per_unit);
      if (fed.modules > 0 && fed_modules.back() == module) continue;
      fed_modules.push_back(module);
      ++fed.modules;
    }
    feds.push_back(fed);
    calibration.feds.push_back(id);
  }
  constants.feds = calibration.adopt(TableOf{std::move(feds)});
  constants.fed_modules = calibration.adopt(TableOf{std::move(fed_modules)});
  constants.modules = calibration.adopt(TableOf{std::move(modules)});
}

void list_constants(const Cabling& cabling, std::span<const u16> strips, std::span<const float> gains, Listing& out) {
  const Inputs inputs;
  const std::map<u32, std::size_t> by_id{cabling.index.begin(), cabling.index.end()};
  const auto list = [&](const Input& input, u32 steps, auto add_rows) {
    out.begin_table(input.file, input.columns, 2);
    for (const auto& [det_id, module] : by_id) {
      for (u32 step = 0; step < steps; ++step) add_rows(det_id, module, step);
    }
  };
  list(inputs.cabling, pairs_per_module, [&](u32 det_id, std::size_t module, u32 pair) {
    const Cable cable = cabling.modules[module].pairs[pair];
    if (cable.fed != 0) out.add(det_id, pair, cable.fed, cable.channel);
  });
  list(inputs.noise, apvs_per_module, [&](u32 det_id, std::size_t, u32 apv) {
    const auto place = cabling.find_apv(det_id, apv);
    if (!place) return;
    std::array<u16, strips_per_apv> tenths{};
    for (u32 strip = 0; strip < strips_per_apv; ++strip)
      tenths[strip] = bits<8, 0>(strips[(*place * strips_per_apv) + strip]);
    out.add(det_id, apv, fmt::format("{}", fmt::join(tenths, " ")));
  });
  list(inputs.gain, apvs_per_module, [&](u32 det_id, std::size_t, u32 apv) {
    if (const auto place = cabling.find_apv(det_id, apv)) out.add(det_id, apv, gains[*place]);
  });
  list(inputs.bad, strips_per_module, [&](u32 det_id, std::size_t module, u32 first) {
    const auto own = strips.subspan(module * strips_per_module, strips_per_module);
    if (own[first] < bad_strip || (first > 0 && own[first - 1] >= bad_strip)) return;
    const auto run = own.subspan(first);
    out.add(det_id, first, std::ranges::find_if(run, [](u16 strip) { return strip < bad_strip; }) - run.begin());
  });
}

Calibration load(const Snapshot& snapshot, const Parameters& parameters) {
  const Inputs inputs;
  const auto cabling =
      snapshot.remember("cabling", {inputs.cabling}, [&] { return read_cabling(snapshot, inputs.cabling); });
  std::vector<float> gains = read_gains(snapshot, inputs.gain, *cabling);
  std::vector<float> inverse_gains(gains.size());
  std::vector<std::size_t> unusable_apvs;
  for (std::size_t apv = 0; apv < gains.size(); ++apv) {
    const bool usable = gains[apv] >= lowest_gain && gains[apv] <= highest_gain;
    if (!usable) unusable_apvs.push_back(apv);
    if (!usable || cabling->modules[apv / apvs_per_module].pairs[apv % apvs_per_module / 2].fed == 0) gains[apv] = 1;
    inverse_gains[apv] = 1.0F / gains[apv];
  }

  // The largest table by far. Intervals that differ only in their gains share it.
  const std::string variant = fmt::format("{}", fmt::join(unusable_apvs, " "));
  const auto strips = snapshot.remember("strips " + variant, {inputs.cabling, inputs.noise, inputs.bad}, [&] {
    std::vector<u16> table = *snapshot.remember("noise", {inputs.cabling, inputs.noise},
                                                [&] { return read_noise(snapshot, inputs.noise, *cabling); });
    mark_bad_strips(snapshot, inputs, *cabling, table);
    for (const std::size_t apv : unusable_apvs) {
      for (u16& strip : std::span{table}.subspan(apv * strips_per_apv, strips_per_apv)) strip |= bad_strip;
    }
    return TableOf{std::move(table)};
  });

  Calibration calibration;
  Constants constants{.parameters = parameters};
  constants.strips = calibration.adopt(strips);
  constants.inverse_gains = calibration.adopt(TableOf{std::move(inverse_gains)});
  std::vector<NoiseCuts> cuts(noise_levels);
  for (u32 tenths = 0; tenths < noise_levels; ++tenths) cuts[tenths] = NoiseCuts::of(tenths, parameters);
  constants.cuts = calibration.adopt(TableOf{std::move(cuts)});
  wire_up(*cabling, calibration, constants);
  calibration.constants = constants;
  calibration.list = [cabling, strips, gains](Listing& out) { list_constants(*cabling, strips.rows, gains, out); };
  return calibration;
}

}  // namespace

Loader Detector::configure(Settings& settings) {
  const auto threshold = [&](std::string_view key, double fallback) {
    return static_cast<float>(settings.number(key, fallback, 0, 1000));
  };
  const auto count = [&](std::string_view key, int fallback) {
    return static_cast<int>(settings.integer(key, fallback, 0, 255));
  };
  const float cluster_threshold = threshold("cluster_threshold", 5);
  const Parameters parameters{.channel_threshold = threshold("channel_threshold", 2),
                              .seed_threshold = threshold("seed_threshold", 3),
                              .cluster_threshold_squared = cluster_threshold * cluster_threshold,
                              .min_charge_per_cm = static_cast<float>(settings.number("min_charge_per_cm", -1)),
                              .max_sequential_holes = count("max_sequential_holes", 0),
                              .max_sequential_bad = count("max_sequential_bad", 1),
                              .max_adjacent_bad = count("max_adjacent_bad", 0),
                              .max_cluster_size = static_cast<int>(
                                  settings.integer("max_cluster_size", strips_per_module, 1, strips_per_module)),
                              .apv_emulator_check = settings.flag("apv_emulator_check", true),
                              .match_cmssw = settings.flag("match_cmssw", false)};
  const Inputs inputs;
  return {{inputs.cabling, inputs.noise, inputs.gain, inputs.bad},
          [parameters](const Snapshot& snapshot) { return load(snapshot, parameters); }};
}

}  // namespace trigfarm::strips
