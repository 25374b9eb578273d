#include "emulator/source.hpp"

#include <algorithm>

#include "common/random_id.hpp"

namespace trigfarm::emulator {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_kept_messages = 4096;
/// Large enough for ZeroMQ's cost for each message not to matter, and small enough to stay in cache.
constexpr std::size_t full_message_bytes = std::size_t{512} * 1024;
/// Within the protocol's 100 ms, though a poll counts in whole milliseconds.
constexpr auto heartbeat_period = 98ms;

}  // namespace

Source::Source(Network& network, std::span<const std::string> addresses, std::size_t index, u16 slices,
               std::size_t budget_bytes)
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
  network.spread(socket_, index, addresses.size());
  network.bind(socket_, addresses[index]);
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

Source::MessagePointer Source::start_message(const u8* first_payload) {
  const auto found = spare_.find(first_payload);
  if (found == spare_.end() || found->second.empty()) return std::make_shared<Message>();
  MessagePointer message = std::move(found->second.back());  // The latest is the likeliest to be in cache.
  found->second.pop_back();
  spare_bytes_ -= message->bytes.capacity();
  return message;
}

void Source::retire(MessagePointer message) {
  kept_bytes_ -= message->size;
  --kept_messages_;
  if (message->lent || spare_bytes_ + message->bytes.capacity() > budget_bytes_) return;
  spare_bytes_ += message->bytes.capacity();
  spare_[message->payloads.front().first].push_back(std::move(message));
}

void Source::turn_to(EventKey key) {
  const u16 slice = wire::slice_of(key.event, static_cast<u16>(slices_.size()));
  if (slice != pending_slice_ && pending_) serve(0ms);
  pending_slice_ = slice;
}

void Source::add(const Record& record, bool is_constant) {
  turn_to(record.key);
  const u8* const origin = is_constant ? record.payload.data() : nullptr;
  if (!pending_) {
    pending_ = start_message(origin);
    pending_->size = sizeof(wire::DataHeader);
    pending_->records = 0;
    pending_since_ns_ = unix_time_ns();
  }
  Message& message = *pending_;
  record_header_.clear();
  append_record_header(record_header_, record);
  const std::pair payload{origin, message.size + record_header_.size()};
  if (origin == nullptr || message.records == message.payloads.size() || message.payloads[message.records] != payload) {
    message.payloads.resize(message.records);
    message.payloads.push_back(payload);
    message.bytes.resize(payload.second);
    append_bytes(message.bytes, record.payload);
  }
  std::ranges::copy(record_header_, &message.bytes[message.size]);
  message.size = payload.second + record.payload.size();
  ++message.records;
  horizon_ = std::max(horizon_, record.key);
  if (message.size >= full_message_bytes) serve(0ms);
}

void Source::flush() {
  if (!pending_) return;
  Slice& slice = slices_[pending_slice_];
  wire::DataHeader header = header_for(slice);
  header.time_ns = pending_since_ns_;
  const MessagePointer& message = slice.kept.emplace_back(std::move(pending_));
  store(message->bytes, 0, header);
  kept_bytes_ += message->size;
  ++kept_messages_;
  message->lent = true;
  const std::shared_ptr<const void> loan{nullptr, [message](const void*) { message->lent = false; }};
  socket_.send(lend(Bytes{message->bytes}.first(message->size), loan), zmq::send_flags::none);
}

void Source::send_heartbeat(const Slice& slice) {
  const wire::DataHeader header = header_for(slice);
  socket_.send(zmq::const_buffer{&header, sizeof header});
}

void Source::end_run(u32 run) {
  flush();
  horizon_ = {run, wire::end_of_run};
  for (const Slice& slice : slices_) send_heartbeat(slice);
}

void Source::serve(std::chrono::milliseconds timeout) {
  flush();
  if (timeout > 0ms) {
    std::array items{zmq::pollitem_t{socket_.handle(), 0, ZMQ_POLLIN, 0}};
    const auto until_heartbeats = std::chrono::ceil<std::chrono::milliseconds>(next_heartbeats_ - Clock::now());
    wait_for_input(items, std::clamp(until_heartbeats, 0ms, timeout));
  }
  read_acks();
  const auto now = Clock::now();
  if (now < next_heartbeats_) return;
  for (const Slice& slice : slices_) send_heartbeat(slice);
  // All sources beat together, so an idle node wakes once for several.
  next_heartbeats_ = now + heartbeat_period - (now.time_since_epoch() % heartbeat_period);
}

void Source::read_acks() {
  for (zmq::message_t message; socket_.recv(message, zmq::recv_flags::dontwait);) {
    const Bytes bytes = bytes_of(message);
    if (const auto ack = wire::parse<wire::Ack>(bytes)) {
      take_ack(*ack);
    } else if (!bytes.empty() && bytes.front() == 1) {  // A subscription. A heartbeat shows the node what it lacks.
      const bool names_a_slice = bytes.size() > wire::topic_bytes;
      for (const Slice& slice : slices_) {
        if (names_a_slice && load<u16>(bytes, wire::topic_bytes - 1) != slice.number) continue;
        subscribed_.insert(slice.number);
        send_heartbeat(slice);
      }
    }
  }
}

void Source::take_ack(const wire::Ack& ack) {
  if (ack.instance != instance_ || ack.slice >= slices_.size()) return;
  Slice& slice = slices_[ack.slice];
  for (; slice.oldest < ack.done && !slice.kept.empty(); ++slice.oldest) {
    retire(std::move(slice.kept.front()));
    slice.kept.pop_front();
  }
  if ((ack.flags & wire::Ack::send_again) == 0 || ack.round != slice.round) return;
  ++slice.round;
  for (u64 sequence = std::max(ack.next, slice.oldest); sequence < slice.next(); ++sequence) {
    const Message& message = *slice.kept[sequence - slice.oldest];
    zmq::message_t copy{message.bytes.data(), message.size};  // ZeroMQ may still be reading the first.
    auto header = load<wire::DataHeader>(message.bytes, 0);
    header.oldest = slice.oldest;
    header.round = slice.round;
    store({copy.data<u8>(), copy.size()}, 0, header);
    socket_.send(copy, zmq::send_flags::none);
  }
  send_heartbeat(slice);
}

}  // namespace trigfarm::emulator
