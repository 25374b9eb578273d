#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "common/bytes.hpp"

namespace trigfarm::test {

/// A parser under test, for libFuzzer and for the seeded property tests alike.
struct FuzzTarget {
  std::vector<ByteVector> seeds;
  /// Throws std::logic_error if an invariant breaks. Returns whether the input was taken without a fault.
  std::function<bool(Bytes)> run;
};

inline void require(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error{invariant};
}

FuzzTarget framing_target();
FuzzTarget wire_target();
FuzzTarget conddb_target();
FuzzTarget results_target();
/// strips, ecal or hgcal.
FuzzTarget detector_target(const std::string& name);

inline FuzzTarget make_fuzz_target(const std::string& name) {
  if (name == "framing") return framing_target();
  if (name == "wire") return wire_target();
  if (name == "conddb") return conddb_target();
  return name == "results" ? results_target() : detector_target(name);
}

}  // namespace trigfarm::test
