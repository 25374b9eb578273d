#pragma once

#include <set>

#include "common/settings.hpp"
#include "conditions/input.hpp"
#include "reco/hgcal/json_files.hpp"

namespace trigfarm::hgcal {

/// The table [hgcal].
struct Options {
  explicit Options(Settings& settings);

  /// The files that are named and needed.
  [[nodiscard]] std::vector<Input> inputs() const;
  /// A key of the table wins over the energy-loss file, and that over the default.
  [[nodiscard]] Parameters parameters_with(const EnergyLoss& loss) const;
  [[nodiscard]] std::vector<float> layer_weights_with(const EnergyLoss& loss) const;

  std::set<u32> feds;  ///< As in the data. Empty for all.
  u32 fed_offset = 0;
  std::vector<std::string> digis_only;
  // A file that is not named, or not needed, has an empty name.
  Input modules;
  Input si_cells;
  Input sipm_cells;
  Input calib_offsets;
  Input calibration;
  Input fed_config;
  Input econd_config;
  Input energy_loss;

 private:
  Parameters parameters_{};
  std::vector<double> layer_weights_;
  bool has_layer_weights_;
  bool has_thickness_si_;
  bool has_thickness_scint_;
};

}  // namespace trigfarm::hgcal
