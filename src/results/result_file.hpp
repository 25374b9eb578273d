#pragma once

#include <optional>

#include "common/file.hpp"
#include "results/batch_reader.hpp"

namespace trigfarm {

inline constexpr std::string_view result_file_ending = ".tfr";

/// Appends batches to a new result file. docs/results.md gives the format.
class ResultFileWriter {
 public:
  explicit ResultFileWriter(const fs::path& path);

  /// If it throws, as on a full disk, the file is as it was and the call may be repeated.
  void append(const ResultBatch& batch);
  /// Returns once everything appended is on disk.
  void sync();
  /// As sync(), and marks the file as complete.
  void close();
  [[nodiscard]] u64 size() const { return size_; }

 private:
  void write_header(bool closed) const;

  File file_;
  u64 size_;
  u64 safe_size_;
};

/// Reads a result file in order. Damage to what was once safely on disk is an Error; a torn end is not.
class ResultFileReader {
 public:
  enum class Verify : u8 { everything, unsafe_end };

  explicit ResultFileReader(const MappedFile& file, Verify verify = Verify::everything);
  ResultFileReader(std::string name, Bytes bytes, std::shared_ptr<const void> owner, Verify verify);

  std::optional<BatchReader> next();
  /// Of the batch that next() will read.
  [[nodiscard]] u64 position() const { return position_; }
  /// A batch that next() has given before.
  [[nodiscard]] BatchReader read_again(u64 position) const { return read_batch(position, false); }

  [[nodiscard]] bool was_closed() const { return closed_; }
  /// Once next() has returned nothing: the bytes of an unfinished batch, which its writer never acknowledged.
  [[nodiscard]] u64 torn_bytes() const { return bytes_.size() - position_; }

 private:
  /// Moves `position` past the batch.
  [[nodiscard]] BatchReader read_batch(u64& position, bool verify_body) const;

  std::string name_;
  Bytes bytes_;
  std::shared_ptr<const void> owner_;
  Verify verify_;
  u64 position_ = 0;
  u64 safe_size_ = 0;
  bool closed_ = false;
};

/// The files named, and the result files in or below the folders named, in order of name.
std::vector<fs::path> find_result_files(const std::vector<fs::path>& paths);

}  // namespace trigfarm
