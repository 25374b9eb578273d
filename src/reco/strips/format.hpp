#pragma once

#include "common/cached_array.hpp"
#include "reco/strips/constants.hpp"
#include "reco/work.hpp"

// The layout of a strip FED's fragment: finding its channels, and reading their samples.
namespace trigfarm::strips {

enum class Fault : u8 {
  bad_header,
  unsupported_mode,
  bad_channel_length,
  fe_overflow,
  fe_missing,
  apv_address_error,
  bad_channel_status,
  bad_channel_data,
  unordered,
};

inline constexpr u32 body_offset = 16;
inline constexpr u32 framing_bytes = 24;
inline constexpr u32 longest_stream = 65'535;
inline constexpr u32 longest_channel = 4095;

/// The second word of a fragment.
struct SpecialHeader {
  u64 word;
  [[nodiscard]] TRIGFARM_HD constexpr u32 missing_units() const { return bits<15, 8>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 overflowed_units() const { return bits<23, 16>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 enabled_units() const { return bits<31, 24>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 units_with_right_address() const { return bits<39, 32>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 emulator_address() const { return bits<47, 40>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 mode() const { return bits<51, 48>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr bool is_full_debug() const { return bits<55, 52>(word) == 1; }
  [[nodiscard]] TRIGFARM_HD constexpr bool is_apv_error() const { return bits<55, 52>(word) == 2; }
  [[nodiscard]] TRIGFARM_HD constexpr bool is_plain() const { return bits<63, 56>(word) == 0xED; }
  [[nodiscard]] TRIGFARM_HD constexpr bool is_swapped() const { return bits<63, 56>(word) == 0xC5; }
  [[nodiscard]] TRIGFARM_HD constexpr u32 fe_header_bytes() const { return is_full_debug() ? 128 : 24; }
  [[nodiscard]] TRIGFARM_HD constexpr bool has_packet_codes() const { return mode() == 0xA || mode() == 0xB; }
};

/// Bytes that are stored in another order within their 64-bit words.
struct SwizzledBytes {
  CachedArray<u8> data;
  u32 swizzle;
  TRIGFARM_HD u32 operator[](u32 offset) const { return data[offset ^ swizzle]; }
  [[nodiscard]] TRIGFARM_HD u32 u16_at(u32 offset) const { return (*this)[offset] | ((*this)[offset + 1] << 8); }
};

TRIGFARM_HD inline SwizzledBytes stream_of(Bytes fragment, SpecialHeader header) {
  return {CachedArray{fragment.data() + body_offset + header.fe_header_bytes()}, header.is_swapped() ? 3U : 7U};
}

/// A channel in the stream. One that is not to be read has length 0.
struct alignas(4) ChannelPlace {
  u16 offset;
  u16 length;
};

struct Located {
  bool readable;  ///< If not, `channels` holds junk.
  std::array<ChannelPlace, channels_per_fed> channels;
};

/// What the FE header says of one front-end unit.
struct UnitStatus {
  bool present;
  u32 good_channels;
};

TRIGFARM_HD inline UnitStatus unit_status(Bytes fragment, SpecialHeader header, u32 unit) {
  UnitStatus status{!bit(header.missing_units(), unit), 0};
  u32 width = 2;
  u64 low = 0;   // The status bits of channels 6 to 11.
  u64 high = 0;  // Of channels 0 to 5.
  if (header.is_full_debug()) {
    const auto word = [&](u32 index) {
      const auto stored = load_aligned<u64>(fragment, body_offset + (16 * unit) + (8 * index));
      return header.is_swapped() ? (stored << 32) | (stored >> 32) : stored;
    };
    width = 6;
    low = word(0);
    high = (low >> 36) | (word(1) << 28);
    status.present = bits<63, 48>(word(1)) != 0;
  } else {
    const SwizzledBytes body{CachedArray{fragment.data() + body_offset}, header.is_swapped() ? 4U : 0U};
    low = body.u16_at(3 * unit) | (body[(3 * unit) + 2] << 16);
    high = low >> 12;
  }
  const u64 all_set = (1U << width) - 1;
  for (u32 channel = 0; channel < channels_per_unit; ++channel) {
    const u64 field = (channel < 6 ? high : low) >> (width * (5 - channel % 6));
    if ((field & all_set) == all_set) status.good_channels |= 1U << channel;
  }
  return status;
}

/// The mask of the fault that the headers alone show, or 0.
TRIGFARM_HD inline u32 header_fault(Bytes fragment, bool match_cmssw) {
  if (fragment.size() < framing_bytes) return mask_of(Fault::bad_header);
  const SpecialHeader header{load_aligned<u64>(fragment, 8)};
  if (!header.is_plain() && !header.is_swapped()) return mask_of(Fault::bad_header);
  const u32 mode = header.mode();
  if (mode == 0x1 || mode == 0x2 || mode == 0x6 || mode == 0xE || (mode == 0xF && !match_cmssw)) {
    return mask_of(Fault::unsupported_mode);
  }
  const std::size_t body_size = fragment.size() - framing_bytes;
  if (mode == 0 || (!header.is_full_debug() && !header.is_apv_error()) || body_size < header.fe_header_bytes()) {
    return mask_of(Fault::bad_header);
  }
  return body_size - header.fe_header_bytes() > longest_stream ? mask_of(Fault::bad_channel_length) : 0;
}

/// Finds the channels that are in use and sound. Returns the mask of the fragment's faults.
TRIGFARM_HD inline u32 locate_channels(Bytes fragment, const Fed& fed, const Parameters& parameters, Located& located) {
  if (const u32 fault = header_fault(fragment, parameters.match_cmssw); fault != 0) return fault;
  const SpecialHeader header{load_aligned<u64>(fragment, 8)};
  const SwizzledBytes stream = stream_of(fragment, header);
  const auto stream_size = static_cast<u32>(fragment.size() - framing_bytes - header.fe_header_bytes());
  const u32 shortest_channel = header.has_packet_codes() ? 7 : 2;
  const bool checks_address = parameters.apv_emulator_check && header.emulator_address() != 0;

  u32 faults = 0;
  u32 offset = 0;
  for (u32 unit = 0; unit < units_per_fed; ++unit) {
    const UnitStatus status = unit_status(fragment, header, unit);
    const bool present = status.present && bit(header.enabled_units(), unit);
    u32 readable = fed.in_use[unit];
    const auto keep_only = [&](u32 channels, Fault fault) {
      if ((readable & ~channels) != 0) faults |= mask_of(fault);
      readable &= channels;
    };
    keep_only(present ? ~0U : 0, Fault::fe_missing);
    keep_only(!checks_address || bit(header.units_with_right_address(), unit) ? ~0U : 0, Fault::apv_address_error);
    keep_only(status.good_channels, Fault::bad_channel_status);

    for (u32 channel = 0; channel < channels_per_unit; ++channel) {
      const u32 length = present && offset + 2 <= stream_size ? stream.u16_at(offset) : 0;
      if (present && (length < shortest_channel || offset + length > stream_size)) {
        return mask_of(Fault::bad_channel_length);
      }
      if (length > longest_channel) keep_only(~(1U << channel), Fault::bad_channel_data);
      located.channels[(unit * channels_per_unit) + channel] = {static_cast<u16>(offset),
                                                                static_cast<u16>(bit(readable, channel) ? length : 0)};
      offset += length;
    }
    offset = round_up(offset, 8);
  }
  if (header.overflowed_units() != 0) return mask_of(Fault::fe_overflow);
  located.readable = true;
  return faults;
}

/// How a channel stores its samples.
struct Packing {
  u32 width;  ///< In bits.
  u32 shift;
  [[nodiscard]] TRIGFARM_HD constexpr bool is_plain_byte() const { return width == 8 && shift == 0; }
};

TRIGFARM_HD constexpr Packing packing_of(u32 mode, u32 packet_code) {
  if (mode == 0xF) return {16, 0};
  if (mode == 0x3 || mode == 0x4 || (mode == 0xA && packet_code == 0x8A)) return {10, 0};
  if (mode == 0x5 || mode == 0x7 || (mode == 0xA && packet_code == 0xAA)) return {8, 1};
  if (mode == 0x9 || mode == 0xD || (mode == 0xA && packet_code == 0xCA)) return {8, 2};
  return {8, 0};
}

/// The groups of one channel.
struct Channel {
  SwizzledBytes stream;
  u32 begin;
  u32 end;
  Packing packing;
};

/// `place` is not empty.
TRIGFARM_HD inline Channel open_channel(Bytes fragment, ChannelPlace place) {
  const SpecialHeader header{load_aligned<u64>(fragment, 8)};
  const SwizzledBytes stream = stream_of(fragment, header);
  const u32 header_bytes = header.has_packet_codes() || header.mode() == 0xF ? 7 : 2;
  const u32 packet_code = header.has_packet_codes() ? stream[place.offset + 2] : 0;
  return {stream, place.offset + header_bytes, u32{place.offset} + place.length,
          packing_of(header.mode(), packet_code)};
}

/// Calls visit(strip, sample) in ascending order, and returns the mask of the fault that ended the channel, or 0.
/// With `PlainBytes`, the packing is known when compiling.
///
/// One loop serves groups and samples, so that a GPU's threads stay in step whatever the sizes of their groups.
template <bool PlainBytes, typename Visit>
TRIGFARM_HD u32 unpack_channel(Channel channel, Visit visit) {
  constexpr u32 byte = PlainBytes ? 1 : 8;  // Positions count bits only where they must.
  const u32 width = PlainBytes ? byte : channel.packing.width;
  u32 fault = 0;
  u32 position = byte * channel.begin;
  u32 strip = 0;
  u32 group_end = 0;
  while (true) {  // Each pass takes a sample, or ends the loop.
    if (strip == group_end) {
      const u32 at = (position + byte - 1) / byte;
      if (fault != 0 || at + 2 >= channel.end) return fault;
      strip = channel.stream[at];
      if (strip < group_end) return mask_of(Fault::unordered);
      u32 count = ((channel.stream[at + 1] - 1) & 0xFF) + 1;
      position = byte * (at + 2);
      const u32 room = (byte * channel.end) - position;
      if (count * width > room || strip + count > strips_per_channel) {
        fault = mask_of(Fault::bad_channel_data);
        count = room / width < strips_per_channel - strip ? room / width : strips_per_channel - strip;
        if (count == 0) return fault;
      }
      group_end = strip + count;
    }
    u32 sample = channel.stream[position / byte];
    if (width == 10) {
      sample = bits<9, 0>(((sample << 8) | channel.stream[(position / byte) + 1]) >> (6 - position % 8));
    } else if (width == 16) {
      sample = channel.stream.u16_at(position / byte);
    } else if (!PlainBytes) {
      sample <<= channel.packing.shift;
    }
    position += width;
    visit(strip++, sample);
  }
}

}  // namespace trigfarm::strips
