#include "common/checksum.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <isa-l/crc.h>
#include <openssl/sha.h>
#include <zlib.h>

#include <algorithm>
#include <array>

namespace trigfarm {

u32 crc32c(Bytes bytes, u32 before) {
  u32 state = ~before;
  while (!bytes.empty()) {  // ISA-L takes the length as an int.
    const std::size_t piece = std::min(bytes.size(), 1024 * mebibyte);
    state = crc32_iscsi(const_cast<u8*>(bytes.data()), static_cast<int>(piece), state);
    bytes = bytes.subspan(piece);
  }
  return ~state;
}

u32 adler32(Bytes bytes, u32 before) {
  return bytes.empty() ? before : static_cast<u32>(adler32_z(before, bytes.data(), bytes.size()));
}

std::string sha256(Bytes bytes) {
  std::array<u8, SHA256_DIGEST_LENGTH> digest{};
  SHA256(bytes.data(), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha1(Bytes bytes) {
  std::array<u8, SHA_DIGEST_LENGTH> digest{};
  SHA1(bytes.data(), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace trigfarm
