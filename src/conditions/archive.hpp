#pragma once

#include <bit>
#include <set>
#include <string>
#include <vector>

#include "common/bytes.hpp"

namespace trigfarm {

/// Reads the portable Boost archive of a CondDB payload. It trusts no length; errors name the payload and the offset.
class Archive {
 public:
  Archive(Bytes bytes, std::string name);

  [[nodiscard]] u32 version() const { return version_; }
  template <typename Unsigned>
  Unsigned number() {
    return static_cast<Unsigned>(read_number(sizeof(Unsigned)));
  }
  float real() { return std::bit_cast<float>(number<u32>()); }
  void skip_bool();

  /// Call at each object of a class. Only the first of a type has a preamble. `type` must be a literal.
  void enter(std::string_view type);
  /// The start of a vector; for a vector of classes, enter() its type first.
  std::size_t count();

  template <typename Unsigned>
  std::vector<Unsigned> numbers() {
    std::vector<Unsigned> values(count());
    for (Unsigned& value : values) value = number<Unsigned>();
    return values;
  }

  void expect_end() const;
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  u8 byte();
  u64 read_number(std::size_t width);

  Bytes bytes_;
  std::size_t offset_ = 0;
  std::string name_;
  u32 version_ = 0;
  std::set<std::string_view> entered_;
};

}  // namespace trigfarm
