#pragma once

#include "reco/hgcal/packet_body.hpp"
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
  static constexpr u32 longest = longest_packet;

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

enum class WordFormat : u8 { suppressed, passed_through, characterisation };

/// A field that was not sent is 0.
struct Digi {
  u32 tctp = 0;
  u32 adcm1 = 0;
  u32 adc = 0;
  u32 tot = 0;
  u32 toa = 0;
  u32 if_adcm1 = 0;  ///< All ones if adcm1 was sent. With a bool, the compiler would branch on it.
};

/// The size in bytes of the channel word that starts with `first_byte`.
TRIGFARM_HD constexpr u32 word_size(u32 first_byte, WordFormat format) {
  if (format != WordFormat::suppressed) return 4;
  return (3 + static_cast<u32>(first_byte >= 0x40) - static_cast<u32>(first_byte - 0x10 < 0x10));
}

/// Of a suppressed word whose top three bits are 0: an ADC count, perhaps with the one before.
TRIGFARM_HD constexpr Digi decode_plain_word(u32 word) {
  const u32 if_adcm1 = bits<28, 28>(word) - 1;
  return {
      .adcm1 = bits<27, 18>(word) & if_adcm1, .adc = bits<9, 0>(word >> (18 - (10 & if_adcm1))), .if_adcm1 = if_adcm1};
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
            .if_adcm1 = ~0U};
  }
  Digi digi = decode_plain_word(word);
  digi.tctp = bits<29, 28>(word) == 2 ? 1 : 0;
  digi.toa = bits<29, 28>(word) == 3 ? bits<17, 8>(word) : 0;
  return digi;
}

/// The share of one eRx in a packet.
struct Part {
  u64 channels = 0;
  u32 common_mode = 0;
  u32 position = 0;  ///< Of the first channel word, in bytes.
  WordFormat format = WordFormat::suppressed;

  [[nodiscard]] TRIGFARM_HD float mean_common_mode() const { return 0.5F * static_cast<float>(common_mode); }
};

class Packet {
 public:
  /// `bytes` starts at a header whose length fits in it, and is not above the longest.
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

  /// Opens the part that follows `before`, once all of that is taken. The first follows an empty Part.
  TRIGFARM_HD Part next_part(u32 erx, const Part& before) {
    if (!bit(enabled_, erx)) return {.position = before.position};
    const u32 position = round_up(before.position, 4);
    if (position >= end()) return {.position = overrun};
    first_words_[erx] = static_cast<u16>(position / 4);
    return part(erx);
  }

  /// Whether the parts, up to this one and all of it, fill the body exactly.
  [[nodiscard]] TRIGFARM_HD bool ends_with(const Part& last) const { return round_up(last.position, 4) == end(); }

  /// Opens all parts, and returns whether they fill the body exactly.
  TRIGFARM_HD bool find_parts() {
    Part found;
    for (u32 left = enabled_; left != 0; left &= left - 1) {
      found = next_part(lowest_bit(left), found);
      for (u32 count = count_bits(found.channels); count > 0; --count) take(found);
    }
    return ends_with(found);
  }

  /// A part that has been opened, from its start. Empty for an eRx that is not enabled.
  [[nodiscard]] TRIGFARM_HD Part part(u32 erx) const {
    if (!bit(enabled_, erx)) return {};
    const u32 index = first_words_[erx];
    const u32 first = body_.word(index);
    const bool is_empty = bit(first, 25);
    const WordFormat unsuppressed =
        bit(characterised_, erx) ? WordFormat::characterisation : WordFormat::passed_through;
    return {.channels = is_empty ? 0 : (u64{bits<4, 0>(first)} << 32) | body_.word(index + 1),
            .common_mode = bits<24, 15>(first) + bits<14, 5>(first),
            .position = 4 * (index + (is_empty ? 1 : 2)),
            .format = header_.passes_through() ? unsuppressed : WordFormat::suppressed};
  }

  /// Decodes the part's next channel word. Beyond the body it gives an empty digi, and ends_with() will fail.
  TRIGFARM_HD Digi take(Part& part) const {
    if (part.position >= end()) {
      part.position = overrun;
      return {};
    }
    const u32 word = body_.peek(part.position);
    part.position += word_size(body_.byte_at(part.position), part.format);
    return decode_word(word, part.format);
  }

  /// For a suppressed part.
  [[nodiscard]] TRIGFARM_HD bool next_is_plain(const Part& part) const {
    return part.position < end() && body_.byte_at(part.position) < 0x20;
  }

  /// As take(), if the next word is plain.
  TRIGFARM_HD Digi take_plain(Part& part) const {
    const u32 word = body_.peek(part.position);
    part.position += word_size(body_.byte_at(part.position), WordFormat::suppressed);
    return decode_plain_word(word);
  }

  /// The digi of a channel that the part holds.
  [[nodiscard]] TRIGFARM_HD Digi find(Part part, u32 channel) const {
    for (u32 before = count_bits(part.channels & ((u64{1} << channel) - 1)); before > 0; --before) take(part);
    return take(part);
  }

 private:
  static constexpr u32 overrun = 4 * (PacketHeader::longest + 1);

  [[nodiscard]] TRIGFARM_HD u32 end() const { return 4 * body_.words; }

  PacketHeader header_;
  FastestBody body_;
  u32 enabled_;
  u32 characterised_;
  std::array<u16, erx_per_module> first_words_{};
};

}  // namespace trigfarm::hgcal
