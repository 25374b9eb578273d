#pragma once

#include <array>

#include "reco/work.hpp"

// The payload of an ECAL barrel fragment, in both encodings.
namespace trigfarm::ecal {

enum class Fault : u8 { bad_header, bad_length, channel_order, unknown_channel, bad_samples };

inline constexpr u32 samples_per_digi = 16;
inline constexpr u32 gain_bit = 0x1000;
inline constexpr u32 count_mask = 0xFFF;
inline constexpr u32 packed_block_bytes = 28;

/// Each sample is a gain bit and a count.
using Samples = std::array<u32, samples_per_digi>;

struct Digi {
  Samples samples;
  bool switches_gain;  ///< Whether any gain bit is set.
};

enum class Encoding : u8 { packed, lite_dtu };

struct alignas(8) PayloadHeader {
  static constexpr u16 right_magic = 0xEB02;

  u16 magic;
  u8 version;
  Encoding encoding;
  u16 channels;
  u16 words;

  [[nodiscard]] TRIGFARM_HD constexpr bool is_packed() const { return encoding == Encoding::packed; }
  [[nodiscard]] TRIGFARM_HD constexpr u32 entry_offset(u32 entry) const {
    return u32{sizeof(PayloadHeader)} + (entry * (is_packed() ? packed_block_bytes : 4));
  }
};

/// Where a channel's words lie, in the LiTE-DTU encoding.
struct DtuEntry {
  u32 word;
  [[nodiscard]] TRIGFARM_HD constexpr u32 channel() const { return bits<11, 0>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 skip() const { return bits<15, 12>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 end() const { return bits<31, 16>(word); }
};

/// The mask of the fault in the header or the size, or 0.
TRIGFARM_HD inline u32 payload_fault(Bytes payload) {
  if (payload.size() < sizeof(PayloadHeader)) return mask_of(Fault::bad_header);
  const auto header = load<PayloadHeader>(payload, 0);
  if (header.magic != PayloadHeader::right_magic || header.version != 1 || header.encoding > Encoding::lite_dtu) {
    return mask_of(Fault::bad_header);
  }
  const u32 size = header.entry_offset(header.channels) + (header.is_packed() ? 0 : 4 * header.words);
  return payload.size() == round_up(size, 16) ? 0 : mask_of(Fault::bad_length);
}

TRIGFARM_HD inline u32 channel_of(Bytes payload, PayloadHeader header, u32 entry) {
  const auto word = load_aligned<u32>(payload, header.entry_offset(entry));
  return header.is_packed() ? bits<15, 0>(word) : DtuEntry{word}.channel();
}

TRIGFARM_HD inline void unpack_packed(Bytes payload, u32 offset, Digi& digi) {
  const auto word = [&](u32 index) { return load_aligned<u32>(payload, offset + (std::size_t{4} * index)); };
  TRIGFARM_UNROLL
  for (u32 sample = 0; sample < samples_per_digi; ++sample) {
    const u32 low = 1 + (12 * sample / 32);
    const u32 shift = 12 * sample % 32;
    digi.samples[sample] = bits<11, 0>((word(low) >> shift) | (shift > 20 ? word(low + 1) << (32 - shift) : 0));
  }
  const u32 gain_bits = bits<31, 16>(word(0));
  digi.switches_gain = gain_bits != 0;
  if (!digi.switches_gain) return;
  TRIGFARM_UNROLL
  for (u32 sample = 0; sample < samples_per_digi; ++sample)
    digi.samples[sample] |= bit(gain_bits, sample) ? gain_bit : 0;
}

/// How many samples a LiTE-DTU word holds, and how wide they are.
struct DtuWord {
  bool valid;
  u32 count;
  u32 width;
};

TRIGFARM_HD constexpr DtuWord classify(u32 word) {
  if (bits<31, 30>(word) == 0b01) return {true, 5, 6};
  if (bits<31, 30>(word) == 0b10) return {bits<29, 24>(word) - 1 < 4, bits<29, 24>(word), 6};
  if (bits<31, 26>(word) == 0b001010) return {true, 2, 13};
  if (bits<31, 26>(word) == 0b001011) return {true, 1, 13};
  return {bits<31, 28>(word) == 0b1101 || bits<31, 28>(word) == 0b1110, 0, 0};
}

TRIGFARM_HD inline bool unpack_lite_dtu(Bytes payload, PayloadHeader header, u32 index, Digi& digi) {
  const auto entry_at = [&](u32 entry) { return DtuEntry{load_aligned<u32>(payload, header.entry_offset(entry))}; };
  const DtuEntry entry = entry_at(index);
  const u32 begin = index == 0 ? 0 : entry_at(index - 1).end();
  if (entry.skip() > 4 || entry.end() < begin || entry.end() > header.words || entry.end() - begin > 32) return false;

  std::array<u16, 4 + samples_per_digi + 4> decoded;  // Only what is filled is read.
  u32 count = 0;
  for (u32 position = begin; count < entry.skip() + samples_per_digi; ++position) {
    if (position == entry.end()) return false;
    const auto word = load_aligned<u32>(payload, header.entry_offset(header.channels + position));
    const DtuWord kind = classify(word);
    if (!kind.valid) return false;
    // Always five, with no branch; the next word overwrites those that are not samples.
    TRIGFARM_UNROLL
    for (u32 slot = 0; slot < 5; ++slot) {
      decoded[count + slot] = static_cast<u16>((u64{word} >> (slot * kind.width)) & ((1U << kind.width) - 1));
    }
    count += kind.count;
  }
  u32 all_bits = 0;
  TRIGFARM_UNROLL
  for (u32 sample = 0; sample < samples_per_digi; ++sample) {
    digi.samples[sample] = decoded[entry.skip() + sample];
    all_bits |= digi.samples[sample];
  }
  digi.switches_gain = all_bits >= gain_bit;
  return true;
}

/// Either encoding. Returns false if the channel's words are unsound.
TRIGFARM_HD inline bool unpack(Bytes payload, PayloadHeader header, u32 entry, Digi& digi) {
  if (!header.is_packed()) return unpack_lite_dtu(payload, header, entry, digi);
  unpack_packed(payload, header.entry_offset(entry), digi);
  return true;
}

}  // namespace trigfarm::ecal
