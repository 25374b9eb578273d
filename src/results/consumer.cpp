#include "results/consumer.hpp"

#include <map>

#include <zmq_addon.hpp>

#include "common/clock.hpp"
#include "results/message.hpp"

namespace trigfarm {

using namespace std::chrono_literals;

struct Consumer::State {
  struct Link {
    zmq::socket_t socket;
    Clock::time_point next_ready;
  };

  /// For a node that is down, messages queue up to a limit, and further ones are dropped.
  static void send(Link& link, const std::vector<std::string>& words) {
    std::vector<zmq::const_buffer> frames;
    frames.reserve(words.size());
    for (const std::string& word : words) frames.push_back(zmq::buffer(word));
    zmq::send_multipart(link.socket, frames, zmq::send_flags::dontwait);
  }

  void announce(Link& link) const {
    if (Clock::now() < link.next_ready) return;
    std::vector<std::string> words{"ready", std::to_string(options.window)};
    if (options.group != "default") words.push_back(options.group);
    // Twice a second, so that a node that has just restarted soon learns of this consumer.
    send(link, words);
    link.next_ready = Clock::now() + 500ms;
  }

  Options options;
  Network network{options.security, 1};
  std::map<std::string, Link> links;
  std::string last_served;
};

Consumer::Consumer(Options options) : state_{new State{std::move(options)}} {}

Consumer::~Consumer() = default;

void Consumer::connect(const std::string& address) {
  if (state_->links.contains(address)) return;
  zmq::socket_t socket = state_->network.make_socket(zmq::socket_type::dealer);
  // No ZMQ_IMMEDIATE: with it, a link that breaks can cut a received message between two frames.
  socket.set(zmq::sockopt::linger, 1000);  // The last acks still go out.
  socket.set(zmq::sockopt::sndhwm, 10'000);
  socket.set(zmq::sockopt::rcvhwm, 0);  // The window bounds it.
  state_->network.connect(socket, address, state_->options.node_key);
  state_->links.emplace(address, State::Link{std::move(socket)});
}

void Consumer::disconnect(const std::string& address) { state_->links.erase(address); }

std::optional<Consumer::Delivery> Consumer::receive(std::chrono::milliseconds timeout) {
  const auto deadline = Clock::now() + timeout;
  auto& links = state_->links;
  while (true) {
    for (auto& [address, link] : links) state_->announce(link);
    std::vector<zmq::pollitem_t> items;
    auto next = links.upper_bound(state_->last_served);  // In turn, so that a busy node cannot starve another.
    for (std::size_t tried = 0; tried < links.size(); ++tried, ++next) {
      if (next == links.end()) next = links.begin();
      auto& [address, link] = *next;
      if (auto frames = receive_frames(link.socket); !frames.empty()) {
        state_->last_served = address;
        return Delivery{batch_from_frames(std::move(frames)), address};
      }

      items.push_back({link.socket.handle(), 0, ZMQ_POLLIN, 0});
    }
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left <= 0ms) return std::nullopt;
    wait_for_input(items, std::min(left, 250ms));
  }
}

void Consumer::acknowledge(const Delivery& delivery) {
  // An ack that cannot be sent is not lost work: the batch comes again.
  const auto link = state_->links.find(delivery.node_address);
  if (link != state_->links.end()) State::send(link->second, {"ack", delivery.batch.header().id});
}

}  // namespace trigfarm
