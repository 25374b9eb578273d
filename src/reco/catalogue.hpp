#pragma once

#include <any>

#include "readout/fed.hpp"
#include "reco/loader.hpp"
#include "reco/rows.hpp"

namespace trigfarm {

struct ColumnSpec {
  std::string name;
  std::string dtype;
  std::size_t width = 0;
  unsigned group = 0;
  bool optional = false;
  bool is_extra = false;  ///< Optional, or of a table that is not published by default.
};

/// A detector, as code that does not know its type sees it.
struct DetectorInfo {
  std::string name;
  FragmentKind kind = FragmentKind::legacy;
  u16 first_fault_code = 0;
  std::vector<RowGroup> groups;
  std::vector<ColumnSpec> columns;
  std::vector<Table> tables;
  std::size_t located_bytes = 0;
  Loader (*configure)(Settings&) = nullptr;
  /// A fragment in words, without any conditions. Empty if it does not look like one of this detector.
  std::string (*describe)(Bytes fragment) = nullptr;
  u32 (*count_items)(const std::any& constants, u32 unit, Bytes fragment) = nullptr;
};

const std::vector<DetectorInfo>& detectors();
/// The generic faults first, so a DaqFault is an index.
const std::vector<std::string>& fault_names();
/// The generic tables and every detector's. Throws an Error that lists them if there is none of this name.
const Table& find_table(std::string_view name);

/// Which columns are computed and published.
class Publication {
 public:
  /// Nothing but `events` and `faults`.
  Publication();

  /// Adds a detector's default tables.
  void add_defaults(std::size_t detector, bool all_columns);
  /// Adds a table (or `raw`), or one column. Returns the detector that it belongs to, if any. Throws for an unknown
  /// name.
  std::optional<std::size_t> add(std::string_view name, bool all_columns);

  [[nodiscard]] bool has_column(std::size_t detector, std::size_t column) const {
    return bit(masks_[detector], column);
  }
  [[nodiscard]] bool has_group(std::size_t detector, std::size_t group) const;
  [[nodiscard]] bool has_table(std::size_t detector, std::string_view table) const;
  /// Whether it has a column of this detector that is not published by default.
  [[nodiscard]] bool has_extras(std::size_t detector) const;
  [[nodiscard]] bool has_raw() const { return raw_; }

 private:
  bool add_table(std::size_t detector, std::string_view table, bool all_columns);

  std::vector<u64> masks_;
  bool raw_ = false;
};

}  // namespace trigfarm
