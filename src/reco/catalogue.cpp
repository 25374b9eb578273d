#include "reco/catalogue.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"
#include "readout/faults.hpp"
#include "reco/detectors.hpp"

namespace trigfarm {
namespace {

struct Catalogue {
  std::vector<DetectorInfo> detectors;
  std::vector<std::string> fault_names{daq_fault_names.begin(), daq_fault_names.end()};
  std::vector<Table> tables = generic_tables();

  Catalogue() {
    for_each_detector([this](auto detector, std::size_t) { add<decltype(detector)>(); });
  }

  template <typename Detector>
  void add() {
    using Schema = Detector::Schema;
    DetectorInfo info{.name = std::string{Detector::name},
                      .kind = Detector::kind,
                      .first_fault_code = static_cast<u16>(fault_names.size()),
                      .groups = {Schema::groups.begin(), Schema::groups.end()},
                      .tables = Detector::tables(),
                      .located_bytes = sizeof(typename Detector::Located),
                      .configure = Detector::configure,
                      .describe = Detector::describe};
    info.count_items = [](const std::any& constants, u32 unit, Bytes fragment) {
      return Detector::count_items(std::any_cast<const typename Detector::Constants&>(constants), unit, fragment);
    };
    const auto add_column = [&]<typename Cell>(Cell) {
      using Value = Cell::Value;
      info.columns.push_back(
          {Cell::name, dtype_of<Value>(), sizeof(Value), Cell::group, Cell::optional, is_extra<Schema, Cell>});
    };
    std::apply([&](auto... cells) { (add_column(cells), ...); }, typename Schema::Columns{});
    fault_names.insert(fault_names.end(), Detector::fault_names.begin(), Detector::fault_names.end());
    tables.insert(tables.end(), info.tables.begin(), info.tables.end());
    detectors.push_back(std::move(info));
  }
};

const Catalogue& catalogue() {
  static const Catalogue instance;
  return instance;
}

}  // namespace

const std::vector<DetectorInfo>& detectors() { return catalogue().detectors; }

const std::vector<std::string>& fault_names() { return catalogue().fault_names; }

const Table& find_table(std::string_view name) {
  std::vector<std::string> names;
  for (const Table& table : catalogue().tables) {
    if (table.name == name) return table;
    names.push_back(table.name);
  }
  fail("there is no table {}; the tables are {}", quote(name), joined(names));
}

Publication::Publication() : masks_(detectors().size()) {}

bool Publication::add_table(std::size_t detector, std::string_view table, bool all_columns) {
  const DetectorInfo& info = detectors()[detector];
  bool found = false;
  for (std::size_t index = 0; index < info.columns.size(); ++index) {
    const ColumnSpec& column = info.columns[index];
    if (info.groups[column.group].table != table) continue;
    found = true;
    if (all_columns || !column.optional) masks_[detector] |= u64{1} << index;
  }
  return found;
}

void Publication::add_defaults(std::size_t detector, bool all_columns) {
  for (const RowGroup& group : detectors()[detector].groups) {
    if (group.by_default) add_table(detector, group.table, all_columns);
  }
}

std::optional<std::size_t> Publication::add(std::string_view name, bool all_columns) {
  for (std::size_t detector = 0; detector < masks_.size(); ++detector) {
    if (add_table(detector, name, all_columns)) return detector;
    const DetectorInfo& info = detectors()[detector];
    if (const auto column = std::ranges::find(info.columns, name, &ColumnSpec::name); column != info.columns.end()) {
      add_table(detector, info.groups[column->group].table, all_columns);
      masks_[detector] |= u64{1} << (column - info.columns.begin());
      return detector;
    }
  }
  if (name == "raw") {
    raw_ = true;
  } else {
    find_table(name);
  }
  return std::nullopt;
}

bool Publication::has_extras(std::size_t detector) const {
  const DetectorInfo& info = detectors()[detector];
  for (std::size_t column = 0; column < info.columns.size(); ++column) {
    if (has_column(detector, column) && info.columns[column].is_extra) return true;
  }
  return false;
}

bool Publication::has_table(std::size_t detector, std::string_view table) const {
  const std::vector<RowGroup>& groups = detectors()[detector].groups;
  return has_group(detector, std::ranges::find(groups, table, &RowGroup::table) - groups.begin());
}

bool Publication::has_group(std::size_t detector, std::size_t group) const {
  const std::vector<ColumnSpec>& columns = detectors()[detector].columns;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].group == group && has_column(detector, index)) return true;
  }
  return false;
}

}  // namespace trigfarm
