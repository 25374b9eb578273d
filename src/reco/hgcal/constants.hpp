#pragma once

#include <array>

#include "common/bytes.hpp"

namespace trigfarm::hgcal {

inline constexpr u32 channels_per_erx = 37;
inline constexpr u32 erx_per_module = 12;
inline constexpr u32 slots_per_block = 12;
inline constexpr u32 blocks_per_fed = 10;
inline constexpr u32 sensor_classes = 6;
inline constexpr float no_time = -99;

struct Parameters {
  std::array<float, sensor_classes> thickness_si;
  std::array<float, sensor_classes> cce;
  std::array<float, sensor_classes> noise_mip;  ///< Of uncalibrated hits.
  float thickness_scint;
  float noise_mip_scint;
  float noise_threshold;
  float time_son_min;
  float time_son_max;
  float time_noise_term;
  float time_constant_term;
  u32 layer_offset;
  bool takes_uncalibrated;
  bool match_cmssw;  ///< Never set together with takes_uncalibrated.
  bool require_match;

  TRIGFARM_HD void make_usual() {
    takes_uncalibrated = false;
    match_cmssw = false;
  }
  friend bool operator==(const Parameters&, const Parameters&) = default;
};

/// What turns an amplitude into energy, in one layer and kind of sensor.
struct Response {
  float scale;  ///< GeV for a MIP.
  float cce;
  u16 layer;
  u16 is_tile;
};

struct Fed {
  u32 first_module;
  u8 block_marker;
  u8 passes_mismatches;
  u8 blocks;
  u8 modules;
  /// For each block, the `econdidx` of its modules as a mask. Modules ascend by block, and then by that number.
  std::array<u16, blocks_per_fed> block_slots;
};

struct Module {
  static constexpr u32 none = 0xFFFF'FFFF;

  u32 base_id;  ///< A cell's `id_part` is added to it.
  Response response;
  u32 board;          ///< Or none.
  u32 first_channel;  ///< Or none, if it gives digis alone.
  u32 first_timing;   ///< Or none.
  u16 block;
  u16 econd;
  u16 marker;
  u16 enabled_erx;
  u32 characterised_erx;
};

/// Masks of the channels of one eRx.
struct ErxCells {
  static constexpr u64 in_another_erx = u64{1} << 63;

  u64 normal;
  u64 surrounding;  ///< Those that have a calibration cell.
  u64 surrounded;   ///< Those calibration cells, and perhaps in_another_erx.
};

struct Board {
  u32 first_cell;
  u16 erx_count;
  u16 merges_across_erx;
  std::array<ErxCells, erx_per_module> erx;
};

// NOLINTNEXTLINE(performance-enum-size): a Cell is digested, so it may have no padding.
enum class CellKind : u16 { no_hits, normal, calibration };

struct Cell {
  u32 id_part;
  CellKind kind;
  u16 calibration_cell;  ///< Its index, if this cell surrounds one.
};

struct alignas(16) ChannelConstants {
  float adc_ped;
  float noise;
  float cm_ped;
  float cm_slope;
  float bxm1_slope;
  float mips_scale;
  float valid;
  float tot_lin;
  float tot_to_adc;
  float tot_ped;
  float tot_p0;
  float tot_p1;
  float tot_p2;
  std::array<float, 3> time_walk;
};

/// The corrected bin for each bin of the coarse and the fine TDC.
struct ChannelTiming {
  std::array<u8, 32> coarse;
  std::array<u8, 8> fine;
};

/// table[n][byte] is the CRC of that byte followed by n zero bytes.
using CrcTable = std::array<std::array<u32, 256>, 8>;

struct Constants {
  Parameters parameters;
  std::span<const float> layer_weights;
  std::span<const CrcTable> crc_table;  ///< One row.
  std::span<const Fed> feds;
  std::span<const Module> modules;
  std::span<const Board> boards;
  std::span<const Cell> cells;
  std::span<const ChannelConstants> channels;
  std::span<const ChannelTiming> timings;

  void for_each_table(auto visit) {
    visit(layer_weights), visit(crc_table), visit(feds), visit(modules), visit(boards), visit(cells), visit(channels),
        visit(timings);
  }
};

}  // namespace trigfarm::hgcal
