#include "net/network.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <zmq_addon.hpp>

#include "common/error.hpp"
#include "common/text.hpp"
#include "net/address.hpp"

namespace trigfarm {
namespace {

constexpr int most_sockets = 65'000;
constexpr std::size_t most_frames = 8;

/// Over loopback there is no wire to keep full, and data in the kernel's queues only falls out of the caches.
/// The receiving queue must stay free to grow. A fixed one drops segments when it is full, and after a stall TCP then
/// waits so long to send them again that a source is taken for absent.
void shorten_local_queue(zmq::socket_t& socket, const std::string& address) {
  if (!address.starts_with("tcp://") || !is_loopback_host(parse_host_and_port(address).host)) return;
  socket.set(zmq::sockopt::sndbuf, 128 * 1024);
}

}  // namespace

Network::Network(Security security, int io_threads)
    : security_{std::move(security)},
      io_threads_{static_cast<std::size_t>(io_threads)},
      context_{io_threads, most_sockets} {
  if (security_.secret_key.empty()) return;
  public_key_ = public_key_of(security_.secret_key);
  security_.allowed_keys.insert(public_key_);
  zmq::socket_t handler = make_socket(zmq::socket_type::rep);
  handler.bind("inproc://zeromq.zap.01");
  authenticator_ = std::jthread{[this, socket = std::move(handler)]() mutable { authenticate(socket); }};
}

Network::~Network() { context_.shutdown(); }

void Network::authenticate(zmq::socket_t& handler) {
  try {
    while (true) {
      std::array items{zmq::pollitem_t{handler.handle(), 0, ZMQ_POLLIN, 0}};
      wait_for_input(items, std::chrono::hours{1});
      // Version, request id, domain, address, routing id, mechanism, and the client's key.
      const std::vector<zmq::message_t> request = receive_frames(handler);
      if (request.empty()) continue;
      std::array<char, 41> key{};
      const bool allowed = request.size() == 7 && request[6].size() == 32 &&
                           zmq_z85_encode(key.data(), request[6].data<u8>(), 32) != nullptr &&
                           security_.allowed_keys.contains(key.data());
      if (!allowed) ++refused_clients_;
      const zmq::const_buffer empty;
      zmq::send_multipart(handler,
                          std::array{zmq::str_buffer("1.0"), zmq::const_buffer{request[1].data(), request[1].size()},
                                     allowed ? zmq::str_buffer("200") : zmq::str_buffer("400"), empty, empty, empty});
    }
  } catch (const zmq::error_t& error) {
    if (error.num() != ETERM) throw;
  }
}

zmq::socket_t Network::make_socket(zmq::socket_type type) {
  zmq::socket_t socket{context_, type};
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 10);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, 5);
  return socket;
}

void Network::spread(zmq::socket_t& socket, std::size_t index, std::size_t count) const {
  u64 mask = 0;
  for (std::size_t thread = index % io_threads_; thread < io_threads_; thread += count) mask |= u64{1} << thread;
  socket.set(zmq::sockopt::affinity, mask);
}

void Network::bind(zmq::socket_t& socket, const std::string& address) {
  require_protected(address, security_);
  if (address.starts_with("ipc://") && !address.starts_with("ipc://@")) {  // ZeroMQ would delete whatever is there.
    const fs::path path = address.substr(6);
    if (fs::exists(path) && !fs::is_socket(path))
      fail("cannot bind {}: a file that is no socket is there", quote(address));
    File lock{path.string() + ".lock", O_RDONLY | O_CREAT};
    if (::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0)
      fail("cannot bind {}: another process has it", quote(address));
    const std::scoped_lock guard{mutex_};
    ipc_locks_.push_back(std::move(lock));
  }
  if (!public_key_.empty()) {
    socket.set(zmq::sockopt::curve_server, true);
    socket.set(zmq::sockopt::curve_secretkey, security_.secret_key);
    socket.set(zmq::sockopt::zap_domain, "trigfarm");
  }
  socket.set(zmq::sockopt::ipv6, address.starts_with("tcp://["));
  shorten_local_queue(socket, address);
  constexpr std::string_view by_name = "tcp://localhost:";  // Binding resolves no names.
  try {
    socket.bind(address.starts_with(by_name) ? "tcp://127.0.0.1:" + address.substr(by_name.size()) : address);
  } catch (const zmq::error_t& error) {
    fail("cannot bind {}: {}", quote(address), error.what());
  }
}

void Network::connect(zmq::socket_t& socket, const std::string& address, const std::string& server_key) {
  require_protected(address, security_);
  if (!public_key_.empty()) {
    socket.set(zmq::sockopt::curve_serverkey, server_key.empty() ? public_key_ : server_key);
    socket.set(zmq::sockopt::curve_publickey, public_key_);
    socket.set(zmq::sockopt::curve_secretkey, security_.secret_key);
  }
  socket.set(zmq::sockopt::ipv6, address.starts_with("tcp://["));
  shorten_local_queue(socket, address);
  try {
    socket.connect(address);
  } catch (const zmq::error_t& error) {
    fail("cannot connect to {}: {}", quote(address), error.what());
  }
}

zmq::message_t lend(Bytes bytes, std::shared_ptr<const void> owner) {
  const auto release = [](void*, void* held) { delete static_cast<std::shared_ptr<const void>*>(held); };
  return {const_cast<u8*>(bytes.data()), bytes.size(), release, new std::shared_ptr<const void>{std::move(owner)}};
}

std::vector<zmq::message_t> receive_frames(zmq::socket_t& socket) {
  std::vector<zmq::message_t> frames;
  for (bool more = true; more;) {
    zmq::message_t frame;
    if (!socket.recv(frame, zmq::recv_flags::dontwait)) break;
    more = frame.more();
    if (frames.size() < most_frames) frames.push_back(std::move(frame));
  }
  return frames;
}

void wait_for_input(std::span<zmq::pollitem_t> items, std::chrono::milliseconds timeout) {
  if (zmq_poll(items.data(), static_cast<int>(items.size()), timeout.count()) < 0 && errno != EINTR)
    throw zmq::error_t{};
}

}  // namespace trigfarm
