#include "reco/hgcal/mapping.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"
#include "conditions/table_file.hpp"

namespace trigfarm::hgcal {
namespace {

constexpr i64 any_number = 1 << 30;

i64 signed_cell(const Row& row, std::size_t column) { return row.integer(column, -any_number, any_number); }

/// From the columns ROC, HalfROC and Seq, which follow Typecode.
u32 channel_index(const Row& row) {
  const i64 erx = (2 * signed_cell(row, 1)) + signed_cell(row, 2);
  if (erx < 0 || erx >= erx_per_module) row.refuse(fmt::format("eRx {} (2 ROC + HalfROC) is outside 0 to 11", erx));
  return static_cast<u32>((erx * channels_per_erx) + row.integer(3, 0, channels_per_erx - 1));
}

void read_cells(const fs::path& path, bool tiles, BoardMaps& boards) {
  const std::vector<std::string> columns{
      "Typecode", "ROC", "HalfROC", "Seq", tiles ? "iring" : "iu", tiles ? "iphi" : "iv", "t"};
  const auto add_cell = [&](const Row& row) {
    BoardMap& board = boards[std::string{row.text(0)}];
    const u32 index = channel_index(row);
    board.cells.resize(std::max<std::size_t>(board.cells.size(), round_up(index + 1, channels_per_erx)));
    board.listed.resize(board.cells.size());
    board.listed[index] = true;
    board.problems.erase(index);
    board.cells[index] = {};

    const i64 first = signed_cell(row, 4);
    const i64 second = signed_cell(row, 5) + (tiles ? 1 : 0);
    const i64 type = signed_cell(row, 6);
    if (type != 0 && type != 1) return;
    if (first < 0 || second < 0 || first > (tiles ? 255 : 31) || second > (tiles ? 511 : 31)) {
      board.problems[index] =
          fmt::format("{}: {} or {} does not fit in a detector id", row.place(), columns[4], columns[5]);
    }
    board.cells[index] = {.id_part = static_cast<u32>(tiles ? (first * 512) + second : (second * 32) + first),
                          .kind = type == 1 ? CellKind::normal : CellKind::calibration};
  };
  read_table(path, columns, add_cell, TableSyntax::words);
  for (auto& [name, board] : boards) {
    for (const Cell& cell : board.cells) board.highest_phi = std::max(board.highest_phi, bits<8, 0>(cell.id_part));
  }
}

}  // namespace

ModuleMap read_module_map(const fs::path& path) {
  ModuleMap modules;
  const auto add_module = [&](const Row& row) {
    const ModulePlace place{row.id(0), static_cast<u16>(row.integer(1, 0, 0xFFFF)),
                            static_cast<u16>(row.integer(2, 0, slots_per_block - 1))};
    modules[place] = {.type_code = std::string{row.text(3)},
                      .plane = signed_cell(row, 4),
                      .u = signed_cell(row, 5),
                      .v = signed_cell(row, 6),
                      .minus_side = signed_cell(row, 7) <= 0,
                      .origin = row.place()};
  };
  read_table(path, {"fedid", "captureblockidx", "econdidx", "typecode", "plane", "u", "v", "zside"}, add_module,
             TableSyntax::words);

  ModulePlace last;
  u32 blocks = 0;
  for (const auto& [place, module] : modules) {
    if (place.fed != last.fed) blocks = 0;
    if (blocks == 0 || place.block != last.block) ++blocks;
    if (blocks > blocks_per_fed)
      fail("{}: FED {} has more than {} capture blocks", module.origin, place.fed, blocks_per_fed);
    last = place;
  }
  return modules;
}

void read_silicon_cells(const fs::path& path, BoardMaps& boards) { read_cells(path, false, boards); }

void read_tile_cells(const fs::path& path, BoardMaps& boards) { read_cells(path, true, boards); }

void read_calibration_offsets(const fs::path& path, BoardMaps& boards) {
  struct Offset {
    i64 step = 0;
    std::string origin;
  };
  std::map<std::pair<std::string, u32>, Offset> offsets;
  const auto add_offset = [&](const Row& row) {
    const auto board = boards.find(std::string{row.text(0)});
    const u32 index = channel_index(row);
    if (board == boards.end() || index >= board->second.listed.size() || !board->second.listed[index]) {
      row.refuse("the cell maps have no such channel");
    }
    offsets[{board->first, index}] = {signed_cell(row, 4), row.place()};
  };
  read_table(path, {"Typecode", "ROC", "HalfROC", "Seq", "Offset"}, add_offset, TableSyntax::words);

  for (const auto& [channel, offset] : offsets) {
    BoardMap& board = boards.at(channel.first);
    if (offset.step == 0 || board.cells[channel.second].kind != CellKind::calibration) continue;
    const i64 target = channel.second + offset.step;
    if (target < 0 || target >= std::ssize(board.cells) || board.cells[target].kind != CellKind::normal) {
      fail("{}: the offset does not lead to a cell with t = 1", offset.origin);
    }
    ErxCells& erx = board.erx[target / channels_per_erx];
    if (bit(erx.surrounding, target % channels_per_erx))
      fail("{}: another offset leads to the same cell", offset.origin);
    const bool crosses = target / channels_per_erx != channel.second / channels_per_erx;
    erx.surrounding |= u64{1} << (target % channels_per_erx);
    erx.surrounded |= crosses ? ErxCells::in_another_erx : u64{1} << (channel.second % channels_per_erx);
    board.merges_across_erx |= crosses;
    board.cells[target].calibration_cell = static_cast<u16>(channel.second);
  }
}

u32 base_id(const ModuleRow& module, const BoardMap& board, u32 layer_offset) {
  if (!board.problems.empty()) fail("{}", board.problems.begin()->second);
  const auto field = [&](std::string_view name, i64 value, i64 low, i64 high) {
    if (value < low || value > high) {
      fail("{}: the {} is {}, but a detector id needs {} to {}", module.origin, name, value, low, high);
    }
    return static_cast<u32>(value);
  };
  const bool is_hadronic = module.is_tile() || module.plane > layer_offset;
  const u32 layer = field("layer field", module.plane - (is_hadronic ? layer_offset : 0), 1, 31);
  const u32 side = module.minus_side ? 1U << 25 : 0;
  const std::string code = module.type_code + "     ";
  if (module.is_tile()) {
    field("highest phi", (8 * module.v) + board.highest_phi, 0, 511);
    return (10U << 28) | side | (code[1] == 'H' ? 1U << 23 : 0) | (layer << 17) |
           field("first phi", 8 * module.v, 0, 511);
  }
  constexpr auto sensors = std::to_array<std::string_view>({"H1", "L2", "L3", "H2"});
  const auto sensor = static_cast<u32>(std::ranges::find(sensors, std::string{code[1], code[4]}) - sensors.begin());
  if (sensor == sensors.size())
    fail("{}: type code {} has no known sensor type", module.origin, quote(module.type_code));
  const auto coordinate = [&](std::string_view name, i64 value) {
    return (value < 0 ? 16 : 0) | field(name, std::abs(value), 0, 15);
  };
  return ((is_hadronic ? 9U : 8U) << 28) | (sensor << 26) | side | (layer << 20) |
         (coordinate("size of v", module.v) << 15) | (coordinate("size of u", module.u) << 10);
}

}  // namespace trigfarm::hgcal
