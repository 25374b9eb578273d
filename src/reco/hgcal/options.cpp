#include "reco/hgcal/options.hpp"

#include <algorithm>
#include <limits>

namespace trigfarm::hgcal {
namespace {

constexpr double least_positive = std::numeric_limits<float>::min();
constexpr i64 highest_fed = std::numeric_limits<u32>::max();

/// MeV that a MIP loses in the absorber before each layer.
std::vector<double> default_dedx() {
  std::vector<double> dedx{5.55, 12.86};
  for (int pair = 0; pair < 12; ++pair) dedx.insert(dedx.end(), {pair < 8 ? 9.4 : 13.54, 12.86});
  dedx.push_back(58.63);
  dedx.insert(dedx.end(), 10, 60.7);
  dedx.insert(dedx.end(), {83.08, 83.08, 83.43});
  dedx.insert(dedx.end(), 7, 83.61);
  return dedx;
}

std::vector<double> weights_from(const std::vector<double>& dedx) {
  std::vector<double> weights{0};
  for (std::size_t layer = 1; layer < dedx.size(); ++layer) weights.push_back((dedx[layer - 1] + dedx[layer]) / 2);
  weights.push_back(dedx.back());
  return weights;
}

template <typename Floats>
Floats narrowed(const std::vector<double>& values, Floats floats) {
  std::ranges::transform(values, floats.begin(), [](double value) { return static_cast<float>(value); });
  return floats;
}

std::array<float, sensor_classes> by_class(Settings& settings, std::string_view key, std::vector<double> fallback,
                                           double low) {
  const std::vector<double> values = settings.numbers(key, std::move(fallback), low);
  if (values.size() != sensor_classes) settings.refuse(key, "needs six numbers, one for each sensor class");
  return narrowed(values, std::array<float, sensor_classes>{});
}

}  // namespace

Options::Options(Settings& settings)
    : has_layer_weights_{settings.has("layer_weights")},
      has_thickness_si_{settings.has("thickness_si")},
      has_thickness_scint_{settings.has("thickness_scint")} {
  const auto real = [&](std::string_view key, double fallback, double low) {
    return static_cast<float>(settings.number(key, fallback, low));
  };
  const bool uncalibrated = settings.choice("input", {"econd", "uncalibrated"}) == 1;
  parameters_ = {
      .thickness_si = by_class(settings, "thickness_si", {0.75, 0.76, 0.75, 0.85, 0.85, 0.84}, least_positive),
      .cce = by_class(settings, "cce", {1, 1, 1, 1, 1, 1}, least_positive),
      .noise_mip =
          by_class(settings, "noise_fc", {0.32041012, 0.384492144, 0.32041012, 0.32041012, 0.384492144, 0.32041012}, 0),
      .thickness_scint = real("thickness_scint", 0.69, least_positive),
      .noise_mip_scint = real("noise_mip_scint", 0.01, 0),
      .noise_threshold = real("noise_threshold", -100, -Settings::largest),
      .time_son_min = real("time_son_min", 10, least_positive),
      .time_son_max = real("time_son_max", 10'000, -Settings::largest),
      .time_noise_term = real("time_noise_term", 5.5, 0),
      .time_constant_term = real("time_constant_term", 0.02, 0),
      .layer_offset = static_cast<u32>(settings.integer("layer_offset", 26, 0, 200)),
      .takes_uncalibrated = uncalibrated,
      .match_cmssw = settings.flag("match_cmssw", false) && !uncalibrated,
      .require_match = settings.flag("require_match", true)};
  const auto fc_per_mip = by_class(settings, "fc_per_mip", {2.06, 3.43, 5.15, 2.06, 3.43, 5.15}, least_positive);
  for (u32 sensor = 0; sensor < sensor_classes; ++sensor) parameters_.noise_mip[sensor] /= fc_per_mip[sensor];
  layer_weights_ = settings.numbers("layer_weights", weights_from(default_dedx()), 0);

  for (const i64 fed : settings.integers("feds", {}, 0, highest_fed)) feds.insert(static_cast<u32>(fed));
  fed_offset = static_cast<u32>(settings.integer("fed_offset", 0, 0, highest_fed));
  digis_only = settings.texts("digis_only", {});

  const auto file = [&](const std::string& key, const std::string& fallback, bool needed) {
    const std::string name = settings.text(key, fallback);
    return Input{.role = key, .file = needed ? name : "", .required = true};
  };
  modules = file("modules", "modulelocator.txt", !uncalibrated);
  si_cells = file("si_cells", "WaferCellMapTraces.txt", !uncalibrated);
  sipm_cells = file("sipm_cells", "channels_sipmontile.hgcal.txt", !uncalibrated);
  calib_offsets = file("calib_offsets", "calibration_to_surrounding_offsetMap.txt", !uncalibrated);
  calibration = file("calibration", "level0_calib_params.json", !uncalibrated);
  fed_config = file("fed_config", "", !uncalibrated);
  econd_config = file("econd_config", "", !uncalibrated);
  energy_loss = file("energy_loss", "", true);
  if (!uncalibrated && modules.file.empty()) settings.refuse("modules", "raw data cannot be read without a module map");
}

std::vector<Input> Options::inputs() const {
  std::vector<Input> all{modules,     si_cells,   sipm_cells,   calib_offsets,
                         calibration, fed_config, econd_config, energy_loss};
  std::erase_if(all, [](const Input& input) { return input.file.empty(); });
  return all;
}

Parameters Options::parameters_with(const EnergyLoss& loss) const {
  Parameters parameters = parameters_;
  if (loss.thickness_si && !has_thickness_si_)
    parameters.thickness_si = narrowed(*loss.thickness_si, parameters.thickness_si);
  if (loss.thickness_scint && !has_thickness_scint_)
    parameters.thickness_scint = static_cast<float>(*loss.thickness_scint);
  return parameters;
}

std::vector<float> Options::layer_weights_with(const EnergyLoss& loss) const {
  const std::vector<double> weights = loss.dedx && !has_layer_weights_ ? weights_from(*loss.dedx) : layer_weights_;
  return narrowed(weights, std::vector<float>(weights.size()));
}

}  // namespace trigfarm::hgcal
