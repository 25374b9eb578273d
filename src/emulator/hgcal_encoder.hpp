#pragma once

#include <map>

#include "reco/hgcal/packet.hpp"

namespace trigfarm::emulator {

struct ErxData {
  std::array<u32, 2> common_mode{};
  std::map<u32, hgcal::Digi> digis;  ///< By channel. `tot` is the expanded value, which the encoding may round.
};

/// An ECON-D packet, in whole 64-bit words. It has one part for each element of `parts`. In a packet that passes
/// through, `characterised` has a bit for each part in characterisation mode.
ByteVector encode_packet(std::span<const ErxData> parts, u32 marker, bool passes_through, u32 characterised = 0);

/// The header of a capture block in which the slots of `active` are normal and the others unused.
u64 capture_block_header(u32 marker, u32 active);

}  // namespace trigfarm::emulator
