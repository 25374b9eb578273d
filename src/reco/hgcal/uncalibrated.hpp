#pragma once

#include "reco/hgcal/signal.hpp"

// The payload of uncalibrated hits.
namespace trigfarm::hgcal {

struct UncalibratedHeader {
  static constexpr u32 right_magic = 0x5543'4748;  // "HGCU"

  u32 magic;
  u16 version;
  u16 record_size;
  u32 count;
  u32 reserved;
};

struct UncalibratedHit {
  u32 det_id;
  float amplitude;
  float pedestal;
  float jitter;
  float chi2;
  u32 flags;
};

TRIGFARM_HD inline bool is_sound_uncalibrated(Bytes payload) {
  if (payload.size() < sizeof(UncalibratedHeader)) return false;
  const auto header = load<UncalibratedHeader>(payload, 0);
  return header.magic == UncalibratedHeader::right_magic && header.version == 1 &&
         header.record_size == sizeof(UncalibratedHit) &&
         payload.size() == round_up(sizeof header + (u64{header.count} * sizeof(UncalibratedHit)), 16);
}

/// Returns false for a record that is dropped.
template <typename Rows>
TRIGFARM_HD bool read_uncalibrated(Bytes payload, u32 index, u32 fed, const Constants& constants, Rows& rows) {
  const Parameters& parameters = constants.parameters;
  const auto hit =
      load_aligned<UncalibratedHit>(payload, sizeof(UncalibratedHeader) + (index * sizeof(UncalibratedHit)));
  const CellId id{hit.det_id};
  if ((!id.is_ee() && !id.is_hef() && !id.is_tile()) || id.layer_field() == 0 ||
      id.layer(parameters.layer_offset) >= constants.layer_weights.size() || !std::isfinite(hit.amplitude) ||
      !std::isfinite(hit.jitter)) {
    return false;
  }
  const float noise = id.is_tile() ? parameters.noise_mip_scint : parameters.noise_mip[id.sensor_class()];
  append_hit(fed, hit.det_id, {hit.amplitude, noise, hit.jitter}, response_of(id, parameters, constants.layer_weights),
             parameters, rows);
  return true;
}

}  // namespace trigfarm::hgcal
