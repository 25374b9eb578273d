#pragma once

#include <array>
#include <string_view>

#include "common/bytes.hpp"

namespace trigfarm {

/// The faults that belong to no detector.
enum class DaqFault : u8 {
  missing_source,
  bad_event_checksum,
  truncated_event,
  event_too_large,
  event_quarantined,
  no_conditions,
  bad_fed_trailer,
  bad_fed_header,
  bad_fed_length,
  bad_fed_crc,
  fed_link_error,
  duplicate_fed,
  event_id_mismatch,
};

inline constexpr auto daq_fault_names = std::to_array<std::string_view>(
    {"missing_source", "bad_event_checksum", "truncated_event", "event_too_large", "event_quarantined", "no_conditions",
     "bad_fed_trailer", "bad_fed_header", "bad_fed_length", "bad_fed_crc", "fed_link_error", "duplicate_fed",
     "event_id_mismatch"});

/// The `fed` of a fault that concerns a whole record.
inline constexpr i64 no_fed = -1;

struct EventFault {
  i64 fed;
  DaqFault fault;
  friend bool operator==(const EventFault&, const EventFault&) = default;
};

}  // namespace trigfarm
