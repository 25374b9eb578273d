#include "relay.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/clock.hpp"
#include "common/thread_pool.hpp"
#include "net/address.hpp"
#include "net/network.hpp"

namespace trigfarm::bench {
namespace {

/// The best size for ZeroMQ, whatever the size of an event.
constexpr std::size_t message_bytes = std::size_t{256} * 1024;
/// The kernel copies slowly from near the start of a page, where a large allocation begins.
constexpr std::size_t page_offset = 1000;
/// One message sent over and over would never leave the cache.
constexpr std::size_t distinct_bytes = 96 * mebibyte;

zmq::socket_t make_socket(Network& network, zmq::socket_type type) {
  zmq::socket_t socket = network.make_socket(type);
  socket.set(zmq::sockopt::sndhwm, 16);
  socket.set(zmq::sockopt::rcvhwm, 16);
  socket.set(zmq::sockopt::sndtimeo, 50);
  socket.set(zmq::sockopt::rcvtimeo, 50);
  return socket;
}

std::pair<zmq::socket_t, zmq::socket_t> make_link(Network& from, int from_thread, Network& to, int to_thread) {
  std::pair link{make_socket(from, zmq::socket_type::push), make_socket(to, zmq::socket_type::pull)};
  from.spread(link.first, from_thread);
  to.spread(link.second, to_thread);
  const std::string address = fmt::format("tcp://127.0.0.1:{}", free_ports(1).front());
  from.bind(link.first, address);
  to.connect(link.second, address);
  return link;
}

/// Bytes a second into the relay, over `chains` chains of sender, relay and receiver.
double relay_throughput(int chains, double out_per_in, const Security& security, double seconds) {
  Network senders{security, chains};
  Network relays{security, 2 * chains};
  Network receivers{security, chains};
  const auto content = std::make_shared<const ByteVector>(page_offset + distinct_bytes, 1);
  std::atomic<std::size_t> sent{0};
  const auto next_message = [&] {
    return lend(Bytes{*content}.subspan(page_offset + (sent++ * message_bytes % distinct_bytes), message_bytes),
                content);
  };
  std::atomic<u64> relayed{0};
  std::vector<std::jthread> threads;
  for (int chain = 0; chain < chains; ++chain) {
    auto [sender, relay_in] = make_link(senders, chain, relays, 2 * chain);
    auto [relay_out, receiver] = make_link(relays, (2 * chain) + 1, receivers, chain);
    threads.emplace_back([&, socket = std::move(sender)](const std::stop_token& stop) mutable {
      while (!stop.stop_requested()) socket.send(next_message(), zmq::send_flags::none);
    });
    threads.emplace_back(
        [&, in = std::move(relay_in), out = std::move(relay_out)](const std::stop_token& stop) mutable {
          ByteVector buffer(16 * mebibyte);
          double owed = 0;
          for (std::size_t offset = 0; !stop.stop_requested(); offset = (offset + message_bytes) % buffer.size()) {
            if (!in.recv(zmq::mutable_buffer{&buffer[offset], message_bytes})) continue;
            relayed += message_bytes;
            for (owed += out_per_in; owed >= 1 && !stop.stop_requested();)
              owed -= out.send(next_message(), zmq::send_flags::none) ? 1 : 0;
          }
        });
    threads.emplace_back([socket = std::move(receiver)](const std::stop_token& stop) mutable {
      for (zmq::message_t message; !stop.stop_requested();) std::ignore = socket.recv(message);
    });
  }
  std::this_thread::sleep_for(Seconds{seconds / 4});
  const u64 before = relayed;
  const auto start = Clock::now();
  std::this_thread::sleep_for(Seconds{seconds});
  const double throughput = static_cast<double>(relayed - before) / seconds_since(start);
  for (std::jthread& thread : threads) thread.request_stop();
  return throughput;
}

}  // namespace

double best_relay_rate(double bytes_in, double bytes_out, const Security& security, double seconds) {
  double best = 0;
  for (const unsigned cores_for_a_chain : {4, 2, 1}) {
    const auto chains = static_cast<int>(std::max(available_cores() / cores_for_a_chain, 1U));
    best = std::max(best, relay_throughput(chains, bytes_out / bytes_in, security, seconds / 3));
  }
  return best / bytes_in;
}

}  // namespace trigfarm::bench
