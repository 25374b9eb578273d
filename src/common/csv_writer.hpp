#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

namespace trigfarm {

/// Builds rows of numbers and of this project's own names, which never need quotes. Floats read back unchanged.
class CsvWriter {
 public:
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  void put(Number value, char after = ',') {
    char* const start = room(longest_number + 1);
    char* const end = std::to_chars(start, start + longest_number, value).ptr;
    *end = after;
    size_ += end + 1 - start;
  }

  void put(std::string_view text, char after = ',') {
    *std::ranges::copy(text, room(text.size() + 1)).out = after;
    size_ += text.size() + 1;
  }

  /// Turns the separator after the last cell into a line end.
  void end_row() { buffer_[size_ - 1] = '\n'; }

  template <typename... Cells>
  void row(const Cells&... cells) {
    (put(cells), ...);
    end_row();
  }

  [[nodiscard]] std::string_view text() const { return {buffer_.data(), size_}; }
  void clear() { size_ = 0; }

 private:
  static constexpr std::size_t longest_number = 32;

  char* room(std::size_t bytes) {
    if (buffer_.size() - size_ < bytes) buffer_.resize((2 * size_) + bytes);
    return buffer_.data() + size_;
  }

  std::string buffer_;
  std::size_t size_ = 0;
};

}  // namespace trigfarm
