#pragma once

#include <array>

#include "common/bytes.hpp"

namespace trigfarm::strips {

inline constexpr u32 first_fed = 50;
inline constexpr u32 last_fed = 489;
inline constexpr u32 units_per_fed = 8;
inline constexpr u32 channels_per_unit = 12;
inline constexpr u32 channels_per_fed = units_per_fed * channels_per_unit;
inline constexpr u32 strips_per_apv = 128;
inline constexpr u32 strips_per_channel = 256;
inline constexpr u32 pairs_per_module = 3;
inline constexpr u32 apvs_per_module = 6;
inline constexpr u32 strips_per_module = 768;

/// In a strip's constant, beside its noise in tenths of a count.
inline constexpr u16 bad_strip = 0x8000;
inline constexpr u32 noise_levels = 512;

constexpr bool has_thick_sensor(u32 det_id) {
  const u32 subdetector = bits<27, 25>(det_id);
  return subdetector == 5 || (subdetector == 6 && bits<7, 5>(det_id) >= 5);
}

struct Parameters {
  float channel_threshold;
  float seed_threshold;
  float cluster_threshold_squared;
  float min_charge_per_cm;
  int max_sequential_holes;
  int max_sequential_bad;
  int max_adjacent_bad;
  int max_cluster_size;
  bool apv_emulator_check;
  bool match_cmssw;

  /// Restores the defaults of those that are rarely changed, and that cost time for each strip.
  TRIGFARM_HD void make_usual() {
    min_charge_per_cm = -1;
    max_sequential_holes = 0;
    max_sequential_bad = 1;
    max_adjacent_bad = 0;
  }
  friend bool operator==(const Parameters&, const Parameters&) = default;
};

/// What follows from a strip's noise. Looking it up takes less time than the conversions to and from float.
struct alignas(8) NoiseCuts {
  u16 channel;  ///< The least sample that is kept.
  u16 seed;
  float variance;

  static NoiseCuts of(u32 tenths, const Parameters& parameters) {
    const float noise = 0.1F * static_cast<float>(tenths);
    return {static_cast<u16>(noise * parameters.channel_threshold), static_cast<u16>(noise * parameters.seed_threshold),
            noise * noise};
  }
};

/// Where an APV pair is read out.
struct Link {
  static constexpr u16 unused = 0xFFFF;
  u16 unit = unused;  ///< Unused if the pair is not cabled, or all its strips are bad.
  u16 channel = 0;
};

struct Module {
  u32 det_id;
  float inverse_thickness;
  std::array<Link, pairs_per_module> pairs;
};

struct Fed {
  u32 first_module;  ///< In fed_modules.
  u32 modules;
  std::array<u16, units_per_fed> in_use;  ///< A mask of channels for each front-end unit.
};

struct Constants {
  Parameters parameters;
  std::span<const Fed> feds;
  std::span<const u32> fed_modules;  ///< The modules that have a channel in use on each FED.
  std::span<const Module> modules;
  std::span<const u16> strips;           ///< strips_per_module for each module.
  std::span<const float> inverse_gains;  ///< apvs_per_module for each module.
  std::span<const NoiseCuts> cuts;       ///< For each level of noise.

  void for_each_table(auto visit) {
    visit(feds), visit(fed_modules), visit(modules), visit(strips), visit(inverse_gains), visit(cuts);
  }
};

}  // namespace trigfarm::strips
