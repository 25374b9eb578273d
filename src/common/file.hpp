#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "common/bytes.hpp"

namespace trigfarm {

namespace fs = std::filesystem;

/// An open file. Every failure throws std::system_error, with the path in its message.
class File {
 public:
  File(fs::path path, int open_flags);
  File(File&& other) noexcept : path_{std::move(other.path_)}, descriptor_{std::exchange(other.descriptor_, -1)} {}
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  void write_at(u64 offset, Bytes bytes) const;
  void truncate(u64 size) const;
  /// Returns once the file's data are on disk.
  void sync() const;

 private:
  fs::path path_;
  int descriptor_;
};

/// A whole file, read-only. Copies share the mapping.
class MappedFile {
 public:
  explicit MappedFile(fs::path path);
  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] Bytes bytes() const { return {memory_.get(), size_}; }
  /// Keeps bytes() valid.
  [[nodiscard]] std::shared_ptr<const void> owner() const { return memory_; }

 private:
  fs::path path_;
  std::shared_ptr<u8> memory_;
  std::size_t size_ = 0;
};

/// Returns once the folder's entries are on disk.
void sync_folder(const fs::path& folder);

/// Creates or replaces a file, and any folders above it.
void write_file(const fs::path& path, Bytes bytes);

}  // namespace trigfarm
