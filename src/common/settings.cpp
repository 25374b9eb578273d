#include "common/settings.hpp"

#include <algorithm>
#include <set>

#include "common/error.hpp"
#include "common/text.hpp"

namespace trigfarm {

const Settings::Entry* Settings::find(std::string_view key) {
  known_.emplace_back(key);
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

template <typename T>
T Settings::convert(std::string_view key, const Scalar& value) const {
  if (const T* exact = std::get_if<T>(&value)) return *exact;
  if constexpr (std::is_same_v<T, double>) {
    if (const i64* whole = std::get_if<i64>(&value)) return static_cast<double>(*whole);
    refuse(key, "must be a number, without quotes");
  } else if constexpr (std::is_same_v<T, i64>) {
    refuse(key, "must be a whole number, without quotes");
  } else if constexpr (std::is_same_v<T, bool>) {
    refuse(key, "must be true or false, without quotes");
  } else {
    refuse(key, "must be text in quotes");
  }
}

template <typename T>
T Settings::scalar(std::string_view key, T fallback) {
  const Entry* entry = find(key);
  if (entry == nullptr) return fallback;
  if (entry->is_list) refuse(key, "must be one value, not a list");
  return convert<T>(key, entry->values.front());
}

template <typename T>
std::vector<T> Settings::list(std::string_view key, std::vector<T> fallback) {
  const Entry* entry = find(key);
  if (entry == nullptr) return fallback;
  std::vector<T> values;
  values.reserve(entry->values.size());
  for (const Scalar& value : entry->values) values.push_back(convert<T>(key, value));
  return values;
}

template <typename T>
T Settings::in_range(std::string_view key, T value, T low, T high) {
  const bool inside = value >= low && value <= high;  // False for NaN.
  if (!inside) refuse(key, fmt::format("{} is outside the range {} to {}", value, low, high));
  fingerprint_ += fmt::format("{}={};", key, value);
  return value;
}

bool Settings::flag(std::string_view key, bool fallback) { return in_range(key, scalar(key, fallback), false, true); }

i64 Settings::integer(std::string_view key, i64 fallback, i64 low, i64 high) {
  return in_range(key, scalar(key, fallback), low, high);
}

double Settings::number(std::string_view key, double fallback, double low, double high) {
  return in_range(key, scalar(key, fallback), low, high);
}

std::string Settings::text(std::string_view key, std::string fallback) { return scalar(key, std::move(fallback)); }

std::size_t Settings::choice(std::string_view key, const std::vector<std::string>& choices) {
  const std::string value = scalar(key, choices.front());
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) refuse(key, fmt::format("{} is not one of: {}", quote(value), joined(choices)));
  fingerprint_ += fmt::format("{}={};", key, value);
  return found - choices.begin();
}

std::vector<i64> Settings::integers(std::string_view key, std::vector<i64> fallback, i64 low, i64 high) {
  std::vector<i64> values = list(key, std::move(fallback));
  for (const i64 value : values) in_range(key, value, low, high);
  return values;
}

std::vector<double> Settings::numbers(std::string_view key, std::vector<double> fallback, double low, double high) {
  std::vector<double> values = list(key, std::move(fallback));
  for (const double value : values) in_range(key, value, low, high);
  return values;
}

std::vector<std::string> Settings::texts(std::string_view key, std::vector<std::string> fallback, bool may_repeat) {
  std::vector<std::string> values = list(key, std::move(fallback));
  std::set<std::string_view> seen;
  for (const std::string& value : values) {
    if (!seen.insert(value).second && !may_repeat) refuse(key, fmt::format("{} is listed twice", quote(value)));
  }
  return values;
}

void Settings::refuse(std::string_view key, std::string_view reason) const {
  fail("{}: [{}] {}: {}", place_of(key), table_, key, reason);
}

std::string Settings::place_of(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return file_;
  return found->second.line == 0 ? "--set" : fmt::format("{}:{}", file_, found->second.line);
}

void Settings::refuse_unknown_keys() const {
  for (const auto& [key, entry] : entries_) {
    if (std::ranges::find(known_, key) == known_.end()) {
      fail("{}: unknown key {} in [{}]; the nearest known key is '{}'", place_of(key), quote(key), table_,
           nearest(key, known_));
    }
  }
}

}  // namespace trigfarm
