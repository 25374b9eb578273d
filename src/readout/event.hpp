#pragma once

#include <memory>
#include <vector>

#include "common/clock.hpp"
#include "readout/faults.hpp"
#include "readout/frd.hpp"

namespace trigfarm {

/// A built event whose bytes still lie where they arrived.
struct Event {
  struct Part {
    Record record;
    std::shared_ptr<const void> owner;  ///< Keeps the payload alive.
  };

  EventKey key;
  u32 lumi = 0;
  std::vector<Part> parts;  ///< In source order.
  std::vector<EventFault> faults;
  Clock::time_point arrived;     ///< Of its last record.
  Clock::duration build_time{};  ///< From its first record to its last.
  u64 source_time_ns = 0;        ///< When it entered its sources, since 1970; 0 if unknown.

  [[nodiscard]] Section section() const { return {key.run, lumi}; }
  [[nodiscard]] std::size_t payload_bytes() const {
    std::size_t total = 0;
    for (const Part& part : parts) total += part.record.payload.size();
    return total;
  }
};

/// An event of one record, which arrives now.
inline Event event_of(const Record& record, std::shared_ptr<const void> owner = {}) {
  return {.key = record.key, .lumi = record.lumi, .parts = {{record, std::move(owner)}}, .arrived = Clock::now()};
}

}  // namespace trigfarm
