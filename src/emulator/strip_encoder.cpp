#include "emulator/strip_encoder.hpp"

#include <algorithm>

namespace trigfarm::emulator {
namespace {

void append_channel(ByteVector& stream, std::span<const StripSample> samples, StripFormat format) {
  const u32 width = strips::packing_of(format.mode, format.packet_code).width;
  const std::size_t start = stream.size();
  append<u16>(stream, 0);
  if (format.mode == 0xA || format.mode == 0xB || format.mode == 0xF) {
    stream.insert(stream.end(), {static_cast<u8>(format.packet_code), 128, 0, 128, 0});  // Two common modes.
  }
  while (!samples.empty()) {
    std::size_t count = 1;
    while (count < samples.size() && samples[count].strip == samples.front().strip + count) ++count;
    BitWriter group;
    group.put(samples.front().strip, 8);
    group.put(count, 8);
    for (const StripSample sample : samples.first(count)) {
      group.put(width == 16 ? (sample.value << 8) | (sample.value >> 8) : sample.value, width);
    }
    append_bytes(stream, group.bytes());
    samples = samples.subspan(count);
  }
  store(stream, start, static_cast<u16>(stream.size() - start));
}

}  // namespace

ByteVector encode_strips(const FedSamples& samples, StripFormat format) {
  ByteVector fe_header(format.full_debug ? 128 : 24, 0xFF);
  ByteVector stream;
  for (std::size_t unit = 0; unit < strips::units_per_fed; ++unit) {
    const std::size_t start = stream.size();
    for (const auto& channel :
         std::span{samples}.subspan(unit * strips::channels_per_unit, strips::channels_per_unit)) {
      append_channel(stream, channel, format);
    }
    if (format.full_debug) store(fe_header, (16 * unit) + 14, static_cast<u16>(stream.size() - start));
    stream.resize(round_up(stream.size(), 8));
  }
  const auto header_and_mode = static_cast<u8>((format.full_debug ? 0x10 : 0x20) | format.mode);
  ByteVector payload{0, 0, 0, 0xFF, 0xFF, 0, header_and_mode, static_cast<u8>(format.swapped ? 0xC5 : 0xED)};
  append_swizzled(payload, fe_header, format.swapped ? 4 : 0);
  append_swizzled(payload, stream, format.swapped ? 3 : 7);
  return payload;
}

}  // namespace trigfarm::emulator
