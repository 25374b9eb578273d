#pragma once

#include <array>

#include "common/csv_writer.hpp"
#include "results/batch_reader.hpp"

namespace trigfarm {

/// A histogram for the status page.
struct Plot {
  static constexpr std::size_t bins = 50;

  std::string title;  ///< With its unit.
  double low = 0;
  double high = 1;
  std::array<double, bins> counts{};

  void fill(double value) {
    const double position = (value - low) / (high - low) * bins;
    if (position >= 0 && position < bins) counts[static_cast<std::size_t>(position)] += 1;
  }
};

/// A table as people read it, expanded from the narrow columns of a batch.
struct Table {
  std::string name;
  std::string header;  ///< The names of its CSV columns after `event`.
  /// Writes the rows of one event, each after `prefix`. Throws an Error if the batch's columns contradict each other.
  void (*write)(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out);
  std::vector<Plot> plots;
  /// Adds one event to copies of `plots`.
  void (*fill_plots)(const BatchReader& batch, std::size_t row, std::span<Plot> plots) = nullptr;
};

/// `events`, `timing` and `faults`, which every batch holds.
std::vector<Table> generic_tables();

/// One event's rows of a detector's column. None, if it is an optional one that was not published.
template <typename Cell>
std::span<const typename Cell::Value> cells(const BatchReader& batch, std::size_t row) {
  if (Cell::optional && batch.find(Cell::name) == nullptr) return {};
  return batch.column<typename Cell::Value>(Cell::name, row);
}

/// A cell of an optional column stays empty if the column was not published.
template <typename T>
void put_optional(CsvWriter& out, std::span<const T> values, std::size_t index) {
  if (values.empty()) {
    out.put("");
  } else {
    out.put(values[index]);
  }
}

}  // namespace trigfarm
