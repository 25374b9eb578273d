#include "emulator/framing.hpp"

namespace trigfarm::emulator {

void append_swizzled(ByteVector& out, Bytes bytes, unsigned swizzle) {
  const std::size_t start = out.size();
  out.resize(start + round_up(bytes.size(), 8));
  for (std::size_t index = 0; index < bytes.size(); ++index) out[start + (index ^ swizzle)] = bytes[index];
}

void append_legacy_fragment(ByteVector& out, u32 fed, Trigger trigger, Bytes payload) {
  constexpr u64 physics_header = u64{0x51} << 56;
  constexpr u64 ready_trailer = (u64{0xA} << 60) | 0x80;
  ByteVector fragment;
  append(fragment, physics_header | (u64{bits<23, 0>(trigger.l1_id)} << 32) | (trigger.crossing << 20) | (fed << 8));
  append_swizzled(fragment, payload, 0);
  append(fragment, ready_trailer | (((fragment.size() / 8) + 1) << 32));
  store(fragment, fragment.size() - 8, fed_trailer(fragment).word | (u64{fed_crc(fragment)} << 16));
  append_bytes(out, fragment);
}

void append_rocket_fragment(ByteVector& out, u32 fed, Trigger trigger, Bytes payload) {
  const std::size_t size = round_up(payload.size(), 16);
  append(out, RocketHeader{
                  .fed = fed, .l1a_type = 1, .word = (u64{RocketHeader::marker_and_version} << 52) | trigger.l1_id});
  append_bytes(out, payload);
  out.resize(out.size() + size - payload.size());
  const u64 length = (size + rocket_framing_bytes) / 16;
  append(out, RocketTrailer{.orbit = trigger.orbit,
                            .word = (u64{RocketTrailer::marker} << 56) | (length << 12) | trigger.crossing});
}

}  // namespace trigfarm::emulator
