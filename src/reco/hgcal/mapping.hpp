#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/file.hpp"
#include "reco/hgcal/constants.hpp"

// CMS's module and cell maps.
namespace trigfarm::hgcal {

struct ModulePlace {
  u32 fed = 0;
  u16 block = 0;
  u16 econd = 0;
  friend auto operator<=>(const ModulePlace&, const ModulePlace&) = default;
};

struct ModuleRow {
  std::string type_code;
  i64 plane = 0;
  i64 u = 0;
  i64 v = 0;
  bool minus_side = false;
  std::string origin;  ///< File and line.

  [[nodiscard]] bool is_tile() const { return type_code.starts_with('T'); }
  [[nodiscard]] std::string board_name() const { return type_code.substr(0, is_tile() ? 8 : 4); }
};

using ModuleMap = std::map<ModulePlace, ModuleRow>;
ModuleMap read_module_map(const fs::path& path);

struct BoardMap {
  std::vector<Cell> cells;  ///< channels_per_erx for each eRx.
  std::vector<bool> listed;
  std::array<ErxCells, erx_per_module> erx{};
  bool merges_across_erx = false;
  u32 highest_phi = 0;
  /// Why a cell has no detector id, if one has none. It matters only once a module uses the board.
  std::map<u32, std::string> problems;

  [[nodiscard]] u32 erx_count() const { return static_cast<u32>(cells.size() / channels_per_erx); }
};

using BoardMaps = std::map<std::string, BoardMap>;
void read_silicon_cells(const fs::path& path, BoardMaps& boards);
void read_tile_cells(const fs::path& path, BoardMaps& boards);
void read_calibration_offsets(const fs::path& path, BoardMaps& boards);

/// The part of a detector id that a module's cells share. Throws an Error if a field does not fit.
u32 base_id(const ModuleRow& module, const BoardMap& board, u32 layer_offset);

}  // namespace trigfarm::hgcal
