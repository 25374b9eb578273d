#pragma once

#include <deque>

#include "common/clock.hpp"
#include "net/network.hpp"
#include "readout/frd.hpp"
#include "readout/wire.hpp"

namespace trigfarm::emulator {

/// The sending side of the fragment protocol: it keeps each message until a node is done with it. For one thread.
class Source {
 public:
  Source(Network& network, const std::string& address, u16 slices, std::size_t budget_bytes);

  /// False while the budget is used up.
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool has_subscriber() const { return has_subscriber_; }
  [[nodiscard]] bool all_acknowledged() const { return kept_messages_ == 0 && !pending_; }

  /// Queues a record, for the slice of its key. Keys should ascend; one that does not is a late record.
  void add(const Record& record);
  void flush();
  void end_run(u32 run);
  /// Flushes, and for up to `timeout` waits for acks and answers them. Sends the heartbeats that are due.
  void serve(std::chrono::milliseconds timeout);

 private:
  struct Slice {
    u16 number = 0;
    u32 round = 0;
    u64 oldest = 0;
    std::deque<std::shared_ptr<ByteVector>> kept;
    Clock::time_point last_sent;

    [[nodiscard]] u64 next() const { return oldest + kept.size(); }
  };

  [[nodiscard]] wire::DataHeader header_for(const Slice& slice) const;
  void send(Slice& slice, const std::shared_ptr<ByteVector>& message);
  void send_heartbeat(Slice& slice);
  void read_acks();
  void take_ack(const wire::Ack& ack);

  zmq::socket_t socket_;
  u64 instance_;
  std::size_t budget_bytes_;
  std::vector<Slice> slices_;
  EventKey horizon_;
  std::shared_ptr<ByteVector> pending_;
  u16 pending_slice_ = 0;
  u64 pending_since_ns_ = 0;
  std::size_t last_message_bytes_ = 0;
  std::size_t kept_bytes_ = 0;
  std::size_t kept_messages_ = 0;
  bool has_subscriber_ = false;
  Clock::time_point next_heartbeats_;
};

}  // namespace trigfarm::emulator
