#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/bytes.hpp"
#include "common/clock.hpp"

namespace trigfarm {

/// Decides which consumer of one group gets which batch, and when a batch goes to another. It has no socket or clock.
class GroupDelivery {
 public:
  struct Limits {
    Seconds redeliver_after{};
    std::size_t consumer_bytes = 0;  ///< The most that one consumer may hold.
  };
  /// Returns false if the consumer has gone. `again` tells that the batch has been sent before.
  using Send = std::function<bool(const std::string& consumer, u64 batch, bool again)>;

  static constexpr Seconds silence{3};

  explicit GroupDelivery(Limits limits) : limits_{limits} {}

  void add(u64 batch, std::size_t bytes, Clock::time_point now);
  /// Returns false if there are too many consumers to take another.
  bool ready(const std::string& consumer, std::size_t window, Clock::time_point now);
  /// Returns whether this was the group's first ack of the batch.
  bool acknowledge(const std::string& consumer, u64 batch, Clock::time_point now);
  void forget(const std::string& consumer);
  /// Queues again what silent or slow consumers hold.
  void expire(Clock::time_point now);
  void dispatch(const Send& send, Clock::time_point now);

  [[nodiscard]] bool knows(const std::string& consumer) const { return consumers_.contains(consumer); }
  [[nodiscard]] std::size_t live_consumers() const;
  [[nodiscard]] std::size_t open_batches() const { return open_.size(); }
  /// When the oldest unacknowledged batch was added.
  [[nodiscard]] std::optional<Clock::time_point> oldest() const;

 private:
  struct Batch {
    std::size_t bytes = 0;
    Clock::time_point added;
    std::optional<Clock::time_point> sent;
    std::string holder;  ///< The latest one.
  };

  struct Consumer {
    std::size_t window = 0;
    Clock::time_point heard;
    bool silent = false;
    std::map<u64, std::size_t> held;  ///< With their bytes, until it acknowledges them itself.
    std::size_t held_bytes = 0;
    u64 last_turn = 0;
  };

  void queue_held(const std::string& name, const Consumer& consumer);

  Limits limits_;
  std::map<u64, Batch> open_;
  std::set<u64> queue_;
  std::map<std::string, Consumer> consumers_;
  u64 turns_ = 0;
};

}  // namespace trigfarm
