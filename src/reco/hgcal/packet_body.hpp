#pragma once

#include "common/checksum.hpp"
#include "reco/hgcal/constants.hpp"

// Access to the words and bytes of an ECON-D packet's body, in the order in which they were sent.
namespace trigfarm::hgcal {

inline constexpr u32 longest_packet = 469;  ///< In 32-bit words: the body and the CRC.

constexpr CrcTable make_crc_table() {
  CrcTable table{};
  for (u32 byte = 0; byte < 256; ++byte) {
    u32 crc = byte << 24;
    for (auto& row : table) {
      for (int step = 0; step < 8; ++step) crc = (crc << 1) ^ (bit(crc, 31) ? 0x04C1'1DB7U : 0);
      row[byte] = crc;
    }
  }
  return table;
}

/// The 32-bit words after a packet's header. Of each stored pair, the upper one comes first.
struct PacketBody {
  Bytes bytes;
  u32 words;  ///< Without the CRC, which follows them.

  [[nodiscard]] TRIGFARM_HD u32 word(u32 index) const { return load_aligned<u32>(bytes, std::size_t{4} * (index ^ 1)); }
  [[nodiscard]] TRIGFARM_HD u32 byte_at(u32 position) const { return bytes[position ^ 7]; }
  /// The 32 bits from byte `position` on, which lies in the body.
  [[nodiscard]] TRIGFARM_HD u32 peek(u32 position) const {
    const u64 pair = (u64{word(position / 4)} << 32) | word((position / 4) + 1);
    return static_cast<u32>(pair >> (32 - (8 * (position % 4))));
  }

  [[nodiscard]] TRIGFARM_HD u32 crc(const CrcTable& table) const {
    const auto advanced = [&](u32 value, u32 zeros) {
      return table[zeros + 3][bits<31, 24>(value)] ^ table[zeros + 2][bits<23, 16>(value)] ^
             table[zeros + 1][bits<15, 8>(value)] ^ table[zeros][bits<7, 0>(value)];
    };
    u32 sum = 0;
    for (u32 index = 0; index + 1 < words; index += 2)
      sum = advanced(sum ^ word(index), 4) ^ advanced(word(index + 1), 0);
    return words % 2 == 0 ? sum : advanced(sum ^ word(words - 1), 0);
  }
};

/// A copy of a PacketBody with its bytes put in order. A CPU then needs one load for a channel word, and can leave the
/// CRC to ISA-L.
class OrderedBody {
 public:
  /// An empty packet's `count` of -1 copies nothing.
  OrderedBody(Bytes bytes, u32 count) : words{count} {
    for (std::size_t pair = 0; 2 * pair < u32{count + 1}; ++pair)
      store(bytes_, 8 * pair, __builtin_bswap64(load_aligned<u64>(bytes, 8 * pair)));
  }

  [[nodiscard]] u32 word(u32 index) const { return peek(4 * index); }
  [[nodiscard]] u32 byte_at(u32 position) const { return bytes_[position]; }
  [[nodiscard]] u32 peek(u32 position) const { return __builtin_bswap32(load<u32>(bytes_, position)); }
  [[nodiscard]] u32 crc(const CrcTable& /*table*/) const {
    return plain_crc32(Bytes{bytes_}.first(std::size_t{4} * words));
  }

  u32 words;

 private:
  alignas(8) std::array<u8, round_up(4 * longest_packet, 8)> bytes_;  // Only what is filled is read.
};

#ifdef __CUDA_ARCH__
using FastestBody = PacketBody;
#else
using FastestBody = OrderedBody;
#endif

}  // namespace trigfarm::hgcal
