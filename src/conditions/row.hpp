#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "common/bytes.hpp"

namespace trigfarm {

/// One row of a conditions table, with its cells in the order that the reader asked for. Each getter throws an Error
/// that names the place, the column and the cause.
class Row {
 public:
  static constexpr float largest = std::numeric_limits<float>::max();

  /// What the rows of one table share.
  struct Origin {
    std::string name;
    std::vector<std::string> columns;
    bool comma_is_decimal = false;  ///< As in a table whose cells are separated by semicolons.
    bool is_payload = false;        ///< From CMS's database, not from a file that a user wrote.
  };

  Row(const Origin& origin, std::size_t line, std::span<const std::string> cells)
      : origin_{&origin}, line_{line}, cells_{cells} {}

  [[nodiscard]] bool is_payload() const { return origin_->is_payload; }
  [[nodiscard]] std::string_view text(std::size_t column) const;
  /// Decimal, or hexadecimal after 0x.
  [[nodiscard]] i64 integer(std::size_t column, i64 low, i64 high) const;
  [[nodiscard]] u32 id(std::size_t column) const;
  [[nodiscard]] float real(std::size_t column, float low = -largest, float high = largest) const;
  /// As real(), but NaN and the infinities pass.
  [[nodiscard]] float any_real(std::size_t column) const;
  /// A cell of decimal integers separated by spaces.
  void integers(std::size_t column, u16 high, std::vector<u16>& out) const;

  /// "file:line".
  [[nodiscard]] std::string place() const;
  [[noreturn]] void refuse(std::string_view reason) const;
  [[noreturn]] void refuse(std::size_t column, std::string_view reason) const;

 private:
  const Origin* origin_;
  std::size_t line_;
  std::span<const std::string> cells_;
};

using RowVisitor = std::function<void(const Row&)>;

}  // namespace trigfarm
