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
TRIGFARM_HD constexpr Digi decode_plain_word(u32 word, u32 lacks_adcm1) {
  const u32 if_adcm1 = lacks_adcm1 - 1;
  return {.adcm1 = bits<27, 18>(word) & if_adcm1,
          .adc = bits<9, 0>(word >> (8 + (10 * lacks_adcm1))),
          .if_adcm1 = if_adcm1};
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
  Digi digi = decode_plain_word(word, bits<28, 28>(word));
  digi.tctp = bits<29, 28>(word) == 2 ? 1 : 0;
  digi.toa = bits<29, 28>(word) == 3 ? bits<17, 8>(word) : 0;
  return digi;
}

/// The share of one eRx in a packet.
struct Part {
  u64 channels = 0;
  u32 erx = 0;
  u32 common_mode = 0;
  u32 position = 0;  ///< Of the first channel word, in bytes.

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
    if (!body_.crc_holds(table)) return mask_of(Fault::bad_crc);
    return header_.has_bad_links() || (require_match && !header_.counters_match()) ? mask_of(Fault::bad_quality) : 0;
  }

  /// Opens the part that follows `before`, once all of that is taken. The first follows an empty Part.
  TRIGFARM_HD Part next_part(u32 erx, const Part& before) {
    if (!bit(enabled_, erx)) return {.erx = erx, .position = before.position};
    const u32 position = round_up(before.position, 4);
    if (position >= end_) return {.erx = erx, .position = overrun};
    starts_[erx] = static_cast<u16>(position);
    return part_at(erx, position);
  }

  /// Whether the parts, up to this one and all of it, fill the body exactly.
  [[nodiscard]] TRIGFARM_HD bool ends_with(const Part& last) const { return round_up(last.position, 4) == end_; }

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
    return bit(enabled_, erx) ? part_at(erx, starts_[erx]) : Part{.erx = erx};
  }

  [[nodiscard]] TRIGFARM_HD bool is_suppressed() const { return !header_.passes_through(); }

  /// Decodes the part's next channel word. Beyond the body it gives an empty digi, and ends_with() will fail.
  TRIGFARM_HD Digi take(Part& part) const {
    if (part.position >= end_) {
      part.position = overrun;
      return {};
    }
    const u32 word = body_.peek(part.position);
    part.position += word_size(body_.byte_at(part.position), format_of(part));
    return decode_word(word, format_of(part));
  }

  /// For a suppressed part.
  [[nodiscard]] TRIGFARM_HD bool next_is_plain(const Part& part) const {
    return part.position < end_ && body_.byte_at(part.position) < 0x20;
  }

  /// As take(), if the next word is plain.
  TRIGFARM_HD Digi take_plain(Part& part) const {
    const u32 word = body_.peek(part.position);
    const u32 lacks_adcm1 = body_.byte_at(part.position) >> 4;
    part.position += 3 - lacks_adcm1;
    return decode_plain_word(word, lacks_adcm1);
  }

  /// The digi of a channel that the part holds.
  [[nodiscard]] TRIGFARM_HD Digi find(Part part, u32 channel) const {
    for (u32 before = count_bits(part.channels & ((u64{1} << channel) - 1)); before > 0; --before) take(part);
    return take(part);
  }

 private:
  static constexpr u32 overrun = 4 * (longest_packet + 1);

  [[nodiscard]] TRIGFARM_HD Part part_at(u32 erx, u32 position) const {
    const u64 words = body_.two_words(position);
    const u64 if_any = bits<57, 57>(words) - u64{1};
    return {.channels = words & (if_any >> (64 - channels_per_erx)),
            .erx = erx,
            .common_mode = bits<56, 47>(words) + bits<46, 37>(words),
            .position = position + 8 - (4 * bits<57, 57>(words))};
  }

  [[nodiscard]] TRIGFARM_HD WordFormat format_of(const Part& part) const {
    if (is_suppressed()) return WordFormat::suppressed;
    return bit(characterised_, part.erx) ? WordFormat::characterisation : WordFormat::passed_through;
  }

  PacketHeader header_;
  FastestBody body_;
  u32 end_ = 4 * body_.words;
  u32 enabled_;
  u32 characterised_;
  std::array<u16, erx_per_module> starts_{};
};

}  // namespace trigfarm::hgcal
