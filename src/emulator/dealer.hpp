#pragma once

#include <unordered_map>

#include "emulator/playlist.hpp"

namespace trigfarm::emulator {

/// Picks one source's share out of whole events: the FEDs whose id leaves its number as the remainder.
/// Damage that hides the FEDs goes to source 0, so that a node finds the faults that `process` does.
class Dealer {
 public:
  Dealer(std::size_t source, std::size_t sources) : source_{source}, sources_{sources} {}

  /// Valid until the next call.
  Record share_of(const Cue& cue);
  /// Whether a record that share_of() gave stays valid, and as it is.
  [[nodiscard]] bool is_constant(const Record& record) const { return record.payload.data() != latest_.payload.data(); }

 private:
  struct Share {
    ByteVector payload;
    u32 checksum = 0;
  };
  void deal(const Event& event, Share& share) const;

  std::size_t source_;
  std::size_t sources_;
  std::unordered_map<const Event*, Share> remembered_;
  std::size_t remembered_bytes_ = 0;
  Share latest_;
};

}  // namespace trigfarm::emulator
