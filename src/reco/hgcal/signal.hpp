#pragma once

#include <cmath>

#include "reco/hgcal/columns.hpp"
#include "reco/hgcal/packet.hpp"

// From a digi to amplitude and time, and from those to a hit.
namespace trigfarm::hgcal {

inline constexpr float ns_per_toa_count = 0.02441F;

/// Amplitude and noise are in MIP, time in ns.
struct Signal {
  float amplitude = 0;
  float noise = 0;
  float time = no_time;
  u32 flags = good;
};

/// The fields of a detector id that decide its response.
struct CellId {
  u32 det_id;
  [[nodiscard]] TRIGFARM_HD constexpr bool is_ee() const { return bits<31, 28>(det_id) == 8; }
  [[nodiscard]] TRIGFARM_HD constexpr bool is_hef() const { return bits<31, 28>(det_id) == 9; }
  [[nodiscard]] TRIGFARM_HD constexpr bool is_tile() const { return bits<31, 28>(det_id) == 10; }
  [[nodiscard]] TRIGFARM_HD constexpr u32 layer_field() const {
    return is_tile() ? bits<21, 17>(det_id) : bits<24, 20>(det_id);
  }
  [[nodiscard]] TRIGFARM_HD constexpr u32 layer(u32 offset) const { return layer_field() + (is_ee() ? 0 : offset); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 sensor_class() const {
    return (bits<27, 26>(det_id) == 3 ? 1 : bits<27, 26>(det_id)) + (is_hef() ? 3 : 0);
  }
};

/// The id's layer must have a weight.
TRIGFARM_HD inline Response response_of(CellId id, const Parameters& parameters, std::span<const float> layer_weights) {
  const u32 layer = id.layer(parameters.layer_offset);
  const float weight = 0.001F * layer_weights[layer];
  const float thickness = id.is_tile() ? parameters.thickness_scint : parameters.thickness_si[id.sensor_class()];
  return {.scale = parameters.match_cmssw ? weight * thickness : weight / thickness,
          .cce = id.is_tile() || parameters.match_cmssw ? 1 : parameters.cce[id.sensor_class()],
          .layer = static_cast<u16>(layer),
          .is_tile = static_cast<u16>(id.is_tile())};
}

TRIGFARM_HD inline bool is_usable(const Digi& digi, const ChannelConstants& channel, bool match_cmssw) {
  const bool is_valid = bits<30, 0>(std::bit_cast<u32>(channel.valid)) != 0;  // Cheaper than comparing floats.
  return is_valid && (digi.tctp != 2 || match_cmssw);
}

/// `common_mode` is the mean of the two samples.
TRIGFARM_HD inline float counts_of(const Digi& digi, float common_mode, const ChannelConstants& channel,
                                   bool match_cmssw) {
  if (digi.tctp == 3) {
    const auto tot = static_cast<float>(digi.tot);
    return tot > channel.tot_lin ? channel.tot_to_adc * (tot - channel.tot_ped)
                                 : channel.tot_p0 + (channel.tot_p1 * tot) + (channel.tot_p2 * tot * tot);
  }
  const float base = channel.adc_ped + (channel.cm_slope * (common_mode - channel.cm_ped));
  const auto slope = std::bit_cast<float>(std::bit_cast<u32>(channel.bxm1_slope) & (match_cmssw ? ~0U : digi.if_adcm1));
  return static_cast<float>(digi.adc) - base - (slope * (static_cast<float>(digi.adcm1) - base));
}

/// `timing` is null if the channel has no bin corrections. `size` is what the time walk depends on.
TRIGFARM_HD inline float time_of(u32 toa, float size, const ChannelConstants& channel, const ChannelTiming* timing,
                                 bool match_cmssw) {
  if (timing != nullptr) toa = (toa & 0x300) + (8 * timing->coarse[bits<7, 3>(toa)]) + timing->fine[bits<2, 0>(toa)];
  const auto& [constant, slope, start] = channel.time_walk;
  float walk = 0;
  if (size > start) walk = slope == 0 ? constant : constant + (slope * logf(size - start));
  const float counts = static_cast<float>(toa) - walk;
  return ns_per_toa_count * (match_cmssw ? floorf(fmaxf(0, counts)) : counts);
}

TRIGFARM_HD inline Signal merge(const Signal& surrounding, const Signal& calibration, bool match_cmssw) {
  const auto weight = [&](const Signal& part) {
    return (match_cmssw ? part.time > 0 : part.time != no_time) ? part.amplitude : 0;
  };
  const float weights = weight(surrounding) + weight(calibration);
  const float fallback = match_cmssw ? 0 : no_time;
  return {.amplitude = fmaxf(0, surrounding.amplitude) + calibration.amplitude,
          .noise = sqrtf((surrounding.noise * surrounding.noise) + (calibration.noise * calibration.noise)),
          .time = weights > 0
                      ? (weight(surrounding) * surrounding.time + weight(calibration) * calibration.time) / weights
                      : fallback,
          .flags = surrounding.flags | calibration.flags | merged};
}

TRIGFARM_HD inline float time_error_of(float time, float signal_over_noise, Response response,
                                       const Parameters& parameters) {
  if (parameters.match_cmssw) return 0;
  if (response.is_tile != 0 || time == no_time) return -1;
  if (signal_over_noise > parameters.time_son_max) return parameters.time_constant_term;
  const float noise_term = parameters.time_noise_term / fmaxf(signal_over_noise, parameters.time_son_min);
  return sqrtf((noise_term * noise_term) + (parameters.time_constant_term * parameters.time_constant_term));
}

template <typename Rows>
TRIGFARM_HD void append_hit(u32 fed, u32 det_id, const Signal& signal, Response response, const Parameters& parameters,
                            Rows& rows, bool is_used = true) {
  const float energy = signal.amplitude * response.scale / response.cce;
  const float sigma_noise = signal.noise * response.scale;
  const bool kept = parameters.takes_uncalibrated || energy > parameters.noise_threshold * sigma_noise;
  if (!kept) return;
  float signal_over_noise = 0;
  float time_error = 0;
  if (rows.template wants<SignalOverNoise>() || rows.template wants<TimeError>()) {
    signal_over_noise = sigma_noise != 0 ? energy / sigma_noise : 0;
    time_error = time_error_of(signal.time, signal_over_noise, response, parameters);
  }
  rows.append_if(is_used, HitFed{fed}, HitId{det_id}, Layer{static_cast<u8>(response.layer)},
                 Amplitude{signal.amplitude}, Energy{energy}, SigmaNoise{sigma_noise},
                 SignalOverNoise{signal_over_noise}, Time{signal.time}, TimeError{time_error},
                 Flags{static_cast<u8>(signal.flags)});
}

}  // namespace trigfarm::hgcal
