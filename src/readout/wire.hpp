#pragma once

#include <array>
#include <limits>
#include <optional>

#include "common/event_key.hpp"

// The messages between a source and a node, as docs/protocols.md lays them out.
namespace trigfarm::wire {

using Magic = std::array<char, 4>;

/// As a horizon's event number, it ends the run.
inline constexpr u64 end_of_run = std::numeric_limits<u64>::max();
inline constexpr u64 events_per_turn = 16;
/// A subscription is this many bytes of the header: magic and slice.
inline constexpr std::size_t topic_bytes = 6;

constexpr u16 slice_of(u64 event, u16 slices) { return static_cast<u16>(event / events_per_turn % slices); }

struct DataHeader {
  Magic magic{'T', 'F', 'D', '1'};
  u16 slice = 0;
  u16 slices = 1;
  u64 instance = 0;
  u64 sequence = 0;
  u64 oldest = 0;
  u32 horizon_run = 0;
  u32 round = 0;
  u64 horizon_event = 0;
  u64 time_ns = 0;
  u64 reserved = 0;

  [[nodiscard]] EventKey horizon() const { return {horizon_run, horizon_event}; }
};
static_assert(sizeof(DataHeader) == 64);

struct Ack {
  static constexpr u16 send_again = 1;

  Magic magic{'T', 'F', 'A', '1'};
  u16 slice = 0;
  u16 flags = 0;
  u64 instance = 0;
  u64 done = 0;
  u64 next = 0;
  u32 round = 0;
  u32 reserved = 0;
};
static_assert(sizeof(Ack) == 40);

template <typename Header>
std::optional<Header> parse(Bytes message) {
  if (message.size() < sizeof(Header)) return std::nullopt;
  const auto header = load<Header>(message, 0);
  return header.magic == Header{}.magic ? std::optional{header} : std::nullopt;
}

}  // namespace trigfarm::wire
