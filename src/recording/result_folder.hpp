#pragma once

#include "results/result_file.hpp"

namespace trigfarm {

/// Writes batches to a folder, in files of a bounded size whose names are never used twice.
class ResultFolder {
 public:
  explicit ResultFolder(fs::path folder);

  /// If it throws, as on a full disk, nothing has changed and the call may be repeated.
  void append(const ResultBatch& batch);
  void sync();
  void close();

 private:
  fs::path folder_;
  std::optional<ResultFileWriter> file_;
};

}  // namespace trigfarm
