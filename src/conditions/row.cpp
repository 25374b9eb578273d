#include "conditions/row.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/error.hpp"
#include "common/parse.hpp"
#include "common/text.hpp"

namespace trigfarm {
namespace {

std::string_view without_plus(std::string_view text) { return text.starts_with('+') ? text.substr(1) : text; }

/// The digits of a number written in groups of three, such as 1,234,567, and how many groups it had.
std::optional<std::pair<std::string, std::size_t>> ungrouped(std::string_view text) {
  constexpr std::string_view digits = "0123456789";
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  const std::size_t first = text.find_first_not_of(digits, sign);
  if (first == std::string_view::npos || first == sign || first > sign + 3 || text[sign] == '0') return std::nullopt;
  const char separator = text[first];
  if (std::string_view{",.' "}.find(separator) == std::string_view::npos) return std::nullopt;
  std::pair<std::string, std::size_t> result{text.substr(0, first), 1};
  for (text.remove_prefix(first); !text.empty(); text.remove_prefix(4), ++result.second) {
    if (text.size() < 4 || text[0] != separator) return std::nullopt;
    if (text.substr(1, 3).find_first_not_of(digits) != std::string_view::npos) return std::nullopt;
    result.first += text.substr(1, 3);
  }
  return result;
}

/// Whole numbers as spreadsheets show them: 12.00 and 1,234,567. One like 1.000 could be either, and is left alone.
std::optional<i64> parse_formatted_integer(std::string_view text) {
  if (const auto grouped = ungrouped(text)) {
    const bool ambiguous = grouped->second == 2 && text.find_first_of(".,") != std::string_view::npos;
    return ambiguous ? std::nullopt : parse_whole<i64>(grouped->first);
  }
  const std::size_t point = text.find_first_of(".,");
  if (point == std::string_view::npos || text.find_first_not_of('0', point + 1) != std::string_view::npos) {
    return std::nullopt;
  }
  return parse_whole<i64>(text.substr(0, point));
}

}  // namespace

std::string_view Row::text(std::size_t column) const {
  const std::string_view cell = trimmed(cells_[column]);
  if (cell.empty()) refuse(column, "is empty");
  return cell;
}

i64 Row::integer(std::size_t column, i64 low, i64 high) const {
  const std::string_view cell = without_plus(text(column));
  const bool hexadecimal = cell.starts_with("0x") || cell.starts_with("0X");
  std::optional<i64> value = hexadecimal ? parse_whole<i64>(cell.substr(2), 16) : parse_whole<i64>(cell);
  if (!value) value = parse_formatted_integer(cell);
  if (!value) refuse(column, "is not a whole number; write plain digits, or 0x and hexadecimal digits");
  if (*value < low || *value > high) refuse(column, fmt::format("is outside the range {} to {}", low, high));
  return *value;
}

u32 Row::id(std::size_t column) const { return static_cast<u32>(integer(column, 0, std::numeric_limits<u32>::max())); }

float Row::any_real(std::size_t column) const {
  std::string cell{without_plus(text(column))};
  if (const std::size_t comma = cell.find(','); comma != std::string::npos) {
    if (!origin_->comma_is_decimal && ungrouped(cell)) {
      refuse(column, "is ambiguous, for its comma may mark decimals or thousands; write a decimal point");
    }
    cell[comma] = '.';
  }
  const std::optional<double> parsed = parse_whole<double>(cell);
  if (!parsed) refuse(column, "is not a number");
  // Straight to float32 where that works, so that what was printed from one reads back as the same one.
  return parse_whole<float>(cell).value_or(std::abs(*parsed) > 1 ? std::numeric_limits<float>::infinity() : 0);
}

float Row::real(std::size_t column, float low, float high) const {
  const float value = any_real(column);
  if (!std::isfinite(value)) refuse(column, "is not a finite number");
  if (value < low || value > high) refuse(column, fmt::format("is outside the range {} to {}", low, high));
  return value;
}

void Row::integers(std::size_t column, u16 high, std::vector<u16>& out) const {
  const std::string_view cell = text(column);
  out.clear();
  if (cell.find(' ') == std::string_view::npos) {
    out.push_back(static_cast<u16>(integer(column, 0, high)));
    return;
  }
  const char* const end = cell.data() + cell.size();
  for (const char* at = cell.data(); at != end;) {
    u16 value = 0;
    const auto [after, error] = std::from_chars(at, end, value);
    if (error != std::errc{} || value > high) {
      refuse(column,
             fmt::format("must hold whole numbers from 0 to {}, and its number {} is none", high, out.size() + 1));
    }
    out.push_back(value);
    at = std::find_if(after, end, [](char letter) { return letter != ' '; });
  }
}

std::string Row::place() const { return fmt::format("{}:{}", origin_->name, line_); }

void Row::refuse(std::string_view reason) const { fail("{}: {}", place(), reason); }

void Row::refuse(std::size_t column, std::string_view reason) const {
  refuse(fmt::format("{} {} {}", origin_->columns[column], quote(cells_[column]), reason));
}

}  // namespace trigfarm
