#pragma once

#include "reco/ecal/format.hpp"

namespace trigfarm::emulator {

struct EcalChannel {
  u16 channel = 0;
  ecal::Samples samples{};
};

/// A fragment's payload, without its padding. Channels must ascend.
ByteVector encode_ecal(std::span<const EcalChannel> channels, ecal::Encoding encoding);

}  // namespace trigfarm::emulator
