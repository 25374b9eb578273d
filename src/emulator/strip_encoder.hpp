#pragma once

#include "emulator/framing.hpp"
#include "reco/strips/format.hpp"

namespace trigfarm::emulator {

struct StripFormat {
  u32 mode = 0xA;
  u32 packet_code = 0xEA;
  bool full_debug = true;
  bool swapped = false;
};

struct StripSample {
  u8 strip = 0;
  u16 value = 0;  ///< As stored, before any shift.
};

/// Each channel's samples, by ascending strip.
using FedSamples = std::array<std::vector<StripSample>, strips::channels_per_fed>;

/// The payload of a sound fragment with all units present.
ByteVector encode_strips(const FedSamples& samples, StripFormat format = {});

}  // namespace trigfarm::emulator
