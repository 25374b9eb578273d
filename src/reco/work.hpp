#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "readout/fed.hpp"

namespace trigfarm {

// A detector names these in its interface, but kernels must not see their headers.
class Settings;
struct Loader;
struct Table;

/// A fragment in a batch. A detector's entries ascend by event, and then by FED.
struct FragmentEntry {
  u32 offset;  ///< A multiple of 8.
  u32 size;
  u32 first_item;
  u16 event;
  u16 unit;
};

enum class CrcPolicy : u8 { report, drop, off };

/// In a fragment's mask of faults, bit 0 is bad_fed_crc and the detector's own faults follow.
inline constexpr u32 crc_fault_mask = 1;
template <typename Fault>
TRIGFARM_HD constexpr u32 mask_of(Fault fault) {
  return 2U << static_cast<unsigned>(fault);
}

/// The last index below `count` for which `holds` is true, or 0. It must be true up to some index, and false after it.
template <typename Predicate>
TRIGFARM_HD u32 last_where(u32 count, Predicate holds) {
  u32 found = 0;
  while (count > 1) {
    const u32 half = count / 2;
    if (holds(found + half)) found += half;
    count -= half;
  }
  return found;
}

/// The threads that locate one fragment together.
struct Team {
  u32 rank = 0;
  u32 size = 1;
};

/// Some fragments of a batch, in the memory of whichever processor runs.
struct Fragments {
  const u8* batch;
  std::span<const FragmentEntry> entries;
  u32* faults;
  CrcPolicy crc_policy;

  [[nodiscard]] TRIGFARM_HD Bytes bytes(u32 fragment) const {
    return {batch + entries[fragment].offset, entries[fragment].size};
  }

  TRIGFARM_HD void raise(u32 fragment, u32 mask) const {
    if (mask == 0) return;
#ifdef __CUDA_ARCH__
    atomicOr(faults + fragment, mask);
#else
    std::atomic_ref{faults[fragment]}.fetch_or(mask, std::memory_order_relaxed);
#endif
  }

  /// For a legacy fragment, before it is located.
  TRIGFARM_HD void check_crc(u32 fragment, FedCrc sum) const {
    if (sum.value() != fed_trailer(bytes(fragment)).crc()) raise(fragment, crc_fault_mask);
  }

  [[nodiscard]] TRIGFARM_HD bool is_dropped(u32 fragment) const {
    return crc_policy == CrcPolicy::drop && (faults[fragment] & crc_fault_mask) != 0;
  }
};

/// All that a detector's two steps see. First locate() runs once for each fragment, and then process() for each item.
template <typename Detector>
struct Work {
  Fragments fragments;
  Detector::Located* located;  ///< One for each fragment. It holds junk until locate() fills it.
  Detector::Constants constants;
  std::span<const float> section_constants;

  /// process() is compiled twice: for any settings, and faster for the usual parameters with no extra columns.
  [[nodiscard]] bool is_usual(bool has_extras) const {
    return !has_extras && constants.parameters == made_usual().constants.parameters;
  }

  /// A copy in which the compiler knows the rare parameters.
  [[nodiscard]] TRIGFARM_HD Work made_usual() const {
    Work usual = *this;
    usual.constants.parameters.make_usual();
    return usual;
  }
};

}  // namespace trigfarm
