#include "emulator/source.hpp"

#include "common/random_id.hpp"

namespace trigfarm::emulator {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_kept_messages = 4096;
/// Large enough for ZeroMQ's cost for each message not to matter, and small enough to stay in cache.
constexpr std::size_t full_message_bytes = std::size_t{256} * 1024;
constexpr auto heartbeat_period = 100ms;
constexpr auto heartbeat_precision = 20ms;

}  // namespace

Source::Source(Network& network, const std::string& address, u16 slices, std::size_t budget_bytes)
    : socket_{network.make_socket(zmq::socket_type::xpub)},
      instance_{random_id()},
      budget_bytes_{budget_bytes},
      slices_(slices) {
  for (u16 number = 0; number < slices; ++number) slices_[number].number = number;
  // No ZMQ_XPUB_NODROP: a frozen node would block its successor. What is dropped is sent again.
  socket_.set(zmq::sockopt::sndhwm, static_cast<int>((2 * (most_kept_messages + slices)) + 1));
  socket_.set(zmq::sockopt::xpub_verbose, true);
  socket_.set(zmq::sockopt::maxmsgsize, i64{4096});
  socket_.set(zmq::sockopt::linger, 1000);
  network.bind(socket_, address);
}

bool Source::has_room() const { return kept_bytes_ < budget_bytes_ && kept_messages_ + 1 < most_kept_messages; }

wire::DataHeader Source::header_for(const Slice& slice) const {
  return {.slice = slice.number,
          .slices = static_cast<u16>(slices_.size()),
          .instance = instance_,
          .sequence = slice.next(),
          .oldest = slice.oldest,
          .horizon_run = horizon_.run,
          .round = slice.round,
          .horizon_event = horizon_.event};
}

void Source::add(const Record& record) {
  const u16 slice = wire::slice_of(record.key.event, static_cast<u16>(slices_.size()));
  if (slice != pending_slice_) flush();
  if (!pending_) {
    pending_ = std::make_shared<ByteVector>();
    pending_->reserve(std::max(last_message_bytes_ + (last_message_bytes_ / 8), record.payload.size() + 128));
    pending_->resize(sizeof(wire::DataHeader));
    pending_slice_ = slice;
    pending_since_ns_ = unix_time_ns();
  }
  append_record(*pending_, record);
  horizon_ = std::max(horizon_, record.key);
  if (pending_->size() >= full_message_bytes) flush();
}

void Source::flush() {
  if (!pending_) return;
  Slice& slice = slices_[pending_slice_];
  wire::DataHeader header = header_for(slice);
  header.time_ns = pending_since_ns_;
  store(*pending_, 0, header);
  last_message_bytes_ = pending_->size();
  kept_bytes_ += pending_->capacity();
  ++kept_messages_;
  slice.kept.push_back(std::move(pending_));
  send(slice, slice.kept.back());
  serve(0ms);
}

void Source::send(Slice& slice, const std::shared_ptr<ByteVector>& message) {
  socket_.send(lend(*message, message), zmq::send_flags::none);
  slice.last_sent = Clock::now();
}

void Source::send_heartbeat(Slice& slice) {
  const wire::DataHeader header = header_for(slice);
  socket_.send(zmq::const_buffer{&header, sizeof header});
  slice.last_sent = Clock::now();
}

void Source::end_run(u32 run) {
  flush();
  horizon_ = {run, wire::end_of_run};
  for (Slice& slice : slices_) send_heartbeat(slice);
}

void Source::serve(std::chrono::milliseconds timeout) {
  flush();
  if (timeout > 0ms) {
    std::array items{zmq::pollitem_t{socket_.handle(), 0, ZMQ_POLLIN, 0}};
    wait_for_input(items, std::min<std::chrono::milliseconds>(timeout, heartbeat_precision));
  }
  read_acks();
  const auto now = Clock::now();
  if (now < next_heartbeats_) return;
  next_heartbeats_ = now + (heartbeat_precision / 2);
  for (Slice& slice : slices_) {
    if (now - slice.last_sent >= heartbeat_period - heartbeat_precision) send_heartbeat(slice);
  }
}

void Source::read_acks() {
  for (zmq::message_t message; socket_.recv(message, zmq::recv_flags::dontwait);) {
    const Bytes bytes = bytes_of(message);
    if (const auto ack = wire::parse<wire::Ack>(bytes)) {
      take_ack(*ack);
    } else if (!bytes.empty() && bytes.front() == 1) {  // A subscription. A heartbeat shows the node what it lacks.
      has_subscriber_ = true;
      const std::size_t slice = bytes.size() > wire::topic_bytes ? load<u16>(bytes, wire::topic_bytes - 1) : 0;
      if (slice < slices_.size()) send_heartbeat(slices_[slice]);
    }
  }
}

void Source::take_ack(const wire::Ack& ack) {
  if (ack.instance != instance_ || ack.slice >= slices_.size()) return;
  Slice& slice = slices_[ack.slice];
  for (; slice.oldest < ack.done && !slice.kept.empty(); ++slice.oldest) {
    kept_bytes_ -= slice.kept.front()->capacity();
    --kept_messages_;
    slice.kept.pop_front();
  }
  if ((ack.flags & wire::Ack::send_again) == 0 || ack.round != slice.round) return;
  ++slice.round;
  for (u64 sequence = std::max(ack.next, slice.oldest); sequence < slice.next(); ++sequence) {
    const auto copy =
        std::make_shared<ByteVector>(*slice.kept[sequence - slice.oldest]);  // ZeroMQ may still read the first.
    auto header = load<wire::DataHeader>(*copy, 0);
    header.oldest = slice.oldest;
    header.round = slice.round;
    store(*copy, 0, header);
    send(slice, copy);
  }
  send_heartbeat(slice);
}

}  // namespace trigfarm::emulator
