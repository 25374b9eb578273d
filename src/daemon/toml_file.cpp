#include "daemon/toml_file.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"
#include "conditions/table_file.hpp"

namespace trigfarm {
namespace {

Settings::Scalar scalar_of(const toml::node& node) {
  if (const auto* value = node.as_boolean()) return value->get();
  if (const auto* value = node.as_integer()) return value->get();
  if (const auto* value = node.as_floating_point()) return value->get();
  if (const auto* value = node.as_string()) return value->get();
  return {};
}

Settings::Entry entry_of(const toml::node& node, u32 line) {
  const toml::array* list = node.as_array();
  if (list == nullptr) return {{scalar_of(node)}, false, line};
  Settings::Entry entry{{}, true, line};
  for (const toml::node& element : *list) entry.values.push_back(scalar_of(element));
  return entry;
}

Settings::Entry parse_override(const std::string& value) {
  try {
    return entry_of(*toml::parse("value = " + value).get("value"), 0);
  } catch (const toml::parse_error&) {
    return {{value}};  // Text needs no quotes on a command line.
  }
}

}  // namespace

TomlFile::TomlFile(const fs::path& path, const std::vector<std::string>& overrides) : name_{path.string()} {
  toml::table document;
  try {
    document = toml::parse(read_text_file(path));
  } catch (const toml::parse_error& error) {
    fail("{}:{}: {}", name_, error.source().begin.line, error.description());
  }
  document.erase("case");  // Reserved for describing tests.
  std::vector<std::pair<std::string, const toml::table*>> to_read{{"", &document}};
  while (!to_read.empty()) {
    const auto [name, own] = to_read.back();
    to_read.pop_back();
    for (const auto& [key, node] : *own) {
      const u32 line = key.source().begin.line;
      if (const toml::table* inner = node.as_table()) {
        to_read.emplace_back((name.empty() ? "" : name + ".") + std::string{key.str()}, inner);
        tables_[to_read.back().first].line = line;
      } else if (name.empty()) {
        fail("{}:{}: the key {} must stand under the name of its table, such as [readout]", name_, line,
             quote(key.str()));
      } else {
        tables_[name].entries[std::string{key.str()}] = entry_of(node, line);
      }
    }
  }
  for (const std::string& override : overrides) {
    const std::size_t equals = override.find('=');
    const std::size_t dot = override.rfind('.', equals);
    if (equals == std::string::npos || dot == std::string::npos)
      fail("--set {}: write TABLE.KEY=VALUE", quote(override));
    tables_[override.substr(0, dot)].entries[override.substr(dot + 1, equals - dot - 1)] =
        parse_override(override.substr(equals + 1));
  }
}

Settings& TomlFile::table(const std::string& name) {
  return asked_.try_emplace(name, name_, name, has(name) ? tables_.at(name).entries : Settings::Entries{})
      .first->second;
}

void TomlFile::refuse_unknown() const {
  std::vector<std::string> known;
  known.reserve(asked_.size());
  for (const auto& [name, settings] : asked_) known.push_back(name);
  for (const auto& [name, own] : tables_) {
    if (!asked_.contains(name)) {
      fail("{}:{}: unknown table {}; the nearest known table is [{}]", name_, own.line, quote(name),
           nearest(name, known));
    }
    asked_.at(name).refuse_unknown_keys();
  }
}

std::string TomlFile::text_without(const std::vector<std::string>& tables_and_keys) const {
  std::string text;
  for (const auto& [name, own] : tables_) {
    for (const auto& [key, entry] : own.entries) {
      const std::string full = fmt::format("{}.{}.", name, key);
      if (std::ranges::any_of(tables_and_keys,
                              [&](const std::string& left_out) { return full.starts_with(left_out + "."); }))
        continue;
      text += full;
      const auto add = [&]<typename T>(const T& value) {
        if constexpr (!std::is_same_v<T, std::monostate>) text += fmt::format("{},", value);
      };
      for (const Settings::Scalar& value : entry.values) std::visit(add, value);
    }
  }
  return text;
}

}  // namespace trigfarm
