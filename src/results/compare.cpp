#include "results/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace trigfarm {
namespace {

bool floats_agree(float one, float other) {
  return one == other || (std::isnan(one) && std::isnan(other)) ||
         std::abs(one - other) <= std::max(1e-4F, 1e-5F * std::min(std::abs(one), std::abs(other)));
}

}  // namespace

std::optional<std::string> first_difference(const BatchReader& one, std::size_t row, const BatchReader& other,
                                            std::size_t other_row) {
  if (one.faults(row) != other.faults(other_row)) return "the faults differ";
  if (one.header().columns.size() != other.header().columns.size()) return "the columns differ";
  for (const ColumnInfo& column : one.header().columns) {
    if (column.group() == "events" || column.group() == "faults" || column.group() == "raw") continue;
    const ColumnInfo* counterpart = other.find(column.name);
    if (counterpart == nullptr || counterpart->dtype != column.dtype) return fmt::format("{} is missing", column.name);
    const Bytes own = one.bytes(column, row);
    const Bytes others = other.bytes(*counterpart, other_row);
    if (own.size() != others.size()) {
      return fmt::format("{} has {} and {} rows", column.name, own.size() / column.width(),
                         others.size() / column.width());
    }
    if (text_of(own) == text_of(others)) continue;
    if (column.dtype != dtype_of<float>() ||
        !std::ranges::equal(one.column<float>(column.name, row), other.column<float>(column.name, other_row),
                            floats_agree)) {
      return fmt::format("{} differs", column.name);
    }
  }
  return std::nullopt;
}

}  // namespace trigfarm
