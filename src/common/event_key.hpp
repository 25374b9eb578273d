#pragma once

#include <compare>

#include "common/bytes.hpp"

namespace trigfarm {

struct EventKey {
  u32 run = 0;
  u64 event = 0;
  friend auto operator<=>(const EventKey&, const EventKey&) = default;
};

/// A lumi section: the finest step at which conditions change.
struct Section {
  u32 run = 0;
  u32 lumi = 0;
  friend auto operator<=>(const Section&, const Section&) = default;
};

}  // namespace trigfarm
