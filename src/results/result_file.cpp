#include "results/result_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "common/checksum.hpp"
#include "common/error.hpp"

namespace trigfarm {
namespace {

struct FileHeader {
  std::array<char, 8> magic{'T', 'F', 'R', 'E', 'S', 'U', 'L', 'T'};
  u32 version = result_format_version;
  u32 closed = 0;
  u64 safe_size = 0;
  u32 reserved = 0;
  u32 own_crc = 0;
};

struct FrameHeader {
  std::array<char, 4> magic{'T', 'F', 'R', 'B'};
  u32 header_size = 0;
  u64 body_size = 0;
  u32 header_crc = 0;
  u32 body_crc = 0;
  u32 reserved = 0;
  u32 own_crc = 0;
};
static_assert(sizeof(FileHeader) == 32 && sizeof(FrameHeader) == 32);

template <typename Header>
u32 own_crc(const Header& header) {
  return crc32c(bytes_of(std::span{&header, 1}).first(offsetof(Header, own_crc)));
}

}  // namespace

ResultFileWriter::ResultFileWriter(const fs::path& path)
    : file_{path, O_WRONLY | O_CREAT | O_EXCL}, size_{sizeof(FileHeader)}, safe_size_{size_} {
  try {
    write_header(false);
    file_.sync();
    sync_folder(fs::absolute(path).parent_path());
  } catch (const std::system_error&) {
    fs::remove(path);
    throw;
  }
}

void ResultFileWriter::write_header(bool closed) const {
  FileHeader header{.closed = closed ? 1U : 0U, .safe_size = safe_size_};
  header.own_crc = own_crc(header);
  file_.write_at(0, bytes_of(std::span{&header, 1}));
}

void ResultFileWriter::append(const ResultBatch& batch) {
  std::string json = to_json(batch.header);
  json.resize(round_up(json.size(), column_alignment), ' ');
  const ByteVector padding(round_up(batch.body.size(), column_alignment) - batch.body.size());
  FrameHeader frame{.header_size = static_cast<u32>(json.size()),
                    .body_size = batch.body.size() + padding.size(),
                    .header_crc = crc32c(bytes_of(json)),
                    .body_crc = crc32c(padding, crc32c(batch.body))};
  frame.own_crc = own_crc(frame);
  ByteVector head;
  trigfarm::append(head, frame);
  append_bytes(head, bytes_of(json));

  u64 end = size_;
  try {
    for (const Bytes piece : {Bytes{head}, batch.body, Bytes{padding}}) {
      file_.write_at(end, piece);
      end += piece.size();
    }
  } catch (const std::system_error&) {
    file_.truncate(size_);
    throw;
  }
  size_ = end;
}

void ResultFileWriter::sync() {
  file_.sync();
  safe_size_ = size_;
  write_header(false);  // Only now is it true. It reaches the disk with the next flush.
}

void ResultFileWriter::close() {
  sync();
  write_header(true);
  file_.sync();
}

ResultFileReader::ResultFileReader(const MappedFile& file, Verify verify)
    : ResultFileReader{file.path().string(), file.bytes(), file.owner(), verify} {}

ResultFileReader::ResultFileReader(std::string name, Bytes bytes, std::shared_ptr<const void> owner, Verify verify)
    : name_{std::move(name)}, bytes_{bytes}, owner_{std::move(owner)}, verify_{verify} {
  if (bytes_.empty()) return;  // Its writer died before the first write.
  const FileHeader expected;
  if (!text_of(bytes_).starts_with({expected.magic.data(), expected.magic.size()})) {
    fail("{}: byte 0: not a trigfarm result file", name_);
  }
  if (bytes_.size() < sizeof expected) fail("{}: byte {}: the file ends inside its header", name_, bytes_.size());
  const auto header = load<FileHeader>(bytes_, 0);
  if (header.own_crc != own_crc(header)) fail("{}: byte 0: the file header's checksum differs", name_);
  if (header.version != expected.version) {
    fail("{}: result format version {} is not {}; a newer trigfarm wrote it", name_, header.version, expected.version);
  }
  position_ = sizeof header;
  safe_size_ = header.safe_size;
  closed_ = header.closed != 0;
}

BatchReader ResultFileReader::read_batch(u64& position, bool verify_body) const {
  Bytes rest = bytes_.subspan(position);
  if (rest.size() < sizeof(FrameHeader)) fail("the file is cut short");
  const auto frame = load<FrameHeader>(rest, 0);
  rest = rest.subspan(sizeof frame);
  if (frame.magic != FrameHeader{}.magic || frame.own_crc != own_crc(frame) ||
      (frame.header_size | frame.body_size) % column_alignment != 0) {
    fail("a batch's frame is damaged");
  }
  if (frame.header_size > rest.size() || frame.body_size > rest.size() - frame.header_size)
    fail("the file is cut short");
  const Bytes json = rest.first(frame.header_size);
  const Bytes body = rest.subspan(frame.header_size, frame.body_size);
  if (crc32c(json) != frame.header_crc || (verify_body && crc32c(body) != frame.body_crc)) {
    fail("a batch's checksum differs");
  }
  position += sizeof frame + json.size() + body.size();
  return BatchReader{{parse_batch_header(text_of(json)), body, owner_}};
}

std::optional<BatchReader> ResultFileReader::next() {
  if (position_ == bytes_.size() && position_ >= safe_size_) return std::nullopt;
  try {
    u64 end = position_;
    BatchReader batch = read_batch(end, verify_ == Verify::everything || position_ >= safe_size_);
    position_ = end;
    return batch;
  } catch (const Error& error) {
    if (position_ < safe_size_ || closed_) fail("{}: byte {}: {}", name_, position_, error.what());
    return std::nullopt;
  }
}

std::vector<fs::path> find_result_files(const std::vector<fs::path>& paths) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    if (!fs::is_directory(path)) {
      files.push_back(path);
      continue;
    }
    const auto first = std::ssize(files);
    for (const auto& entry : fs::recursive_directory_iterator{path, fs::directory_options::skip_permission_denied}) {
      if (entry.path().extension() == result_file_ending) files.push_back(entry.path());
    }
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

}  // namespace trigfarm
