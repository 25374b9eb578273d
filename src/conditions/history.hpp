#pragma once

#include <any>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "common/event_key.hpp"
#include "conditions/database.hpp"
#include "conditions/input.hpp"
#include "conditions/run_times.hpp"

namespace trigfarm {

/// Where one detector's conditions are.
struct ConditionsLocation {
  fs::path root;  ///< Holds a folder for each detector.
  std::string detector;
  std::vector<fs::path> databases;
  /// By role: the tags and CSV files that stand in for the folder's table. A file is told by its ending.
  std::map<std::string, std::vector<std::string>> roles;
};

bool names_a_table_file(std::string_view name);

/// One state of an input: a file, or a payload of a database.
struct Version {
  fs::path file;
  const Database* database = nullptr;
  std::string tag;
  std::string hash;

  /// For messages.
  [[nodiscard]] std::string name() const;
};

/// The inputs of one detector as they are in one lumi section. Valid while its History lives.
class Snapshot {
 public:
  /// Empty if the section is covered; else says which input has no interval there.
  [[nodiscard]] const std::string& gap() const { return gap_; }
  /// The first later section in which something may differ.
  [[nodiscard]] std::optional<Section> until() const { return until_; }
  /// Equal for two snapshots of one History that have the same inputs.
  [[nodiscard]] std::string identity() const;

  /// The tags and files that fill the input's role: none if it is optional and absent.
  [[nodiscard]] const std::vector<Version>& versions(const Input& input) const;
  static void read(const Input& input, const Version& version, const RowVisitor& visit);
  void read(const Input& input, const RowVisitor& visit) const;

  /// Calls `make` unless the last call with this name saw the same versions of `inputs`.
  template <typename Make>
  auto remember(const std::string& name, const std::vector<Input>& inputs, Make make) const {
    std::string key;
    for (const Input& input : inputs) key += identity(versions(input));
    auto& [last_key, value] = (*memory_)[name];
    if (!value.has_value() || last_key != key) {
      value = make();
      last_key = key;
    }
    return std::any_cast<decltype(make())>(value);
  }

 private:
  friend class History;
  using Memory = std::map<std::string, std::pair<std::string, std::any>>;
  static std::string identity(const std::vector<Version>& versions);

  std::map<std::pair<std::string, std::string>, std::vector<Version>> versions_;  ///< By role and file.
  std::string gap_;
  std::optional<Section> until_;
  Memory* memory_ = nullptr;
};

/// The intervals of validity of one detector's inputs, over folders and databases.
class History {
 public:
  History(const ConditionsLocation& location, const std::vector<Input>& inputs);

  [[nodiscard]] Snapshot at(Section section);
  /// Every file that a snapshot may read.
  [[nodiscard]] const std::set<fs::path>& files() const { return files_; }
  /// The files and databases that fill an input's role at any time.
  [[nodiscard]] std::set<fs::path> files_of(const Input& input) const;

 private:
  /// One tag, file or series of files of a role.
  struct Layer {
    std::string name;
    bool by_time = false;
    std::map<u64, Version> versions;  ///< From run << 32 | lumi, or from a time stamp.
  };
  struct Lookup {
    const Version* version = nullptr;
    std::optional<Section> until;
  };

  [[nodiscard]] Layer folder_layer(const fs::path& folder, const Input& input) const;
  [[nodiscard]] Layer tag_layer(const std::string& name, const Input& input) const;
  [[nodiscard]] Lookup look_up(const Layer& layer, Section section) const;
  void load_run_times(const fs::path& root);

  std::vector<std::unique_ptr<Database>> databases_;
  std::map<u64, fs::path> interval_folders_;
  std::map<std::pair<std::string, std::string>, std::vector<Layer>> layers_;
  std::set<fs::path> files_;
  std::optional<RunTimes> run_times_;
  Snapshot::Memory memory_;
};

}  // namespace trigfarm
