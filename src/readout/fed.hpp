#pragma once

#include "common/bytes.hpp"

namespace trigfarm {

enum class FragmentKind : u8 { legacy, rocket };

/// First word of a legacy (S-Link64) fragment. The other fields mean nothing unless has_marker().
struct FedHeader {
  u64 word;
  [[nodiscard]] TRIGFARM_HD constexpr bool has_marker() const { return bits<63, 60>(word) == 0x5; }
  [[nodiscard]] TRIGFARM_HD constexpr u32 trigger_type() const { return bits<59, 56>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 l1_id() const { return bits<55, 32>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 crossing() const { return bits<31, 20>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 fed() const { return bits<19, 8>(word); }
};

/// Last word of a legacy fragment.
struct FedTrailer {
  /// The CRC itself, and the flags that the link sets after the sum is made.
  static constexpr u64 outside_crc = 0xFFFF'C004;

  u64 word;
  [[nodiscard]] TRIGFARM_HD constexpr bool has_marker() const { return bits<63, 60>(word) == 0xA; }
  [[nodiscard]] TRIGFARM_HD constexpr u32 bytes() const { return 8 * bits<55, 32>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 crc() const { return bits<31, 16>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr bool transmission_failed() const { return bits<15, 14>(word) != 0; }
  [[nodiscard]] TRIGFARM_HD constexpr bool link_error() const { return transmission_failed() || bit(word, 2); }
};

/// First 16 bytes of an SLinkRocket fragment.
struct RocketHeader {
  static constexpr u32 marker_and_version = 0x553;

  u32 fed;
  u16 l1a_type;
  u8 physics_type;
  u8 emulation;
  u64 word;
  [[nodiscard]] constexpr bool has_marker() const { return bits<63, 52>(word) == marker_and_version; }
  [[nodiscard]] constexpr u64 event_id() const { return word & ((u64{1} << 44) - 1); }
};

/// Last 16 bytes of an SLinkRocket fragment. Its two CRCs are not checked, for their definition is not public.
struct RocketTrailer {
  static constexpr u8 marker = 0xAA;

  u16 status;
  u16 crc;
  u32 orbit;
  u64 word;
  [[nodiscard]] constexpr bool link_error() const { return bits<4, 0>(status) != 0; }
  [[nodiscard]] constexpr u32 crossing() const { return bits<11, 0>(word); }
  [[nodiscard]] constexpr u32 bytes() const { return 16 * bits<31, 12>(word); }
};

inline constexpr std::size_t rocket_framing_bytes = sizeof(RocketHeader) + sizeof(RocketTrailer);

TRIGFARM_HD inline Bytes rocket_payload(Bytes fragment) {
  return fragment.subspan(sizeof(RocketHeader), fragment.size() - rocket_framing_bytes);
}

/// The trailer of a legacy fragment that is aligned to 8 bytes.
TRIGFARM_HD inline FedTrailer fed_trailer(Bytes fragment) { return {load_aligned<u64>(fragment, fragment.size() - 8)}; }

/// CRC-16/CMS of a legacy fragment, a word at a time and with no table.
///
/// The polynomial is (x + 1)(x^15 + x + 1). The remainder by the first factor is the parity. Modulo the second,
/// x^64 = x^8 + x^4, so moving on by a word takes a few shifts. The two remainders then fix the CRC.
struct FedCrc {
  u64 remainder = 0;
  u64 all_words = 0;

  /// The share of every `Readers`-th word, from word `first` on, of a fragment that is aligned to 8 bytes. The shares
  /// of all readers add up by exclusive or.
  template <u32 Readers>
    requires(Readers == 1 || Readers == 32)
  TRIGFARM_HD static FedCrc share(Bytes fragment, u32 first) {
    constexpr u64 start_value = u64{0xFFFF} << 48;
    const auto last = static_cast<u32>((fragment.size() / 8) - 1);
    FedCrc sum;
    u32 index = first;
    const auto feed = [&](u64 word) {
      sum.remainder = (Readers == 1 ? times_x64(sum.remainder) : times_x2048(sum.remainder)) ^ word;
      sum.all_words ^= word;
    };
    if (index == 0) {
      feed(load_aligned<u64>(fragment, 0) ^ start_value);
      index = Readers;
    }
    for (; Readers == 1 && index + 4 <= last; index += 4) {  // Four words at a time do not wait for each other.
      const auto word = [&](std::size_t ahead) { return load_aligned<u64>(fragment, 8 * (index + ahead)); };
      sum.remainder =
          times_x256(sum.remainder) ^ times_x64(times_x64(times_x64(word(0)) ^ word(1)) ^ word(2)) ^ word(3);
      sum.all_words ^= word(0) ^ word(1) ^ word(2) ^ word(3);
    }
    for (; index < last; index += Readers) feed(load_aligned<u64>(fragment, std::size_t{8} * index));
    if (index == last) {
      feed(fed_trailer(fragment).word & ~FedTrailer::outside_crc);
      return sum;
    }
    for (; index < last + Readers; ++index) sum.remainder = times_x64(sum.remainder);
    return sum;
  }

  [[nodiscard]] TRIGFARM_HD u32 value() const {
    const u64 crc = reduced(reduced(remainder) << 16);
    return static_cast<u32>(count_bits(crc) % 2 == count_bits(all_words) % 2 ? crc : crc ^ 0x8003);
  }

 private:
  TRIGFARM_HD static u64 times_x64(u64 value) {
    const u64 folded = value ^ (value >> 56) ^ (value >> 60);
    return (folded << 8) ^ (folded << 4);
  }

  /// Times x^32 + x^Low.
  template <unsigned Low>
  TRIGFARM_HD static u64 times_binomial(u64 value) {
    return (value << 32) ^ (value << Low) ^ times_x64((value >> 32) ^ (value >> (64 - Low)));
  }
  TRIGFARM_HD static u64 times_x256(u64 value) { return times_binomial<16>(value); }
  TRIGFARM_HD static u64 times_x2048(u64 value) { return times_binomial<8>(value); }

  TRIGFARM_HD static u64 reduced(u64 value) {
    for (u64 high = value >> 15; high != 0; high = value >> 15) value = (value & 0x7FFF) ^ high ^ (high << 1);
    return value;
  }
};

inline u32 fed_crc(Bytes fragment) { return FedCrc::share<1>(fragment, 0).value(); }

}  // namespace trigfarm
