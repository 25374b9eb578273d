#include "daemon/delivery.hpp"

#include <algorithm>

namespace trigfarm {
namespace {

constexpr std::size_t most_consumers = 1024;
/// A ROUTER is never told that a peer has gone.
constexpr Seconds forget_after{120};

}  // namespace

void GroupDelivery::add(u64 batch, std::size_t bytes, Clock::time_point now) {
  open_[batch] = {.bytes = bytes, .added = now};
  queue_.insert(batch);
}

bool GroupDelivery::ready(const std::string& consumer, std::size_t window, Clock::time_point now) {
  if (!knows(consumer) && consumers_.size() == most_consumers) {
    const auto silent = std::ranges::find_if(consumers_, [](const auto& entry) { return entry.second.silent; });
    if (silent == consumers_.end()) return false;
    consumers_.erase(silent);
  }
  Consumer& own = consumers_[consumer];
  own.window = window;
  own.heard = now;
  own.silent = false;
  return true;
}

bool GroupDelivery::acknowledge(const std::string& consumer, u64 batch, Clock::time_point now) {
  Consumer& own = consumers_.at(consumer);
  own.heard = now;
  own.silent = false;
  const auto held = own.held.extract(batch);
  if (!held) return false;  // Nobody can acknowledge what it was never sent.
  own.held_bytes -= held.mapped();
  queue_.erase(batch);
  return open_.erase(batch) > 0;
}

void GroupDelivery::queue_held(const std::string& name, const Consumer& consumer) {
  for (const auto& [batch, bytes] : consumer.held) {
    if (const auto own = open_.find(batch); own != open_.end() && own->second.holder == name) queue_.insert(batch);
  }
}

void GroupDelivery::forget(const std::string& consumer) {
  if (const auto gone = consumers_.extract(consumer)) queue_held(gone.key(), gone.mapped());
}

void GroupDelivery::expire(Clock::time_point now) {
  for (auto& [name, consumer] : consumers_) {
    consumer.silent = now - consumer.heard >= silence;
    if (consumer.silent) queue_held(name, consumer);
  }
  std::erase_if(consumers_, [&](const auto& entry) { return now - entry.second.heard >= forget_after; });
  for (const auto& [number, batch] : open_) {
    if (batch.sent && now - *batch.sent >= limits_.redeliver_after) queue_.insert(number);
  }
}

void GroupDelivery::dispatch(const Send& send, Clock::time_point now) {
  const auto load = [](const Consumer& consumer) { return std::pair{consumer.held.size(), consumer.last_turn}; };
  for (auto next = queue_.begin(); next != queue_.end();) {
    const u64 number = *next;
    Batch& batch = open_.at(number);
    auto chosen = consumers_.end();
    bool any_room = false;
    for (auto candidate = consumers_.begin(); candidate != consumers_.end(); ++candidate) {
      const Consumer& own = candidate->second;
      const bool fits = own.held.empty() || own.held_bytes + batch.bytes <= limits_.consumer_bytes;
      if (own.silent || own.held.size() >= own.window || !fits) continue;
      any_room = true;
      if (!own.held.contains(number) && (chosen == consumers_.end() || load(own) < load(chosen->second)))
        chosen = candidate;
    }
    if (!any_room) return;
    if (chosen == consumers_.end()) {  // All that have room hold this one already.
      ++next;
    } else if (!send(chosen->first, number, batch.sent.has_value())) {
      forget(chosen->first);
      next = queue_.begin();
    } else {
      batch.sent = now;
      batch.holder = chosen->first;
      chosen->second.held[number] = batch.bytes;
      chosen->second.held_bytes += batch.bytes;
      chosen->second.last_turn = ++turns_;
      next = queue_.erase(next);
    }
  }
}

std::size_t GroupDelivery::live_consumers() const {
  return std::ranges::count_if(consumers_, [](const auto& entry) { return !entry.second.silent; });
}

std::optional<Clock::time_point> GroupDelivery::oldest() const {
  return open_.empty() ? std::nullopt : std::optional{open_.begin()->second.added};
}

}  // namespace trigfarm
