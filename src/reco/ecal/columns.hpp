#pragma once

#include "reco/rows.hpp"

namespace trigfarm::ecal {

enum Group : u8 { hit_rows, digi_rows, sample_rows };

/// The flags as published, in one byte.
enum Flag : u8 {
  good = 1,
  noisy = 2,
  poor_calibration = 4,
  saturated = 8,
  dead = 16,
  dead_front_end = 32,
  killed = 64,
  gain_switch = 128,
};

/// The flags in CMSSW's numbering.
constexpr u32 cmssw_flags(u8 flags) {
  return bits<0, 0>(flags) | (bits<3, 1>(flags) << 4) | (bits<6, 4>(flags) << 8) | (bits<7, 7>(flags) << 17);
}

// clang-format off
struct HitId : Column<u32, hit_rows> { static constexpr auto name = "ecal_hits.det_id"; };
struct Amplitude : Column<float, hit_rows, true> { static constexpr auto name = "ecal_hits.amplitude"; };
struct Energy : Column<float, hit_rows> { static constexpr auto name = "ecal_hits.energy"; };
struct Time : Column<float, hit_rows> { static constexpr auto name = "ecal_hits.time"; };
struct Flags : Column<u8, hit_rows> { static constexpr auto name = "ecal_hits.flags"; };
struct DigiId : Column<u32, digi_rows> { static constexpr auto name = "ecal_digis.det_id"; };
struct Sample : Column<u16, sample_rows> { static constexpr auto name = "ecal_samples.sample"; };
// clang-format on

struct Schema {
  static constexpr std::array groups{RowGroup{"ecal_hits", "ecal_hits"}, RowGroup{"ecal_digis", "ecal_digis", false},
                                     RowGroup{"ecal_samples", "ecal_digis", false}};
  using Columns = std::tuple<HitId, Amplitude, Energy, Time, Flags, DigiId, Sample>;
};

}  // namespace trigfarm::ecal
