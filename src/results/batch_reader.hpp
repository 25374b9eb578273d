#pragma once

#include <map>

#include "common/event_key.hpp"
#include "results/batch.hpp"

namespace trigfarm {

struct FaultRow {
  i64 fed = 0;
  std::string_view name;
  friend auto operator<=>(const FaultRow&, const FaultRow&) = default;
};

/// Checks a batch's layout once, and then gives its columns, whole or by event, with no copy.
class BatchReader {
 public:
  /// Throws an Error if a column leaves the body or the counts disagree.
  explicit BatchReader(ResultBatch batch);

  [[nodiscard]] const ResultBatch& batch() const { return batch_; }
  [[nodiscard]] const BatchHeader& header() const { return batch_.header; }
  [[nodiscard]] std::size_t events() const { return runs_.size(); }
  [[nodiscard]] EventKey key(std::size_t row) const { return {runs_[row], numbers_[row]}; }
  [[nodiscard]] u32 lumi(std::size_t row) const { return lumis_[row]; }
  /// One event's faults, by FED and then by name.
  [[nodiscard]] std::vector<FaultRow> faults(std::size_t row) const;

  [[nodiscard]] const ColumnInfo* find(std::string_view name) const;
  /// The bytes of one event's rows of a column.
  [[nodiscard]] Bytes bytes(const ColumnInfo& column, std::size_t row) const;

  /// Throws an Error if the batch lacks the column, or has it in another type.
  template <typename T>
  [[nodiscard]] std::span<const T> column(std::string_view name) const {
    const ColumnInfo& info = require(name, dtype_of<T>());
    return {reinterpret_cast<const T*>(batch_.body.data() + info.offset), info.count};
  }

  /// One event's rows of a column.
  template <typename T>
  [[nodiscard]] std::span<const T> column(std::string_view name, std::size_t row) const {
    const Bytes rows = bytes(require(name, dtype_of<T>()), row);
    return {reinterpret_cast<const T*>(rows.data()), rows.size() / sizeof(T)};
  }

 private:
  [[nodiscard]] const ColumnInfo& require(std::string_view name, const std::string& dtype) const;
  void index_faults();
  void index_group(const ColumnInfo& column);

  ResultBatch batch_;
  std::span<const u32> runs_;
  std::span<const u32> lumis_;
  std::span<const u64> numbers_;
  std::map<std::string, std::vector<u64>, std::less<>> first_rows_;  ///< By group: each event's first row, and the end.
};

/// A copy of a batch that holds only the events in `rows`, which ascend.
ResultBatch select_events(const BatchReader& reader, const std::vector<std::size_t>& rows, bool with_raw = true);

}  // namespace trigfarm
