#pragma once

#include <limits>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "common/bytes.hpp"

namespace trigfarm {

/// One table of a configuration file. Each getter checks type and range, and throws an Error that names file and line.
class Settings {
 public:
  /// monostate stands for any kind of value that no key takes.
  using Scalar = std::variant<std::monostate, bool, i64, double, std::string>;
  struct Entry {
    std::vector<Scalar> values;
    bool is_list = false;
    u32 line = 0;  ///< 0 if it comes from the command line.
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  /// The default range of a number: whatever float32 holds.
  static constexpr double largest = std::numeric_limits<float>::max();

  Settings() = default;
  Settings(std::string file, std::string table, Entries entries)
      : file_{std::move(file)}, table_{std::move(table)}, entries_{std::move(entries)} {}

  [[nodiscard]] bool has(std::string_view key) const { return entries_.contains(key); }
  bool flag(std::string_view key, bool fallback);
  i64 integer(std::string_view key, i64 fallback, i64 low, i64 high);
  double number(std::string_view key, double fallback, double low = -largest, double high = largest);
  std::string text(std::string_view key, std::string fallback);
  /// The position of the value among `choices`; the first is the default.
  std::size_t choice(std::string_view key, const std::vector<std::string>& choices);
  std::vector<i64> integers(std::string_view key, std::vector<i64> fallback, i64 low, i64 high);
  std::vector<double> numbers(std::string_view key, std::vector<double> fallback, double low = -largest,
                              double high = largest);
  /// A lone string counts as a list of one.
  std::vector<std::string> texts(std::string_view key, std::vector<std::string> fallback, bool may_repeat = false);

  [[noreturn]] void refuse(std::string_view key, std::string_view reason) const;
  /// Refuses a key that no getter has asked for.
  void refuse_unknown_keys() const;
  /// The flags, numbers and choices in force, defaults included, for a digest.
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }

 private:
  [[nodiscard]] std::string place_of(std::string_view key) const;
  const Entry* find(std::string_view key);
  template <typename T>
  T convert(std::string_view key, const Scalar& value) const;
  template <typename T>
  T scalar(std::string_view key, T fallback);
  template <typename T>
  std::vector<T> list(std::string_view key, std::vector<T> fallback);
  template <typename T>
  T in_range(std::string_view key, T value, T low, T high);

  std::string file_;
  std::string table_;
  Entries entries_;
  std::vector<std::string> known_;
  std::string fingerprint_;
};

}  // namespace trigfarm
