#include "reco/hgcal/pedestals.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "reco/hgcal/digis.hpp"
#include "reco/hgcal/json_files.hpp"

namespace trigfarm::hgcal {
namespace {

/// A type code as a pattern that matches itself alone.
std::string literal_pattern(const std::string& type_code) {
  std::string pattern;
  for (const char letter : type_code)
    pattern += letter == '*' || letter == '?' || letter == '[' ? std::string{'[', letter, ']'} : std::string{letter};
  return pattern;
}

/// Corrections that lead to the same bins again.
template <std::size_t Bins>
std::array<int, Bins> corrections_of(const std::array<u8, Bins>& bins) {
  std::array<int, Bins> corrections{};
  for (std::size_t bin = 0; bin < Bins; ++bin) corrections[bin] = static_cast<int>(bin) - bins[bin];
  return corrections;
}

}  // namespace

PedestalFinder::PedestalFinder(const Calibration& calibration)
    : constants_{&std::any_cast<const Constants&>(calibration.constants)} {
  for (std::size_t unit = 0; unit < constants_->feds.size(); ++unit) {
    const Fed& fed = constants_->feds[unit];
    for (u32 index = fed.first_module; index < fed.first_module + fed.modules; ++index) {
      const Module& module = constants_->modules[index];
      if (module.board == Module::none) continue;
      Entry& entry = entries_[calibration.module_names[index]];
      entry.module = &module;
      entry.channels.resize(std::size_t{constants_->boards[module.board].erx_count} * channels_per_erx);
      by_place_[{calibration.feds[unit], module.block, module.econd}] = &entry;
    }
  }
}

void PedestalFinder::add(const BatchReader& batch) {
  for (std::size_t row = 0; row < batch.events(); ++row) {
    const auto indices = cells<DigiIndex>(batch, row);
    const auto tctps = cells<DigiTctp>(batch, row);
    const auto adcs = cells<DigiAdc>(batch, row);
    const auto common_modes = cells<DigiCm>(batch, row);
    for_each_packet(batch, row, [&](u32 fed, u32 block, u32 econd, std::size_t first, std::size_t end) {
      Entry& entry = *by_place_.at({fed, block, econd});
      for (std::size_t digi = first; digi < end; ++digi) {
        if (tctps[digi] != 0) continue;
        const double x = common_modes[digi] / 2.0;
        const double y = adcs[digi];
        Sums& sums = entry.channels.at(indices[digi]);
        sums = {sums.count + 1, sums.x + x, sums.y + y, sums.xx + (x * x), sums.xy + (x * y), sums.yy + (y * y)};
      }
    });
  }
}

void PedestalFinder::Sums::apply_to(ChannelConstants& channel) const {
  const double spread_x = xx - (x * x / count);
  const double spread_xy = xy - (x * y / count);
  const double slope = spread_x > 1e-6 * count ? spread_xy / spread_x : 0;
  channel.adc_ped = static_cast<float>(y / count);
  channel.cm_ped = static_cast<float>(x / count);
  channel.cm_slope = static_cast<float>(slope);
  channel.noise =
      static_cast<float>(std::sqrt(std::max(yy - (y * y / count) - (slope * spread_xy), 0.0) / (count - 2)));
}

std::size_t PedestalFinder::measured_channels() const {
  std::size_t measured = 0;
  for (const auto& [name, entry] : entries_)
    measured += std::ranges::count_if(entry.channels, [](const Sums& sums) { return sums.count >= least_digis; });
  return measured;
}

std::string PedestalFinder::to_json() const {
  using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, i64, u64, float>;
  std::string text = "{";
  for (const auto& [name, entry] : entries_) {
    const Module& module = *entry.module;
    const bool is_new = module.first_channel == Module::none;
    Json arrays;
    for (u32 index = 0; index < entry.channels.size(); ++index) {
      ChannelConstants channel = is_new ? ChannelConstants{.mips_scale = 1, .tot_to_adc = 1}
                                        : constants_->channels[module.first_channel + index];
      if (entry.channels[index].count >= least_digis) {
        entry.channels[index].apply_to(channel);
        if (is_new) channel.valid = channel.noise > 0 ? 1 : 0;  // A channel that never changes is stuck.
      }
      arrays["Channel"].push_back(index);
      for (const auto& [array, member] : calibration_arrays()) arrays[array].push_back(channel.*member);
      arrays["Valid"].back() = channel.valid != 0 ? 1 : 0;
      arrays["TOA_TW"].push_back(channel.time_walk);
      if (module.first_timing == Module::none) continue;
      arrays["TOA_CTDC"].push_back(corrections_of(constants_->timings[module.first_timing + index].coarse));
      arrays["TOA_FTDC"].push_back(corrections_of(constants_->timings[module.first_timing + index].fine));
    }
    text += (text.size() > 1 ? ",\n" : "\n") + Json(literal_pattern(name)).dump() + ": " + arrays.dump();
  }
  return text + "\n}\n";
}

}  // namespace trigfarm::hgcal
