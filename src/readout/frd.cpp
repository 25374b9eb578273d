#include "readout/frd.hpp"

#include <limits>

#include "common/checksum.hpp"

namespace trigfarm {
namespace {

bool uses_adler(u32 version) { return version < 5; }

}  // namespace

u32 Record::empty_checksum() const { return uses_adler(version) ? 1 : 0; }

u32 Record::continue_checksum(Bytes piece, u32 before) const {
  return uses_adler(version) ? adler32(piece, before) : crc32c(piece, before);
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

void append_record_header(ByteVector& out, const Record& record) {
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
}

void append_record(ByteVector& out, const Record& record) {
  append_record_header(out, record);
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
