#pragma once

#include <cstdlib>

#include "common/error.hpp"
#include "common/file.hpp"

namespace trigfarm {

/// A new private folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = fs::temp_directory_path() / "trigfarm-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) fail_errno("{}: cannot create", name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace trigfarm
