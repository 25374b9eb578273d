#pragma once

#include <optional>
#include <vector>

#include "readout/faults.hpp"
#include "readout/fed.hpp"

namespace trigfarm {

struct Fragment {
  Bytes bytes;
  std::size_t position = 0;  ///< Of its first byte, in the event or the batch.
  u32 fed = 0;
  u32 l1_id = 0;  ///< The low 24 bits.
  FragmentKind kind = FragmentKind::legacy;
  bool link_error = false;
};

struct WalkResult {
  std::optional<DaqFault> fault;
  std::size_t unread = 0;  ///< Bytes at the start of the payload that the fault cut off.
};

/// Appends a payload's fragments in payload order. Gives up with event_too_large when `out` would exceed `most`.
WalkResult walk_payload(Bytes payload, std::vector<Fragment>& out, std::size_t most = SIZE_MAX);

struct TriggerInfo {
  u64 l1_id = 0;
  u64 orbit = 0;
  u64 tcds_event = 0;
  u16 crossing = 0;
  u16 trigger_type = 0;
};

/// From the TCDS fragment, else the first one. `fragments` are in payload order.
TriggerInfo trigger_info(std::span<const Fragment> fragments);

/// Takes an event's fragments and leaves them sorted by FED, without duplicates. Reports duplicates, link errors and
/// stray L1 ids.
void check_fragments(std::vector<Fragment>& fragments, std::vector<EventFault>& faults);

}  // namespace trigfarm
