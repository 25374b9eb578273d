#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"
#include "conditions/listing.hpp"
#include "reco/hgcal/detector.hpp"
#include "reco/hgcal/mapping.hpp"
#include "reco/hgcal/options.hpp"
#include "reco/loader.hpp"

namespace trigfarm::hgcal {
namespace {

/// What `read` makes of a file, or an empty one of the same type if none is named.
template <typename Read>
auto read_optional(const Snapshot& snapshot, const Input& input, Read read) {
  using Content = decltype(read(fs::path{}));
  if (input.file.empty()) return std::make_shared<const Content>();
  return snapshot.remember(input.role, {input}, [&] {
    return std::make_shared<const Content>(read(snapshot.versions(input).front().file));
  });
}

BoardMaps read_boards(const Snapshot& snapshot, const Options& options) {
  BoardMaps boards;
  const auto add = [&](const Input& input, auto read) {
    if (!input.file.empty()) read(snapshot.versions(input).front().file, boards);
  };
  add(options.si_cells, read_silicon_cells);
  add(options.sipm_cells, read_tile_cells);
  add(options.calib_offsets, read_calibration_offsets);
  return boards;
}

/// Joins the maps and constants into flat tables. Modules that share a board or an entry share their rows.
class TableBuilder {
 public:
  TableBuilder(const Snapshot& snapshot, const Options& options, const Constants& constants)
      : options_{&options},
        constants_{&constants},
        board_maps_{read_boards(snapshot, options)},
        calibration_{read_optional(snapshot, options.calibration, read_calibration)},
        econd_configs_{read_optional(snapshot, options.econd_config, read_econd_config)},
        fed_configs_{read_optional(snapshot, options.fed_config, read_fed_config)} {}

  void add(ModulePlace place, const ModuleRow& row, Calibration& calibration) {
    const u64 id = u64{place.fed} + options_->fed_offset;
    if (id >> 32 != 0) fail("{}: FED {} with the fed_offset exceeds 32 bits", row.origin, place.fed);
    if (!options_->feds.empty() && !options_->feds.contains(static_cast<u32>(id))) return;
    if (calibration.feds.empty() || calibration.feds.back() != id) {
      const FedConfig config = find_fed_config(*fed_configs_, place.fed);
      calibration.feds.push_back(static_cast<u32>(id));
      feds_.push_back(
          {static_cast<u32>(modules_.size()), config.block_marker, static_cast<u8>(config.passes_mismatches)});
    }
    Fed& fed = feds_.back();
    if (fed.modules == 0 || modules_.back().block != place.block) ++fed.blocks;
    fed.block_slots[fed.blocks - 1] |= 1U << place.econd;
    ++fed.modules;
    modules_.push_back(make_module(place, row));
    type_codes_.push_back(row.type_code);
  }

  /// Returns each module's type code.
  std::vector<std::string> finish(Calibration& calibration, Constants& constants) {
    constants.crc_table = calibration.adopt(TableOf{std::vector{make_crc_table()}});
    constants.feds = calibration.adopt(TableOf{std::move(feds_)});
    constants.modules = calibration.adopt(TableOf{std::move(modules_)});
    constants.boards = calibration.adopt(TableOf{std::move(boards_)});
    constants.cells = calibration.adopt(TableOf{std::move(cells_)});
    constants.channels = calibration.adopt(TableOf{std::move(channels_)});
    constants.timings = calibration.adopt(TableOf{std::move(timings_)});
    return std::move(type_codes_);
  }

 private:
  Module make_module(ModulePlace place, const ModuleRow& row) {
    const EcondConfig* found = econd_configs_->find(row.type_code);
    const EcondConfig config = found != nullptr ? *found : EcondConfig{};
    Module module{.board = Module::none,
                  .first_channel = Module::none,
                  .first_timing = Module::none,
                  .block = place.block,
                  .econd = place.econd,
                  .marker = config.marker,
                  .characterised_erx = config.characterised_erx};
    const auto board = board_maps_.find(row.board_name());
    if (board == board_maps_.end()) return module;
    module.board = add_board(board->second);
    module.enabled_erx = config.enabled_erx & ((1U << board->second.erx_count()) - 1);
    if (std::ranges::any_of(options_->digis_only,
                            [&](const std::string& pattern) { return matches(pattern, row.type_code); })) {
      return module;
    }
    if (row.plane >= std::ssize(constants_->layer_weights))
      fail("{}: plane {} has no layer weight", row.origin, row.plane);
    module.base_id = base_id(row, board->second, constants_->parameters.layer_offset);
    module.response = response_of({module.base_id}, constants_->parameters, constants_->layer_weights);
    std::tie(module.first_channel, module.first_timing) = add_constants(row, board->second.cells.size());
    return module;
  }

  u32 add_board(const BoardMap& board) {
    const auto [known, added] = board_numbers_.emplace(&board, boards_.size());
    if (added) {
      boards_.push_back({static_cast<u32>(cells_.size()), static_cast<u16>(board.erx_count()),
                         static_cast<u16>(board.merges_across_erx), board.erx});
      for (std::size_t index = 0; index < board.cells.size(); ++index) {
        if (board.cells[index].kind == CellKind::normal)
          boards_.back().erx.at(index / channels_per_erx).normal |= u64{1} << (index % channels_per_erx);
      }
      cells_.insert(cells_.end(), board.cells.begin(), board.cells.end());
    }
    return known->second;
  }

  std::pair<u32, u32> add_constants(const ModuleRow& row, std::size_t size) {
    const CalibrationEntry* entry = calibration_->find(row.type_code);
    if (entry == nullptr) {
      fail("{}: module {} has no entry in the calibration file {}; to run it without, add it to [hgcal] digis_only",
           row.origin, quote(row.type_code), quote(options_->calibration.file));
    }
    if (!entry->problem.empty()) fail("{}", entry->problem);
    const auto [known, added] = first_rows_.try_emplace({entry, size});
    const auto append_rows = [&](auto& table, const auto& rows) {
      const std::size_t first = table.size();
      table.resize(first + size);
      std::copy_n(rows.begin(), std::min(size, rows.size()), table.data() + first);
      return static_cast<u32>(first);
    };
    if (added) {
      known->second = {append_rows(channels_, entry->channels),
                       entry->timings.empty() ? Module::none : append_rows(timings_, entry->timings)};
    }
    return known->second;
  }

  const Options* options_;
  const Constants* constants_;
  BoardMaps board_maps_;
  std::shared_ptr<const ByPattern<CalibrationEntry>> calibration_;
  std::shared_ptr<const ByPattern<EcondConfig>> econd_configs_;
  std::shared_ptr<const FedConfigs> fed_configs_;
  std::map<const BoardMap*, u32> board_numbers_;
  std::map<std::pair<const CalibrationEntry*, std::size_t>, std::pair<u32, u32>> first_rows_;

  std::vector<Fed> feds_;
  std::vector<Module> modules_;
  std::vector<std::string> type_codes_;
  std::vector<Board> boards_;
  std::vector<Cell> cells_;
  std::vector<ChannelConstants> channels_;
  std::vector<ChannelTiming> timings_;
};

void list_constants(const Constants& constants, const std::vector<u32>& fed_ids,
                    const std::vector<std::string>& type_codes, Listing& out) {
  std::map<std::string, const Module*> calibrated;
  out.begin_table("modules", {"fed", "block", "econd", "typecode", "det_id", "layer", "gev_per_mip", "channels"}, 3);
  for (std::size_t unit = 0; unit < constants.feds.size(); ++unit) {
    const Fed& fed = constants.feds[unit];
    for (u32 index = fed.first_module; index < fed.first_module + fed.modules; ++index) {
      const Module& module = constants.modules[index];
      out.add(fed_ids[unit], module.block, module.econd, type_codes[index], module.base_id, module.response.layer,
              module.response.scale,
              module.board == Module::none ? 0 : constants.boards[module.board].erx_count * channels_per_erx);
      if (module.first_channel != Module::none) calibrated[type_codes[index]] = &module;
    }
  }
  Listing::Cells cells{"typecode", "index"};
  for (const auto& [name, member] : calibration_arrays()) cells.emplace_back(name);
  cells.insert(cells.end(), {"TOA_TW", "coarse_bins", "fine_bins"});
  out.begin_table("calibration", cells, 2);
  const auto spaced = [](const auto& values) { return fmt::format("{}", fmt::join(values, " ")); };
  for (const auto& [type_code, module] : calibrated) {
    for (u32 index = 0; index < constants.boards[module->board].erx_count * channels_per_erx; ++index) {
      const ChannelConstants& channel = constants.channels[module->first_channel + index];
      cells = {type_code, fmt::to_string(index)};
      for (const auto& [name, member] : calibration_arrays()) cells.push_back(fmt::to_string(channel.*member));
      const ChannelTiming* timing =
          module->first_timing == Module::none ? nullptr : &constants.timings[module->first_timing + index];
      cells.insert(cells.end(), {spaced(channel.time_walk), timing != nullptr ? spaced(timing->coarse) : "",
                                 timing != nullptr ? spaced(timing->fine) : ""});
      out.add_row(cells);
    }
  }
}

Calibration load(const Snapshot& snapshot, const Options& options) {
  const auto loss = read_optional(snapshot, options.energy_loss, read_energy_loss);
  Calibration calibration;
  Constants constants{.parameters = options.parameters_with(*loss),
                      .layer_weights = calibration.adopt(TableOf{options.layer_weights_with(*loss)})};
  calibration.digest =
      fmt::format("{} {}", fmt::join(constants.parameters.thickness_si, " "), constants.parameters.thickness_scint);
  if (constants.parameters.takes_uncalibrated) {
    calibration.feds.assign(options.feds.begin(), options.feds.end());
    calibration.takes_other_feds = options.feds.empty();
  } else {
    TableBuilder builder{snapshot, options, constants};
    const auto modules = read_optional(snapshot, options.modules, read_module_map);
    for (const auto& [place, row] : *modules) builder.add(place, row, calibration);
    calibration.module_names = builder.finish(calibration, constants);
  }
  calibration.constants = constants;
  calibration.list = [constants, type_codes = calibration.module_names, feds = calibration.feds](Listing& out) {
    list_constants(constants, feds, type_codes, out);
  };
  return calibration;
}

}  // namespace

Loader Detector::configure(Settings& settings) {
  const Options options{settings};
  return {options.inputs(), [options](const Snapshot& snapshot) { return load(snapshot, options); }};
}

}  // namespace trigfarm::hgcal
