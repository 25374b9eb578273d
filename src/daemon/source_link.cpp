#include "daemon/source_link.hpp"

#include <spdlog/spdlog.h>

#include "common/error.hpp"
#include "common/random_id.hpp"
#include "common/text.hpp"

namespace trigfarm {
namespace {

using namespace std::chrono_literals;

/// A frame above the limit is still read, up to this size, so that it can be refused and acknowledged.
i64 largest_frame(std::size_t limit) { return static_cast<i64>(std::max(2 * limit, 256 * mebibyte)); }

}  // namespace

SourceLink::SourceLink(Network& network, const Config::Readout& readout, std::size_t source, std::size_t lane)
    : network_{&network},
      readout_{&readout},
      source_{source},
      socket_{network.make_socket(zmq::socket_type::xsub)},
      events_{network.make_socket(zmq::socket_type::pair)},
      descriptor_{socket_.get(zmq::sockopt::fd)} {
  socket_.set(zmq::sockopt::rcvhwm, 16);       // What waits in ZeroMQ is outside the node's budget.
  socket_.set(zmq::sockopt::sndhwm, 100'000);  // Acks that pile up must not crowd out a subscription.
  socket_.set(zmq::sockopt::linger, 200);
  socket_.set(zmq::sockopt::maxmsgsize, largest_frame(readout.max_message_bytes));
  // Knocking ten times a second at sources that are down would be most of an idle node's work.
  socket_.set(zmq::sockopt::reconnect_ivl_max,
              static_cast<int>(std::clamp(100 * readout.source_timeout.count(), 100.0, 500.0)));
  network.spread(socket_, (lane * readout.sources.size()) + source);
  const std::string monitor = fmt::format("inproc://source-{}", random_id());
  constexpr int watched = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED;
  if (zmq_socket_monitor(socket_.handle(), monitor.c_str(), watched) != 0) throw zmq::error_t{};
  events_.set(zmq::sockopt::rcvhwm, 0);  // A full queue would block ZeroMQ's I/O thread.
  events_.connect(monitor);
  connect();
}

SourceLink::~SourceLink() { zmq_socket_monitor(socket_.handle(), nullptr, 0); }

void SourceLink::connect() { network_->connect(socket_, readout_->sources[source_], readout_->source_keys[source_]); }

void SourceLink::subscribe(u16 slice, bool wanted) {
  const wire::DataHeader header{.slice = slice};
  ByteVector message{static_cast<u8>(wanted)};
  append_bytes(message, bytes_of(std::span{&header, 1}).first(wire::topic_bytes));
  socket_.send(zmq::buffer(message), zmq::send_flags::dontwait);
  may_have_input_ = true;
}

void SourceLink::send(const wire::Ack& ack) {
  socket_.send(zmq::const_buffer{&ack, sizeof ack}, zmq::send_flags::dontwait);
  may_have_input_ = true;
}

std::shared_ptr<zmq::message_t> SourceLink::receive() {
  zmq::message_t message;
  may_have_input_ = socket_.recv(message, zmq::recv_flags::dontwait).has_value();
  return may_have_input_ ? std::make_shared<zmq::message_t>(std::move(message)) : nullptr;
}

void SourceLink::keep_connected() {
  for (auto frames = receive_frames(events_); !frames.empty(); frames = receive_frames(events_)) {
    const auto event = load<u16>(bytes_of(frames.front()), 0);
    connected_ = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    given_up_ = event == ZMQ_EVENT_DISCONNECTED ? std::optional{Clock::now()} : std::nullopt;
  }
  if (!given_up_ || Clock::now() - *given_up_ < 500ms) return;
  may_have_input_ = true;
  // Disconnecting would drop the messages that are still to be read.
  if ((socket_.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0) return;
  if (!std::exchange(warned_, true)) {
    spdlog::error(
        "source {} ({}) broke the protocol: its keys or socket type differ, or a frame is far beyond [readout] "
        "max_message_mib",
        source_, quote(readout_->sources[source_]));
  }
  given_up_.reset();
  zmq_disconnect(socket_.handle(), readout_->sources[source_].c_str());
  connect();
}

}  // namespace trigfarm
