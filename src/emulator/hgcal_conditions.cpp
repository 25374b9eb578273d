#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "emulator/scene.hpp"
#include "reco/hgcal/constants.hpp"

namespace trigfarm::emulator {
namespace {

using namespace hgcal;

constexpr u32 first_hgcal_fed = 3000;
constexpr u32 modules_per_fed = 48;
constexpr u32 calibration_channel = 18;

struct BoardType {
  const char* name;
  u32 erx_count;
  u32 cells_in_a_row;
  [[nodiscard]] bool is_tile() const { return name[0] == 'T'; }
};
constexpr auto board_types = std::to_array<BoardType>({{"ML-F", 6, 16}, {"MH-F", 12, 24}, {"TL-L44S1", 3, 8}});

void write_cells(const fs::path& folder) {
  std::string silicon = "Typecode ROC HalfROC Seq iu iv t\n";
  std::string tiles = "Typecode ROC HalfROC Seq iring iphi t\n";
  std::string offsets = "Typecode ROC HalfROC Seq Offset\n";
  for (const BoardType& board : board_types) {
    u32 cell = 0;
    for (u32 index = 0; index < board.erx_count * channels_per_erx; ++index) {
      const u32 erx = index / channels_per_erx;
      const u32 channel = index % channels_per_erx;
      const std::string place = fmt::format("{} {} {} {}", board.name, erx / 2, erx % 2, channel);
      const bool unconnected =
          board.erx_count < 12 && (channel == 8 || channel == 17 || channel == 19 || channel == 28);
      int type = unconnected ? -1 : 1;
      if (channel == calibration_channel) type = board.is_tile() ? -1 : 0;
      if (type == 0)
        offsets += place + (board.erx_count < 12 ? " 2\n" : " 1\n");  // The next cell, whose position it shares.
      (board.is_tile() ? tiles : silicon) +=
          fmt::format("{} {} {} {}\n", place, (cell / board.cells_in_a_row) + (board.is_tile() ? 1 : 0),
                      cell % board.cells_in_a_row, type);
      if (type == 1) ++cell;
    }
  }
  write_file(folder / "WaferCellMapTraces.txt", bytes_of(silicon));
  write_file(folder / "channels_sipmontile.hgcal.txt", bytes_of(tiles));
  write_file(folder / "calibration_to_surrounding_offsetMap.txt", bytes_of(offsets));
}

/// The type code and position of each module of one plane.
std::vector<std::string> plane_modules(int plane) {
  const int outer = plane <= 33 ? 88 : 64;  // Of u² + v² - uv.
  std::vector<std::string> modules;
  for (int u = -13; u <= 13; ++u) {
    for (int v = -13; v <= 13; ++v) {
      const int radius_squared = (u * u) + (v * v) - (u * v);
      if (radius_squared < 3 || radius_squared > outer) continue;
      const char* low_density = radius_squared < 48 ? "ML-F2W" : "ML-F3W";
      modules.push_back(fmt::format("{} {} {} {}", radius_squared <= 16 ? "MH-F1W" : low_density, plane, u, v));
    }
  }
  for (int sector = 0; sector < 36 && plane > 33; ++sector)
    modules.push_back(fmt::format("TL-L44S1 {} 0 {}", plane, sector));
  return modules;
}

void write_modules(const fs::path& folder, double scale) {
  std::vector<std::string> modules;
  for (const int side : {-1, 1}) {
    for (int plane = 1; plane <= 47; ++plane) {
      for (const std::string& module : plane_modules(plane)) modules.push_back(fmt::format("{} {}", module, side));
    }
  }
  // A smaller detector is a sample from all planes.
  const auto count = static_cast<std::size_t>(std::ceil(scale * static_cast<double>(modules.size())));
  std::string text = "typecode plane u v zside fedid captureblockidx econdidx\n";
  for (std::size_t index = 0; index < count; ++index) {
    text += fmt::format("{} {} {} {}\n", modules[index * modules.size() / count],
                        first_hgcal_fed + (index / modules_per_fed), index % modules_per_fed / slots_per_block,
                        index % slots_per_block);
  }
  write_file(folder / "modulelocator.txt", bytes_of(text));
}

std::string calibration_entry(u32 channels, Random& random) {
  const auto between = [&](double low, double high) { return fmt::format("{:.4g}", random.uniform(low, high)); };
  const auto list = [](u32 count, auto make) {
    std::vector<std::string> values(count);
    for (u32 index = 0; index < count; ++index) values[index] = make(index);
    return fmt::format("[{}]", fmt::join(values, ","));
  };
  std::string text;
  const auto add = [&](const char* name, auto make) {
    text += fmt::format("{}\n  \"{}\": {}", text.empty() ? "" : ",", name, list(channels, make));
  };
  const auto add_range = [&](const char* name, double low, double high) {
    add(name, [&](u32) { return between(low, high); });
  };
  add_range("ADC_ped", 80, 160);
  add_range("Noise", 0.8, 2.5);
  std::string common_mode;  // One for each eRx.
  add("CM_ped",
      [&](u32 index) { return index % channels_per_erx == 0 ? common_mode = between(90, 110) : common_mode; });
  add_range("CM_slope", -0.1, 0.6);
  add_range("BXm1_slope", 0, 0.15);
  add_range("MIPS_scale", 0.06, 0.1);
  add("Valid", [&](u32) { return random.chance(0.03) ? "0" : "1"; });
  add_range("TOT_lin", 170, 190);
  add_range("TOTtoADC", 8, 14);
  add_range("TOT_ped", -60, 0);
  add_range("TOT_P0", 500, 700);
  add_range("TOT_P1", 2, 4);
  add_range("TOT_P2", 0.02, 0.04);
  add("TOA_TW", [&](u32) { return fmt::format("[{},{},1]", between(10, 30), between(-3, -1)); });
  return text;
}

}  // namespace

void generate_hgcal_conditions(const fs::path& folder, double scale, Random& random) {
  write_cells(folder);
  write_modules(folder, scale);
  std::vector<std::string> entries;
  entries.reserve(board_types.size());
  for (const BoardType& board : board_types) {
    entries.push_back(
        fmt::format("\"{}*\": {{{}\n}}", board.name, calibration_entry(board.erx_count * channels_per_erx, random)));
  }
  write_file(folder / "level0_calib_params.json", bytes_of(fmt::format("{{\n{}\n}}\n", fmt::join(entries, ",\n"))));
}

}  // namespace trigfarm::emulator
