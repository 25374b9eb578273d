#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace trigfarm {

/// Takes constants as tables of text, for showing, comparing and exporting.
class Listing {
 public:
  using Cells = std::vector<std::string>;

  virtual ~Listing() = default;
  /// The first `key_columns` tell the rows apart.
  virtual void begin_table(const std::string& name, const Cells& columns, std::size_t key_columns) = 0;
  virtual void add_row(const Cells& cells) = 0;

  template <typename... Values>
  void add(const Values&... values) {
    add_row({fmt::to_string(values)...});
  }
};

}  // namespace trigfarm
