#pragma once

#include "reco/hgcal/constants.hpp"

// Access to the words and bytes of an ECON-D packet's body, in the order in which they were sent.
namespace trigfarm::hgcal {

inline constexpr u32 longest_packet = 469;  ///< In 32-bit words: the body and the CRC.

inline constexpr u32 crc_polynomial = 0x04C1'1DB7;

constexpr u32 times_x(u32 remainder) { return (remainder << 1) ^ (bit(remainder, 31) ? crc_polynomial : 0); }

constexpr CrcTable make_crc_table() {
  CrcTable table{};
  for (u32 byte = 0; byte < 256; ++byte) {
    u32 crc = byte << 24;
    for (auto& row : table) {
      for (int step = 0; step < 8; ++step) crc = times_x(crc);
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
  /// The word of the body that holds byte `position`, and the next.
  [[nodiscard]] TRIGFARM_HD u64 two_words(u32 position) const {
    return (u64{word(position / 4)} << 32) | word((position / 4) + 1);
  }
  /// The 32 bits from byte `position` on, which lies in the body.
  [[nodiscard]] TRIGFARM_HD u32 peek(u32 position) const {
    return static_cast<u32>(two_words(position) >> (32 - (8 * (position % 4))));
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
  [[nodiscard]] TRIGFARM_HD bool crc_holds(const CrcTable& table) const { return crc(table) == word(words); }
};

/// A copy of a PacketBody with its bytes put in order. A CPU then needs one load for a channel word.
class OrderedBody {
 public:
  /// An empty packet's `count` of -1 copies nothing.
  OrderedBody(Bytes bytes, u32 count);

  [[nodiscard]] u32 byte_at(u32 position) const { return bytes_[position]; }
  [[nodiscard]] u64 two_words(u32 position) const { return __builtin_bswap64(load<u64>(bytes_, position & ~3U)); }
  [[nodiscard]] u32 peek(u32 position) const { return __builtin_bswap32(load<u32>(bytes_, position)); }
  [[nodiscard]] bool crc_holds(const CrcTable& /*table*/) const { return crc_holds_; }

  u32 words;

 private:
  bool crc_holds_ = false;
  alignas(8) std::array<u8, round_up(4 * longest_packet, 8)> bytes_;  // Only what is filled is read.
};

#ifdef __CUDA_ARCH__
using FastestBody = PacketBody;
#else
using FastestBody = OrderedBody;
#endif

}  // namespace trigfarm::hgcal
