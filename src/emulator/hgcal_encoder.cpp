#include "emulator/hgcal_encoder.hpp"

#include <algorithm>

#include "emulator/framing.hpp"

namespace trigfarm::emulator {
namespace {

using namespace hgcal;

void put_digi(BitWriter& out, const Digi& digi, WordFormat format) {
  const u32 tot = digi.tot < 512 ? digi.tot : std::min(512 + (digi.tot / 8), 1023U);
  const auto put_word = [&](u32 code, unsigned code_width, std::initializer_list<u32> fields) {
    out.put(code, code_width);
    for (const u32 field : fields) out.put(field, 10);
    out.pad_to(8);
  };
  if (format == WordFormat::characterisation) {
    put_word(digi.tctp, 2, {digi.adc, tot, digi.toa});
  } else if (format == WordFormat::passed_through) {
    put_word(digi.tctp, 2, {digi.adcm1, digi.tctp >= 2 ? tot : digi.adc, digi.toa});
  } else if (digi.tctp >= 2 || (digi.if_adcm1 != 0 && digi.toa != 0)) {
    put_word(std::max(digi.tctp, 1U), 2, {digi.adcm1, digi.tctp == 3 ? tot : digi.adc, digi.toa});
  } else if (digi.if_adcm1 != 0) {
    put_word(2 * digi.tctp, 4, {digi.adcm1, digi.adc});
  } else if (digi.toa != 0) {
    put_word(0b0011, 4, {digi.adc, digi.toa});
  } else {
    put_word(0b0001, 4, {digi.adc});
  }
}

}  // namespace

ByteVector encode_packet(std::span<const ErxData> parts, u32 marker, bool passes_through, u32 characterised) {
  constexpr u32 good_link = 0x38;
  BitWriter body;
  for (u32 index = 0; index < parts.size(); ++index) {
    const ErxData& part = parts[index];
    u64 mask = 0;
    for (const auto& [channel, digi] : part.digis) mask |= u64{1} << channel;
    body.put(good_link, 6);
    body.put(mask == 0 ? 1 : 0, 1);
    for (const u32 sample : part.common_mode) body.put(sample, 10);
    if (mask != 0) body.put(mask, channels_per_erx);
    const WordFormat unsuppressed =
        bit(characterised, index) ? WordFormat::characterisation : WordFormat::passed_through;
    for (const auto& [channel, digi] : part.digis)
      put_digi(body, digi, passes_through ? unsuppressed : WordFormat::suppressed);
    body.pad_to(32);
  }
  static constexpr CrcTable table = make_crc_table();
  const auto words = static_cast<u32>(body.bytes().size() / 4);
  ByteVector stored;
  append_swizzled(stored, body.bytes(), 7);
  body.put(PacketBody{stored, words}.crc(table), 32);

  constexpr u32 expected_and_matched = (1U << 12) | (1U << 7);
  ByteVector packet;
  append(packet,
         u64{(marker << 23) | ((words + 1) << 14) | (passes_through ? 1U << 13 : 0) | expected_and_matched} << 32);
  append_swizzled(packet, body.bytes(), 7);
  return packet;
}

u64 capture_block_header(u32 marker, u32 active) {
  u64 header = u64{marker} << 57;
  for (u32 slot = 0; slot < slots_per_block; ++slot) header |= bit(active, slot) ? 0 : u64{7} << (3 * slot);
  return header;
}

}  // namespace trigfarm::emulator
