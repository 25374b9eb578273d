#pragma once

#include <map>

#include "conditions/calibration.hpp"
#include "reco/hgcal/constants.hpp"
#include "results/batch_reader.hpp"

namespace trigfarm::hgcal {

/// Finds each channel's pedestal, noise and common-mode terms in the digis of a run without beam.
/// Modules that have the same type code share their constants, so their digis are pooled.
class PedestalFinder {
 public:
  /// A channel with fewer digis keeps the constants that it has, or else is not valid.
  static constexpr double least_digis = 20;

  /// `calibration` must outlive the finder.
  explicit PedestalFinder(const Calibration& calibration);

  void add(const BatchReader& batch);
  [[nodiscard]] std::size_t measured_channels() const;
  /// A calibration file for all modules. Whatever a pedestal run cannot tell stays as it is; in a module that had no
  /// constants, amplitudes stay in ADC counts.
  [[nodiscard]] std::string to_json() const;

 private:
  /// Of the common mode x and the ADC value y. They hold small whole and half numbers, so they are exact.
  struct Sums {
    double count = 0;
    double x = 0;
    double y = 0;
    double xx = 0;
    double xy = 0;
    double yy = 0;
    void apply_to(ChannelConstants& channel) const;
  };

  struct Entry {
    const Module* module = nullptr;
    std::vector<Sums> channels;
  };

  const Constants* constants_;
  std::map<std::string, Entry> entries_;
  std::map<std::array<u32, 3>, Entry*> by_place_;  ///< FED, block and ECON-D.
};

}  // namespace trigfarm::hgcal
