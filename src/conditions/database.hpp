#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/file.hpp"

namespace SQLite {
class Database;
}

namespace trigfarm {

struct Tag {
  std::string name;
  std::string time_type;              ///< Run, Lumi or Time; others can only be listed.
  std::map<u64, std::string> hashes;  ///< The payload in force from each `since`.
};

struct Payload {
  std::string type;
  ByteVector data;
};

/// A CondDB version 2 file, opened read-only.
class Database {
 public:
  explicit Database(fs::path path);
  ~Database();

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] const std::vector<std::string>& tag_names() const { return tag_names_; }
  [[nodiscard]] Tag tag(const std::string& name) const;
  /// Throws unless the content matches the hash.
  [[nodiscard]] Payload payload(const std::string& hash) const;

 private:
  template <typename Visit>
  void query(const char* sql, const std::vector<std::string>& arguments, Visit visit) const;

  fs::path path_;
  std::unique_ptr<SQLite::Database> sqlite_;
  std::vector<std::string> tag_names_;
};

}  // namespace trigfarm
