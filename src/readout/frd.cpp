#include "readout/frd.hpp"

#include <algorithm>
#include <limits>

#include "common/checksum.hpp"

namespace trigfarm {
namespace {

constexpr std::size_t cache_piece = std::size_t{64} * 1024;

bool uses_adler(u32 version) { return version < 5; }

}  // namespace

bool Record::checksum_holds() const { return checksum == (uses_adler(version) ? adler32(payload) : crc32c(payload)); }

bool Record::copy_and_verify(u8* destination) const {
  u32 sum = uses_adler(version) ? 1 : 0;
  for (std::size_t offset = 0; offset < payload.size(); offset += cache_piece) {
    const Bytes piece = payload.subspan(offset, std::min(cache_piece, payload.size() - offset));
    sum = uses_adler(version) ? adler32(piece, sum) : crc32c(piece, sum);
    std::memcpy(destination + offset, piece.data(), piece.size());
  }
  return sum == checksum;
}

ParsedRecord parse_record(Bytes bytes) {
  ParsedRecord parsed;
  if (bytes.size() < sizeof(u16)) return parsed;
  Record& record = parsed.record;
  record.version = load<u16>(bytes, 0);
  if (record.version < 3 || record.version > 6) {
    parsed.status = ParsedRecord::Status::bad_version;
    return parsed;
  }
  const bool has_long_number = record.version == 4;
  const bool has_padding = record.version < 5;
  const std::size_t size_at = has_long_number ? 20 : 16;
  const std::size_t header_size = size_at + (has_padding ? 12 : 8);
  if (bytes.size() < header_size) return parsed;

  record.key = {load<u32>(bytes, 4), has_long_number ? load<u64>(bytes, 12) : load<u32>(bytes, 12)};
  record.lumi = load<u32>(bytes, 8);
  record.checksum = load<u32>(bytes, header_size - 4);
  const std::size_t payload_size = load<u32>(bytes, size_at);
  parsed.size = header_size + payload_size + (has_padding ? load<u32>(bytes, size_at + 4) : 0);
  if (parsed.size > bytes.size()) return parsed;
  record.payload = bytes.subspan(header_size, payload_size);
  parsed.status = ParsedRecord::Status::whole;
  return parsed;
}

Record make_record(EventKey key, u32 lumi, Bytes payload) {
  return {.key = key, .lumi = lumi, .checksum = crc32c(payload), .payload = payload};
}

void append_record(ByteVector& out, const Record& record) {
  const bool version_4 = uses_adler(record.version) || record.key.event > std::numeric_limits<u32>::max();
  u32 checksum = record.checksum;
  if (version_4 && !uses_adler(record.version)) checksum ^= crc32c(record.payload) ^ adler32(record.payload);
  append<u32>(out, version_4 ? 4 : 6);
  append(out, record.key.run);
  append(out, record.lumi);
  append(out, static_cast<u32>(record.key.event));
  if (version_4) append(out, static_cast<u32>(record.key.event >> 32));
  append(out, static_cast<u32>(record.payload.size()));
  if (version_4) append<u32>(out, 0);
  append(out, checksum);
  append_bytes(out, record.payload);
}

ByteVector frd_file_header(Section section, u32 events, u64 file_size) {
  ByteVector header{'R', 'A', 'W', '_', '0', '0', '0', '2'};
  append<u32>(header, frd_file_header_bytes);  // The data type, in the upper half, is 0.
  append(header, events);
  append(header, section.run);
  append(header, section.lumi);
  append(header, file_size);
  return header;
}

}  // namespace trigfarm
