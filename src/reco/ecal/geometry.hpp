#pragma once

#include "common/bytes.hpp"

namespace trigfarm::ecal {

inline constexpr u32 rings_per_side = 85;
inline constexpr u32 crystals_per_ring = 360;
inline constexpr u32 barrel_crystals = 2 * rings_per_side * crystals_per_ring;
inline constexpr u32 laser_regions = 72;

struct CrystalId {
  u32 det_id;

  static constexpr CrystalId at(u32 side, u32 ieta, u32 iphi) {
    return {0x3200'0000U | (side << 16) | (ieta << 9) | iphi};
  }
  static constexpr CrystalId from_index(u32 index) {
    const u32 ring = index / crystals_per_ring;
    return at(ring / rings_per_side, (ring % rings_per_side) + 1, (index % crystals_per_ring) + 1);
  }

  [[nodiscard]] constexpr u32 side() const { return bits<16, 16>(det_id); }
  [[nodiscard]] constexpr u32 ieta() const { return bits<15, 9>(det_id); }
  [[nodiscard]] constexpr u32 iphi() const { return bits<8, 0>(det_id); }
  [[nodiscard]] constexpr bool is_valid() const {
    return det_id == at(side(), ieta(), iphi()).det_id && ieta() - 1 < rings_per_side && iphi() - 1 < crystals_per_ring;
  }
  /// From 0 to barrel_crystals - 1, in the order of det_id.
  [[nodiscard]] constexpr u32 index() const {
    return (((side() * rings_per_side) + ieta() - 1) * crystals_per_ring) + iphi() - 1;
  }
  /// The supermodule, 0 to 35.
  [[nodiscard]] constexpr u32 sector() const { return (18 * side()) + ((iphi() - 1) / 20); }
  [[nodiscard]] constexpr u32 column() const { return side() == 0 ? (iphi() - 1) % 20 : 19 - ((iphi() - 1) % 20); }
  /// From 1 to laser_regions.
  [[nodiscard]] constexpr u32 laser_region() const {
    return 1 + (2 * sector()) + (ieta() > 5 && column() < 10 ? 1 : 0);
  }
};

}  // namespace trigfarm::ecal
