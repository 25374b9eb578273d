#pragma once

#include "reco/rows.hpp"

namespace trigfarm::strips {

enum Group : u8 { module_rows, cluster_rows, amplitude_rows, digi_module_rows, digi_rows };

/// A cluster in 16 bits. One wider than 32 strips goes on in further words that carry only a size.
struct ClusterWord {
  static constexpr u32 widest = 32;
  static constexpr u32 continued = 1023;

  u16 word;
  [[nodiscard]] TRIGFARM_HD static constexpr u16 pack(bool opens_module, u32 first_strip, u32 size) {
    return static_cast<u16>((opens_module ? 0x8000U : 0U) | ((size - 1) << 10) | first_strip);
  }
  [[nodiscard]] constexpr bool opens_module() const { return bit(word, 15); }
  [[nodiscard]] constexpr u32 size() const { return bits<14, 10>(word) + 1; }
  [[nodiscard]] constexpr u32 first_strip() const { return bits<9, 0>(word); }
};

/// A module's rows in some group. They are sent in readout order, and readers sort them by module.
struct ModuleRows {
  u32 det_id;
  std::size_t begin;
  std::size_t end;
};

// clang-format off
struct ModuleId : Column<u32, module_rows> { static constexpr auto name = "strip_modules.det_id"; };
struct PackedCluster : Column<u16, cluster_rows> { static constexpr auto name = "strip_clusters.word"; };
struct Amplitude : Column<u8, amplitude_rows> { static constexpr auto name = "strip_amplitudes.adc"; };
struct DigiModuleId : Column<u32, digi_module_rows> { static constexpr auto name = "strip_digi_modules.det_id"; };
struct DigiCount : Column<u16, digi_module_rows> { static constexpr auto name = "strip_digi_modules.digis"; };
struct DigiStrip : Column<u16, digi_rows> { static constexpr auto name = "strip_digis.strip"; };
struct DigiAdc : Column<u16, digi_rows> { static constexpr auto name = "strip_digis.adc"; };
// clang-format on

struct Schema {
  static constexpr std::array groups{
      RowGroup{"strip_modules", "strip_clusters"}, RowGroup{"strip_clusters", "strip_clusters"},
      RowGroup{"strip_amplitudes", "strip_clusters"}, RowGroup{"strip_digi_modules", "strip_digis", false},
      RowGroup{"strip_digis", "strip_digis", false}};
  using Columns = std::tuple<ModuleId, PackedCluster, Amplitude, DigiModuleId, DigiCount, DigiStrip, DigiAdc>;
};

}  // namespace trigfarm::strips
