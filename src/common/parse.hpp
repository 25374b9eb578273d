#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace trigfarm {

/// Nothing, unless all of `text` is one number that fits.
template <typename Number, typename... Base>
std::optional<Number> parse_whole(std::string_view text, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional{value} : std::nullopt;
}

}  // namespace trigfarm
