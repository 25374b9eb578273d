#pragma once

#include "common/file.hpp"
#include "common/settings.hpp"

namespace trigfarm {

/// A TOML file, as Settings for each table. A table within a table is named outer.inner.
class TomlFile {
 public:
  TomlFile(const fs::path& path, const std::vector<std::string>& overrides);

  [[nodiscard]] bool has(const std::string& table) const { return tables_.contains(table); }
  /// Empty if the file lacks the table.
  Settings& table(const std::string& name);
  /// Refuses the tables and keys that nobody has asked for.
  void refuse_unknown() const;
  /// All values but those of some tables and keys, to tell whether any has changed.
  [[nodiscard]] std::string text_without(const std::vector<std::string>& tables_and_keys) const;

 private:
  struct Table {
    Settings::Entries entries;
    u32 line = 0;
  };

  std::string name_;
  std::map<std::string, Table> tables_;
  std::map<std::string, Settings> asked_;
};

}  // namespace trigfarm
