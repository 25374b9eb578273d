#pragma once

#include "daemon/config.hpp"
#include "net/network.hpp"
#include "readout/wire.hpp"

namespace trigfarm {

/// One lane's connection to one source. For the lane's thread.
class SourceLink {
 public:
  /// The arguments must outlive the link.
  SourceLink(Network& network, const Config::Readout& readout, std::size_t source, std::size_t lane);
  SourceLink(const SourceLink&) = delete;
  SourceLink& operator=(const SourceLink&) = delete;
  ~SourceLink();

  void subscribe(u16 slice, bool wanted);
  void send(const wire::Ack& ack);
  [[nodiscard]] std::shared_ptr<zmq::message_t> receive();
  /// Polling ZeroMQ's descriptor costs far less than polling its socket. But the descriptor tells only of changes, and
  /// any use of the socket may swallow one. So wait on it only while may_have_input() is false.
  [[nodiscard]] zmq::pollitem_t poll_item() const { return {nullptr, descriptor_, ZMQ_POLLIN, 0}; }
  [[nodiscard]] bool may_have_input() const { return may_have_input_; }

  /// Call now and then. After a protocol error, such as a frame far too large, ZeroMQ never connects again by itself.
  void keep_connected();
  [[nodiscard]] bool is_connected() const { return connected_; }

 private:
  void connect();

  Network* network_;
  const Config::Readout* readout_;
  std::size_t source_;
  zmq::socket_t socket_;
  zmq::socket_t events_;
  int descriptor_;
  bool may_have_input_ = true;
  bool connected_ = false;
  bool warned_ = false;
  std::optional<Clock::time_point> given_up_;
};

}  // namespace trigfarm
