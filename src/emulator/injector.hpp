#pragma once

#include "emulator/scene.hpp"
#include "emulator/source.hpp"

namespace trigfarm::emulator {

/// The chance of each fault, for each record of each source.
struct FaultRates {
  double corrupt = 0;    ///< A bit of a fragment is flipped, under a right record checksum.
  double missing = 0;    ///< The record is never sent.
  double late = 0;       ///< It is sent after later ones.
  double duplicate = 0;  ///< One of its fragments occurs twice.
  double burst = 0;      ///< The source pauses, with heartbeats, and then catches up at full speed.
  double silence = 0;    ///< The source sends nothing at all for a while.
  Seconds burst_pause{0.2};
  Seconds silence_time{6};
};

/// Takes items such as "corrupt=0.01". Throws an Error for any other.
FaultRates parse_fault_rates(const std::vector<std::string>& items);

/// Stands between a source and its records, and spoils some.
class Injector {
 public:
  Injector(FaultRates rates, u64 seed, Source& source) : rates_{rates}, random_{seed}, source_{&source} {}

  void add(Record record, bool is_constant);
  /// Sends the records that are being held back.
  void release_late();

 private:
  bool strikes(double chance) { return chance > 0 && random_.chance(chance); }

  FaultRates rates_;
  Random random_;
  Source* source_;
  std::vector<std::pair<Record, ByteVector>> late_;
  u32 records_until_late_ = 0;
};

}  // namespace trigfarm::emulator
