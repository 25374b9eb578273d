#pragma once

#include <array>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "common/bytes.hpp"

namespace trigfarm {

/// The base of a result column. The columns of a group have the same rows. A derived type adds `name`.
template <typename T, unsigned Group, bool Optional = false>
struct Column {
  using Value = T;
  static constexpr unsigned group = Group;
  static constexpr bool optional = Optional;  ///< Published only on request, even if its table is.
  T value;
};

/// A group of columns, and the table that it belongs to.
struct RowGroup {
  std::string_view name;
  std::string_view table;
  bool by_default = true;
};

template <std::size_t Groups>
struct RowCounts {
  std::array<u32, Groups> rows;

  TRIGFARM_HD friend RowCounts operator+(RowCounts left, const RowCounts& right) {
    for (std::size_t group = 0; group < Groups; ++group) left.rows[group] += right.rows[group];
    return left;
  }
  TRIGFARM_HD friend RowCounts operator-(RowCounts left, const RowCounts& right) {
    for (std::size_t group = 0; group < Groups; ++group) left.rows[group] -= right.rows[group];
    return left;
  }
  TRIGFARM_HD friend bool operator==(const RowCounts& left, const RowCounts& right) {
    bool equal = true;
    for (std::size_t group = 0; group < Groups; ++group) equal = equal && left.rows[group] == right.rows[group];
    return equal;
  }
};

template <typename Wanted, typename First, typename... Rest>
TRIGFARM_HD constexpr std::size_t position_in(const std::tuple<First, Rest...>* /*list*/) {
  if constexpr (std::is_same_v<Wanted, First>) {
    return 0;
  } else {
    return 1 + position_in<Wanted>(static_cast<const std::tuple<Rest...>*>(nullptr));
  }
}

template <typename Schema>
using CountsOf = RowCounts<Schema::groups.size()>;

/// Where each column's row 0 goes; null for a column that nobody asked for.
template <typename Schema>
using ColumnPointers = std::array<u8*, std::tuple_size_v<typename Schema::Columns>>;

template <typename Schema, typename Cell>
inline constexpr bool is_extra = Cell::optional || !Schema::groups[Cell::group].by_default;

/// A GPU counts, and then fills exactly the room counted. A CPU does both at once, and starts again with more room
/// if it ran out.
enum class Pass : u8 { count, fill, both };

/// Takes the rows of one work item. It never writes beyond `end`, but goes on counting. Without `Extras`, only what is
/// published by default can be, and the compiler leaves out the work for the rest.
template <typename Schema, Pass Which, bool Extras = true>
class RowWriter {
 public:
  static constexpr bool on_cpu = Which == Pass::both;
  static constexpr bool writes = Which != Pass::count;
  /// False when an earlier pass has checked the same data and reported its faults.
  static constexpr bool checks = Which != Pass::fill;

  TRIGFARM_HD RowWriter(const ColumnPointers<Schema>& columns, CountsOf<Schema> begin, CountsOf<Schema> end)
      : columns_{columns}, next_{begin}, end_{end} {}

  /// Adds one row to the group of the given columns.
  template <typename... Cells>
  TRIGFARM_HD void append(Cells... cells) {
    append_if(true, cells...);
  }

  /// For a condition that holds at random: it costs no branch, and the next row overwrites one that is not kept.
  template <typename First, typename... Rest>
    requires((First::group == Rest::group) && ...)
  TRIGFARM_HD void append_if(bool is_kept, First first, Rest... rest) {
    const u32 row = next_.rows[First::group];
    next_.rows[First::group] += static_cast<u32>(is_kept);
    if (writes && row < end_.rows[First::group]) (put(row, first), ..., put(row, rest));
  }

  /// Whether the column is published. Work for one that is not may be skipped, if a whole group goes with it.
  template <typename Wanted>
  [[nodiscard]] TRIGFARM_HD bool wants() const {
    return (Extras || !is_extra<Schema, Wanted>) && pointer<Wanted>() != nullptr;
  }

  [[nodiscard]] TRIGFARM_HD const CountsOf<Schema>& position() const { return next_; }
  /// Takes back the rows that a group has gained since it had `rows`.
  TRIGFARM_HD void rewind(unsigned group, u32 rows) { next_.rows[group] = rows; }
  TRIGFARM_HD void rewind(const CountsOf<Schema>& position) { next_ = position; }

 private:
  template <typename Wanted>
  [[nodiscard]] TRIGFARM_HD u8* pointer() const {
    return columns_[position_in<Wanted>(static_cast<const Schema::Columns*>(nullptr))];
  }

  template <typename Cell>
  TRIGFARM_HD void put(u32 row, Cell cell) {
    if (!Cell::optional || wants<Cell>()) reinterpret_cast<Cell::Value*>(pointer<Cell>())[row] = cell.value;
  }

  ColumnPointers<Schema> columns_;
  CountsOf<Schema> next_;
  CountsOf<Schema> end_;  ///< Equal to the start for a group that is not published.
};

}  // namespace trigfarm
