#pragma once

#include <any>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/checksum.hpp"
#include "common/event_key.hpp"

namespace trigfarm {

/// A flat array of constants. Intervals in which it does not change share it, on the host and on each GPU.
struct ConstantTable {
  std::shared_ptr<const void> owner;
  Bytes bytes;
  std::string digest;
  /// By device number. Filled by the upload, before any other thread sees the table.
  mutable std::vector<std::shared_ptr<const void>> device_copies;
};

/// Rows must have no padding, for their bytes are digested.
template <typename T>
struct TableOf {
  explicit TableOf(std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    rows = *owner;
    table = std::make_shared<const ConstantTable>(ConstantTable{owner, bytes_of(rows), sha256(bytes_of(rows))});
  }

  std::span<const T> rows;
  std::shared_ptr<const ConstantTable> table;
};

class Listing;

/// One detector's constants and parameters for one interval. Immutable once loaded.
struct Calibration {
  std::any constants;  ///< The detector's Constants, whose spans point into `tables`.
  std::vector<std::shared_ptr<const ConstantTable>> tables;
  /// The FEDs that the detector reads, ascending. A FED's position here is its unit.
  std::vector<u32> feds;
  bool takes_other_feds = false;  ///< It also reads, as unit 0, each FED of its kind that no detector claims.
  /// Computes what changes with each lumi section, if anything does.
  std::function<std::vector<float>(Section)> section_constants;
  std::function<void(Listing&)> list;
  std::vector<std::string> module_names;  ///< If the detector's files name its modules.
  std::size_t host_bytes = 0;             ///< What it holds beside `tables`.
  std::string digest;  ///< A loader puts here whatever affects results and is neither a table nor a parameter.

  template <typename T>
  std::span<const T> adopt(const TableOf<T>& table) {
    tables.push_back(table.table);
    return table.rows;
  }
};

}  // namespace trigfarm
