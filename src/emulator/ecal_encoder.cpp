#include "emulator/ecal_encoder.hpp"

namespace trigfarm::emulator {
namespace {

using namespace ecal;

void append_packed(ByteVector& out, const EcalChannel& channel) {
  u16 gains = 0;
  for (u32 index = 0; index < samples_per_digi; ++index) gains |= (channel.samples[index] >> 12) << index;
  append(out, channel.channel);
  append(out, gains);
  for (u32 index = 0; index < samples_per_digi; index += 2) {
    const u32 pair = (channel.samples[index] & count_mask) | ((channel.samples[index + 1] & count_mask) << 12);
    append(out, static_cast<u16>(pair));
    append(out, static_cast<u8>(pair >> 16));
  }
}

void append_dtu_words(std::vector<u32>& words, std::span<const u32> samples) {
  while (!samples.empty()) {
    const bool small = samples.front() < 64;
    u32 word = 0;
    u32 count = 0;
    for (; count < (small ? 5U : 2U) && count < samples.size() && (samples[count] < 64) == small; ++count) {
      word |= samples[count] << (count * (small ? 6 : 13));
    }
    if (small) {
      word |= count == 5 ? 0b01U << 30 : (0b10U << 30) | (count << 24);
    } else {
      word |= count == 2 ? 0b001010U << 26 : (0b001011U << 26) | (0x0AAAU << 13);
    }
    words.push_back(word);
    samples = samples.subspan(count);
  }
}

}  // namespace

ByteVector encode_ecal(std::span<const EcalChannel> channels, Encoding encoding) {
  ByteVector payload(sizeof(PayloadHeader));
  std::vector<u32> words;
  for (const EcalChannel& channel : channels) {
    if (encoding == Encoding::packed) {
      append_packed(payload, channel);
    } else {
      append_dtu_words(words, channel.samples);
      append(payload, static_cast<u32>(channel.channel | (words.size() << 16)));
    }
  }
  append_bytes(payload, bytes_of(std::span{words}));
  store(payload, 0,
        PayloadHeader{PayloadHeader::right_magic, 1, encoding, static_cast<u16>(channels.size()),
                      static_cast<u16>(words.size())});
  return payload;
}

}  // namespace trigfarm::emulator
