#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "readout/event.hpp"
#include "readout/wire.hpp"

namespace trigfarm {

/// Counts one message's records whose results are not yet acknowledged. Only the builder's thread touches it.
struct MessageDebt {
  u64 sequence = 0;
  std::size_t records = 0;
};
using Debts = std::vector<std::shared_ptr<MessageDebt>>;

/// Call once every group of consumers has the results of the events that carried these debts.
inline void settle(const Debts& debts) {
  for (const auto& debt : debts) --debt->records;
}

struct BuiltEvent {
  Event event;
  Debts debts;
  std::size_t cost = 0;          ///< Bytes of memory that it holds.
  std::optional<u32> run_ended;  ///< If set, this marks a place in the stream and is no event.
};

/// Merges the sources' streams of one slice into events, and says what to acknowledge. It has no sockets and no timers.
class SliceBuilder {
 public:
  struct Message {
    wire::DataHeader header;
    Bytes records;
    std::shared_ptr<const void> owner;
    Clock::time_point arrived;
    bool too_large = false;  ///< Its records become event_too_large faults.
  };

  struct Outcome {
    enum class Kind : u8 { taken, repeat, ahead };
    Kind kind = Kind::taken;
    bool new_instance = false;
    bool malformed = false;
    u64 skipped = 0;  ///< Messages that were done by another node, or cannot be had.
    std::size_t records = 0;
  };

  SliceBuilder(u16 slice, std::size_t sources)
      : slice_{slice}, streams_(sources), masked_(sources), by_source_(sources) {}

  Outcome receive(std::size_t source, const Message& message);
  /// Builds every event that all sources have passed, not counting the absent ones.
  void build(const std::vector<bool>& absent);
  /// A masked source counts as having passed everything. Its later records are acknowledged and dropped.
  void set_masked(std::size_t source, bool masked) { masked_[source] = masked; }
  /// Forgets what each source had passed.
  void forget_horizons();

  /// The ack that is due to a source, if any. With `only_news`, one that would neither move `done` nor ask for anything
  /// stays due.
  std::optional<wire::Ack> take_ack(std::size_t source, bool only_news = false);

  /// Whether the lowest waiting key needs word from this source.
  [[nodiscard]] bool waits_for(std::size_t source) const;
  [[nodiscard]] std::size_t waiting_cost(std::size_t source) const { return streams_[source].waiting_cost; }
  [[nodiscard]] bool knows(std::size_t source) const { return streams_[source].instance.has_value(); }

  [[nodiscard]] const BuiltEvent* next_ready() const { return ready_.empty() ? nullptr : &ready_.front(); }
  BuiltEvent take_ready();
  [[nodiscard]] std::size_t ready_cost() const { return ready_cost_; }

 private:
  struct WaitingRecord {
    std::size_t source = 0;
    Event::Part part;
    std::shared_ptr<MessageDebt> debt;
    Clock::time_point arrived;
    u64 source_time_ns = 0;
    std::size_t cost = 0;
    bool too_large = false;
  };
  /// One event's records, as they came.
  using Records = std::vector<WaitingRecord>;

  struct Stream {
    std::optional<u64> instance;
    u64 next = 0;
    u32 round = 0;
    std::optional<EventKey> horizon;
    EventKey highest_waiting;  ///< No waiting record of this source lies beyond it.
    std::deque<std::shared_ptr<MessageDebt>> debts;
    std::size_t waiting_cost = 0;
    u64 done_sent = 0;
    bool ack_due = false;
    bool ask_again = false;
  };

  void take_records(std::size_t source, const Message& message, Outcome& outcome);
  void move_horizon(std::size_t source, EventKey horizon);
  void add(WaitingRecord record);
  void emit(std::span<WaitingRecord> records);
  void announce_ended_runs();
  /// `records` are those of `key`.
  [[nodiscard]] bool has_sent(std::size_t source, EventKey key, const Records& records) const;
  [[nodiscard]] bool has_passed(std::size_t source, EventKey key, const Records& records) const;

  u16 slice_;
  std::vector<Stream> streams_;
  std::vector<bool> masked_;
  std::vector<WaitingRecord*> by_source_;  ///< All null, except within emit().
  std::map<EventKey, Records> waiting_;
  std::deque<BuiltEvent> ready_;
  std::size_t ready_cost_ = 0;
  std::set<u32> ending_runs_;  ///< Some source has ended them, and they are not yet announced.
  std::optional<u32> last_announced_;
  std::vector<Record> parsed_;
};

}  // namespace trigfarm
