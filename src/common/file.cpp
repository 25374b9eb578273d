#include "common/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.hpp"

namespace trigfarm {

File::File(fs::path path, int open_flags)
    : path_{std::move(path)}, descriptor_{::open(path_.c_str(), open_flags | O_CLOEXEC, 0666)} {
  if (descriptor_ < 0) fail_errno("{}: cannot open", path_.string());
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::write_at(u64 offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) fail_errno("{}: cannot write", path_.string());
    offset += written;
    bytes = bytes.subspan(written);
  }
}

void File::truncate(u64 size) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_errno("{}: cannot truncate", path_.string());
}

void File::sync() const {
  if (::fdatasync(descriptor_) != 0) fail_errno("{}: cannot flush to disk", path_.string());
}

MappedFile::MappedFile(fs::path path) : path_{std::move(path)} {
  const File file{path_, O_RDONLY | O_NONBLOCK};  // Opening a pipe with no writer would hang otherwise.
  struct stat status{};
  if (::fstat(file.descriptor(), &status) != 0) fail_errno("{}: cannot examine", path_.string());
  if (!S_ISREG(status.st_mode)) fail("{}: not a regular file", path_.string());
  size_ = status.st_size;
  if (size_ == 0) return;
  void* memory = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (memory == MAP_FAILED) fail_errno("{}: cannot map", path_.string());
  memory_.reset(static_cast<u8*>(memory), [size = size_](u8* start) { ::munmap(start, size); });
}

void sync_folder(const fs::path& folder) { File{folder, O_RDONLY | O_DIRECTORY}.sync(); }

void write_file(const fs::path& path, Bytes bytes) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  File{path, O_WRONLY | O_CREAT | O_TRUNC}.write_at(0, bytes);
}

}  // namespace trigfarm
