#pragma once

#include "common/event_key.hpp"

namespace trigfarm {

/// An FRD event record: a whole event in a file, or one source's share of it on the wire.
struct Record {
  EventKey key;
  u32 lumi = 0;
  u32 version = 6;
  u32 checksum = 0;
  Bytes payload;

  [[nodiscard]] bool checksum_holds() const { return checksum == continue_checksum(payload, empty_checksum()); }
  // For summing the payload piece by piece.
  [[nodiscard]] u32 empty_checksum() const;
  [[nodiscard]] u32 continue_checksum(Bytes piece, u32 before) const;
};

struct ParsedRecord {
  enum class Status : u8 { whole, truncated, bad_version };
  Status status = Status::truncated;
  Record record;  ///< If truncated: no payload, and no key either unless the header is whole.
  std::size_t size = 0;
};

/// Reads the record at the start of `bytes`, of any version from 3 to 6.
ParsedRecord parse_record(Bytes bytes);

/// A record of a payload that the caller keeps alive, with its checksum computed.
Record make_record(EventKey key, u32 lumi, Bytes payload);

/// Writes version 6, or 4 where that cannot hold the event number or the kind of checksum. A
/// wrong checksum stays wrong.
void append_record(ByteVector& out, const Record& record);
void append_record_header(ByteVector& out, const Record& record);

inline constexpr std::size_t frd_file_header_bytes = 32;
ByteVector frd_file_header(Section section, u32 events, u64 file_size);

}  // namespace trigfarm
