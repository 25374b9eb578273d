#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include <zmq.hpp>

#include "common/file.hpp"
#include "net/security.hpp"

namespace trigfarm {

/// A ZeroMQ context whose sockets follow one security policy. It must outlive them.
class Network {
 public:
  Network(Security security, int io_threads);
  ~Network();

  /// With no linger, and TCP keep-alive. ZeroMQ's own heartbeats must stay off: they break a link that is held up.
  zmq::socket_t make_socket(zmq::socket_type type);
  /// Gives the socket, which is number `index` of `count` busy ones, I/O threads of its own. Call it before binding or
  /// connecting. By itself ZeroMQ puts connections that are made at the same moment on one thread.
  void spread(zmq::socket_t& socket, std::size_t index, std::size_t count = 64) const;
  void bind(zmq::socket_t& socket, const std::string& address);
  /// With keys, the server must have `server_key`; an empty one stands for the own public key.
  void connect(zmq::socket_t& socket, const std::string& address, const std::string& server_key = {});

  [[nodiscard]] u64 refused_clients() const { return refused_clients_; }

 private:
  void authenticate(zmq::socket_t& handler);

  Security security_;
  std::string public_key_;
  std::size_t io_threads_;
  zmq::context_t context_;
  std::mutex mutex_;
  std::vector<File> ipc_locks_;
  std::atomic<u64> refused_clients_{0};
  std::jthread authenticator_;
};

inline Bytes bytes_of(const zmq::message_t& message) { return {message.data<u8>(), message.size()}; }

/// A message that lends `bytes` to ZeroMQ, which keeps `owner` until it has sent them.
zmq::message_t lend(Bytes bytes, std::shared_ptr<const void> owner);

/// The frames of the next message, or none if none waits. Frames beyond the eighth are dropped.
std::vector<zmq::message_t> receive_frames(zmq::socket_t& socket);

/// Waits for the items, for `timeout` at most. A signal ends the wait early.
void wait_for_input(std::span<zmq::pollitem_t> items, std::chrono::milliseconds timeout);

}  // namespace trigfarm
