#pragma once

#include <bit>
#include <map>
#include <string>

#include "common/file.hpp"

namespace trigfarm::test {

/// Writes CondDB payloads, item by item as the format has them.
class ArchiveWriter {
 public:
  ArchiveWriter() { number(18).preamble(); }

  ArchiveWriter& number(u64 value) {
    const auto size = static_cast<u8>((std::bit_width(value) + 7) / 8);
    bytes.push_back(size);
    append_bytes(bytes, bytes_of(std::span{&value, 1}).first(size));
    return *this;
  }
  ArchiveWriter& real(float value) { return number(std::bit_cast<u32>(value)); }
  ArchiveWriter& preamble() { return number(0).number(0); }
  ArchiveWriter& count(std::size_t items) { return number(items).number(0); }
  ArchiveWriter& numbers(const std::vector<u32>& values) {
    count(values.size());
    for (const u32 value : values) number(value);
    return *this;
  }

  ByteVector bytes{0x7F};
};

// Each is for one module.
ByteVector gain_payload(u32 det_id, const std::vector<float>& gains);
ByteVector bad_strip_payload(u32 det_id, u32 first, u32 count);
ByteVector noise_payload(u32 det_id, const std::vector<u32>& tenths);
/// A module of two pairs, of which the first `cabled` lie on channels 0 and 1 of FED 50.
ByteVector cabling_payload(u32 det_id, u32 cabled);
/// Item i holds i.
ByteVector float_container_payload();

/// Adds a tag to a CondDB file, which is created if need be.
void add_tag(const fs::path& file, const std::string& name, const std::string& time_type,
             const std::string& payload_type, const std::map<u64, ByteVector>& payloads);

}  // namespace trigfarm::test
