#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/bytes.hpp"

namespace trigfarm {

inline constexpr int result_format_version = 1;
inline constexpr std::size_t column_alignment = 8;

/// The NumPy type string of T.
template <typename T>
  requires std::is_arithmetic_v<T>
std::string dtype_of() {
  const char whole_kind = std::is_signed_v<T> ? 'i' : 'u';
  return {sizeof(T) == 1 ? '|' : '<', std::is_floating_point_v<T> ? 'f' : whole_kind,
          static_cast<char>('0' + sizeof(T))};
}

/// A plain array in a batch's body. Its name is GROUP.FIELD, and the columns of a group have the same rows.
struct ColumnInfo {
  std::string name;
  std::string dtype;
  u64 offset = 0;
  u64 count = 0;

  [[nodiscard]] std::string_view group() const { return std::string_view{name}.substr(0, name.find('.')); }
  [[nodiscard]] std::size_t width() const { return dtype.back() - '0'; }
};

struct BatchHeader {
  std::string id;
  std::string node;
  u32 slice = 0;
  std::string backend;
  std::string conditions;
  std::vector<std::string> fault_names;
  std::vector<ColumnInfo> columns;
  std::optional<u32> run_ended;
};

std::string to_json(const BatchHeader& header);
/// Throws an Error for a malformed header or another format version.
BatchHeader parse_batch_header(std::string_view json);

/// The results of some events of one lumi section, as sent and as stored.
struct ResultBatch {
  BatchHeader header;
  Bytes body;                         ///< Aligned to column_alignment.
  std::shared_ptr<const void> owner;  ///< Keeps the body alive.
};

}  // namespace trigfarm
