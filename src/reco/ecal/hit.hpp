#pragma once

#include <cmath>

#include "reco/ecal/columns.hpp"
#include "reco/ecal/format.hpp"

namespace trigfarm::ecal {

struct Parameters {
  std::array<float, samples_per_digi> amplitude_weights;
  std::array<float, samples_per_digi> time_weights;
  float min_energy;
  float laser_min;
  float laser_max;
  bool has_min_energy;
  bool match_cmssw;

  TRIGFARM_HD void make_usual() { match_cmssw = false; }
  friend bool operator==(const Parameters&, const Parameters&) = default;
};

struct Scale {
  float adc_to_gev;
  float time_offset;
};

struct alignas(16) Crystal {
  u32 det_id;
  float intercalib;
  float time_calib;
  u16 status_flags;
  u16 excluded;
};

struct Hit {
  float amplitude;
  float energy;
  float time;
  u8 flags;
};

/// The sums nearly cancel in a quiet channel, so their order and their fused operations are part of the definition.
TRIGFARM_HD inline Hit reconstruct(const Digi& digi, const Parameters& parameters, Scale scale, const Crystal& crystal,
                                   float laser) {
  constexpr u32 high_gain_factor = 10;
  const u32 low_gain_factor = parameters.match_cmssw ? 1 : 100;
  float amplitude = 0;
  float jitter = 0;
  bool is_saturated = false;
  const auto weigh = [&](auto value_of) {
    TRIGFARM_UNROLL
    for (u32 index = 0; index < samples_per_digi; ++index) {
      const auto value = static_cast<float>(static_cast<int>(value_of(digi.samples[index])));
      amplitude = fmaf(value, parameters.amplitude_weights[index], amplitude);
      jitter = fmaf(value, parameters.time_weights[index], jitter);
    }
  };
  if (digi.switches_gain) {
    weigh([&](u32 sample) {
      is_saturated = is_saturated || sample == (gain_bit | count_mask);
      return (sample & count_mask) * (sample >= gain_bit ? low_gain_factor : high_gain_factor);
    });
  } else {
    weigh([](u32 sample) { return sample * high_gain_factor; });
  }
  const float time = parameters.match_cmssw ? fmaf(jitter, 6.25F, crystal.time_calib)
                                            : crystal.time_calib - (amplitude > 0 ? jitter / amplitude : 0);
  u32 flags = crystal.status_flags;
  flags |= is_saturated && !parameters.match_cmssw ? saturated : good;
  if (digi.switches_gain) flags |= gain_switch;
  if (laser < parameters.laser_min || laser > parameters.laser_max) flags |= poor_calibration;
  return {amplitude, (amplitude * scale.adc_to_gev) * (crystal.intercalib * laser), time + scale.time_offset,
          static_cast<u8>(flags)};
}

}  // namespace trigfarm::ecal
