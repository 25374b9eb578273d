#pragma once

#include "reco/hgcal/constants.hpp"
#include "reco/work.hpp"

// One ECON-D packet: its checks, its parts and their channel words.
namespace trigfarm::hgcal {

enum class Fault : u8 {
  block_missing,
  bad_block,
  count_mismatch,
  absent,
  flagged,
  bad_length,
  bad_header,
  truncated,
  bad_crc,
  bad_quality,
  bad_econd_payload,
  trailing_data,
  bad_payload,
  bad_hit,
};

/// The first word of a packet.
struct PacketHeader {
  static constexpr u32 longest = 469;

  u32 word;
  [[nodiscard]] TRIGFARM_HD constexpr u32 marker() const { return bits<31, 23>(word); }
  /// In 32-bit words: the body and the CRC.
  [[nodiscard]] TRIGFARM_HD constexpr u32 length() const { return bits<22, 14>(word); }
  /// Of the whole packet, in 64-bit words.
  [[nodiscard]] TRIGFARM_HD constexpr u32 size() const { return 1 + ((length() + 1) / 2); }
  [[nodiscard]] TRIGFARM_HD constexpr bool passes_through() const { return bit(word, 13); }
  [[nodiscard]] TRIGFARM_HD constexpr bool has_bad_links() const { return bit(word, 11) || bit(word, 9); }
  [[nodiscard]] TRIGFARM_HD constexpr bool counters_match() const { return bit(word, 7); }
  [[nodiscard]] TRIGFARM_HD constexpr bool is_truncated() const { return bit(word, 6) || length() == 0; }
};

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
  /// The 32 bits from `position` on, which lies in the body.
  [[nodiscard]] TRIGFARM_HD u32 peek(u32 position) const {
    const u64 pair = (u64{word(position / 32)} << 32) | word((position / 32) + 1);
    return static_cast<u32>(pair >> (32 - position % 32));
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

enum class WordFormat : u8 { suppressed, passed_through, characterisation };

/// A field that was not sent is 0.
struct Digi {
  u32 tctp = 0;
  u32 adcm1 = 0;
  u32 adc = 0;
  u32 tot = 0;
  u32 toa = 0;
  bool has_adcm1 = false;
};

/// The size in bits of the channel word at the top of `word`.
TRIGFARM_HD constexpr u32 word_size(u32 word, WordFormat format) {
  constexpr u64 bytes_by_code = 0x4444'4444'4444'3323;
  return format == WordFormat::suppressed ? 8 * bits<3, 0>(bytes_by_code >> (4 * bits<31, 28>(word))) : 32;
}

/// Written as choices of values, not as branches: the kinds of word alternate at random.
TRIGFARM_HD constexpr Digi decode_word(u32 word, WordFormat format) {
  const auto expanded = [](u32 tot) { return tot >= 512 ? (8 * (tot - 512)) + 4 : tot; };
  const u32 code = bits<31, 30>(word);
  if (format == WordFormat::characterisation) {
    return {.tctp = code, .adc = bits<29, 20>(word), .tot = expanded(bits<19, 10>(word)), .toa = bits<9, 0>(word)};
  }
  const bool suppressed = format == WordFormat::suppressed;
  if (!suppressed || code != 0) {
    const bool has_tot = code >= (suppressed ? 3 : 2);
    return {.tctp = suppressed && code == 1 ? 0 : code,
            .adcm1 = bits<29, 20>(word),
            .adc = has_tot ? 0 : bits<19, 10>(word),
            .tot = has_tot ? expanded(bits<19, 10>(word)) : 0,
            .toa = bits<9, 0>(word),
            .has_adcm1 = true};
  }
  const u32 kind = bits<29, 28>(word);
  const u32 first = bits<27, 18>(word);
  const u32 second = bits<17, 8>(word);
  const u32 if_adcm1 = (kind % 2) - 1;  // All ones, or 0.
  return {.tctp = kind == 2 ? 1U : 0U,
          .adcm1 = first & if_adcm1,
          .adc = (second & if_adcm1) | (first & ~if_adcm1),
          .toa = kind == 3 ? second : 0,
          .has_adcm1 = if_adcm1 != 0};
}

/// The share of one eRx in a packet.
struct Part {
  u64 channels = 0;
  u32 common_mode = 0;
  u32 position = 0;  ///< Of the first channel word, in bits.
  WordFormat format = WordFormat::suppressed;
};

class Packet {
 public:
  /// `bytes` starts at a header whose length fits in it.
  TRIGFARM_HD Packet(Bytes bytes, const Module& module)
      : header_{load_aligned<u32>(bytes, 4)},
        body_{bytes.subspan(8), header_.length() - 1},
        enabled_{module.enabled_erx},
        characterised_{module.characterised_erx} {}

  /// The mask of the first fault that needs no knowledge of the module's board, or 0.
  [[nodiscard]] TRIGFARM_HD u32 check(const CrcTable& table, bool require_match) const {
    if (header_.is_truncated()) return mask_of(Fault::truncated);
    if (body_.crc(table) != body_.word(body_.words)) return mask_of(Fault::bad_crc);
    return header_.has_bad_links() || (require_match && !header_.counters_match()) ? mask_of(Fault::bad_quality) : 0;
  }

  /// Finds the parts, and returns whether they fill the body exactly. Nothing else may be called unless they do.
  TRIGFARM_HD bool find_parts() {
    const u32 end = 32 * body_.words;
    u32 position = 0;
    for (u32 left = enabled_; left != 0; left &= left - 1) {
      if (position >= end) return false;
      const u32 erx = lowest_bit(left);
      first_words_[erx] = static_cast<u16>(position / 32);
      const Part found = part(erx);
      position = found.position;
      for (u32 count = count_bits(found.channels); count > 0; --count) {
        if (position >= end) return false;
        position += word_size(body_.peek(position), found.format);
      }
      position = round_up(position, 32);
    }
    return position == end;
  }

  /// Empty for an eRx that is not enabled.
  [[nodiscard]] TRIGFARM_HD Part part(u32 erx) const {
    if (!bit(enabled_, erx)) return {};
    const u32 index = first_words_[erx];
    const u32 first = body_.word(index);
    const bool is_empty = bit(first, 25);
    const WordFormat unsuppressed =
        bit(characterised_, erx) ? WordFormat::characterisation : WordFormat::passed_through;
    return {.channels = is_empty ? 0 : (u64{bits<4, 0>(first)} << 32) | body_.word(index + 1),
            .common_mode = bits<24, 15>(first) + bits<14, 5>(first),
            .position = 32 * (index + (is_empty ? 1 : 2)),
            .format = header_.passes_through() ? unsuppressed : WordFormat::suppressed};
  }

  /// Decodes the part's next channel word.
  TRIGFARM_HD Digi take(Part& part) const {
    const u32 word = body_.peek(part.position);
    part.position += word_size(word, part.format);
    return decode_word(word, part.format);
  }

  /// The digi of a channel that the part holds.
  [[nodiscard]] TRIGFARM_HD Digi find(Part part, u32 channel) const {
    for (u32 before = count_bits(part.channels & ((u64{1} << channel) - 1)); before > 0; --before) take(part);
    return take(part);
  }

 private:
  PacketHeader header_;
  PacketBody body_;
  u32 enabled_;
  u32 characterised_;
  std::array<u16, erx_per_module> first_words_{};
};

}  // namespace trigfarm::hgcal
