#pragma once

#include <deque>
#include <map>
#include <set>

#include "common/clock.hpp"
#include "net/network.hpp"
#include "readout/frd.hpp"
#include "readout/wire.hpp"

namespace trigfarm::emulator {

/// The sending side of the fragment protocol: it keeps each message until a node is done with it. For one thread.
class Source {
 public:
  Source(Network& network, std::span<const std::string> addresses, std::size_t index, u16 slices,
         std::size_t budget_bytes);

  /// False while the budget is used up.
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] std::size_t subscribed_slices() const { return subscribed_.size(); }
  [[nodiscard]] bool all_acknowledged() const { return kept_messages_ == 0 && !pending_; }

  /// Queues a record, for the slice of its key. Keys should ascend; one that does not is a late record.
  /// With `is_constant`, the bytes at the payload's address never change, so a used message that holds them is refilled
  /// without a copy. A real source has its data put there by DMA, and the copy would load the machine under test.
  void add(const Record& record, bool is_constant = false);
  /// Sends the message under way if `key` belongs in another. Call it before has_room(), which then counts that
  /// message.
  void turn_to(EventKey key);
  void flush();
  void end_run(u32 run);
  /// Flushes, and for up to `timeout` waits for acks and answers them. Sends the heartbeats that are due.
  void serve(std::chrono::milliseconds timeout);

 private:
  struct Message {
    ByteVector bytes;
    std::size_t size = 0;  ///< Beyond it, `bytes` holds what the message held before.
    std::vector<std::pair<const u8*, std::size_t>> payloads;  ///< Where each came from, if constant, and its offset.
    std::size_t records = 0;
    std::atomic<bool> lent{false};
  };
  using MessagePointer = std::shared_ptr<Message>;

  struct Slice {
    u16 number = 0;
    u32 round = 0;
    u64 oldest = 0;
    std::deque<MessagePointer> kept;

    [[nodiscard]] u64 next() const { return oldest + kept.size(); }
  };

  [[nodiscard]] wire::DataHeader header_for(const Slice& slice) const;
  MessagePointer start_message(const u8* first_payload);
  void retire(MessagePointer message);
  void send_heartbeat(const Slice& slice);
  void read_acks();
  void take_ack(const wire::Ack& ack);

  zmq::socket_t socket_;
  u64 instance_;
  std::size_t budget_bytes_;
  std::vector<Slice> slices_;
  EventKey horizon_;
  MessagePointer pending_;
  std::map<const u8*, std::vector<MessagePointer>> spare_;  ///< By their first payload.
  std::size_t spare_bytes_ = 0;
  ByteVector record_header_;
  u16 pending_slice_ = 0;
  u64 pending_since_ns_ = 0;
  std::size_t kept_bytes_ = 0;
  std::size_t kept_messages_ = 0;
  std::set<std::size_t> subscribed_;  ///< At any time so far.
  Clock::time_point next_heartbeats_;
};

}  // namespace trigfarm::emulator
