#include "daemon/publisher.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/parse.hpp"
#include "common/random_id.hpp"
#include "common/text.hpp"

namespace trigfarm {
namespace {

using namespace std::chrono_literals;

constexpr auto house_keeping_period = 100ms;
/// A flood of requests must not keep results from going out.
constexpr int requests_per_turn = 1024;

}  // namespace

Publisher::Publisher(const Config& config, Network& network, Metrics& metrics, Books& books)
    : config_{&config},
      metrics_{&metrics},
      books_{&books},
      id_prefix_{fmt::format("{:016x}-", random_id())},
      socket_{network.make_socket(zmq::socket_type::router)},
      // ZeroMQ holds on to what a frozen consumer was sent, so each may have only a quarter of the pool.
      groups_(config.results.groups.size(),
              GroupDelivery{{config.results.redeliver_after, config.results.pool_bytes / 4}}) {
  socket_.set(zmq::sockopt::router_mandatory, true);
  socket_.set(zmq::sockopt::sndhwm, 100'000);
  socket_.set(zmq::sockopt::maxmsgsize, i64{4096});
  network.bind(socket_, config.results.bind);
  report_.set({.groups = std::vector<GroupReport>(groups_.size())});
  worker_ = Worker{[this](const std::stop_token& stop) { serve(stop); }};
}

void Publisher::publish(Result& result, std::function<void()> on_acknowledged) {
  const u64 number = batches_++;
  BatchHeader& header = result.batch.header;
  header.id = id_prefix_ + std::to_string(number);
  header.node = config_->node;
  mailbox_.post({number, to_json(header), result.batch.body, result.batch.owner, result.section, result.events,
                 result.ready, std::move(on_acknowledged), groups_.size(), groups_.size()});
}

void Publisher::serve(const std::stop_token& stop) {
  const std::stop_callback on_stop{stop, [this] { mailbox_.wakeup().ring(); }};
  std::array items{zmq::pollitem_t{socket_.handle(), 0, ZMQ_POLLIN, 0},
                   zmq::pollitem_t{nullptr, mailbox_.wakeup().descriptor(), ZMQ_POLLIN, 0}};
  const GroupDelivery::Send sender = [this](const std::string& consumer, u64 number, bool again) {
    return send(consumer, number, again);
  };
  for (auto house_kept = Clock::now(); !stop.stop_requested();) {
    wait_for_input(items, house_keeping_period);
    for (Outgoing& batch : mailbox_.take_all()) {
      for (GroupDelivery& group : groups_)
        group.add(batch.number, batch.body.size() + batch.header.size(), batch.ready);
      outgoing_.emplace(batch.number, std::move(batch));
    }
    for (int request = 0; request < requests_per_turn; ++request) {
      const std::vector<zmq::message_t> frames = receive_frames(socket_);
      if (frames.empty()) break;
      if (!take_request(frames)) metrics_->malformed_messages.Increment();
    }
    if (Clock::now() - house_kept >= house_keeping_period) {
      keep_house();
      house_kept = Clock::now();
    }
    for (GroupDelivery& group : groups_) group.dispatch(sender, Clock::now());
  }
}

bool Publisher::take_request(const std::vector<zmq::message_t>& frames) {
  if (frames.size() < 3) return false;
  const std::string consumer = frames[0].to_string();
  const std::string_view verb = frames[1].to_string_view();
  if (verb == "ready" && frames.size() <= 4) {
    return take_ready(consumer, frames[2].to_string_view(),
                      frames.size() == 4 ? frames[3].to_string_view() : "default");
  }
  if (verb != "ack" || frames.size() != 3) return false;
  take_ack(consumer, frames[2].to_string_view());
  return true;
}

bool Publisher::take_ready(const std::string& consumer, std::string_view window, std::string_view group) {
  const std::vector<std::string>& names = config_->results.groups;
  const std::size_t index = std::ranges::find(names, group) - names.begin();
  if (index == names.size() && !std::exchange(warned_of_group_, true)) {
    spdlog::warn("a consumer asks for the group {}, which is not in [results] groups", quote(group));
  }
  const auto batches = parse_whole<u64>(window);
  if (index == names.size() || !batches) return false;
  for (std::size_t other = 0; other < groups_.size(); ++other) {
    if (other != index) groups_[other].forget(consumer);
  }
  return groups_[index].ready(consumer, std::min<u64>(*batches, 65'536), Clock::now());
}

void Publisher::take_ack(const std::string& consumer, std::string_view id) {
  const auto number = id.starts_with(id_prefix_) ? parse_whole<u64>(id.substr(id_prefix_.size())) : std::nullopt;
  const auto group = std::ranges::find_if(groups_, [&](const GroupDelivery& own) { return own.knows(consumer); });
  if (!number || group == groups_.end() || !group->acknowledge(consumer, *number, Clock::now())) return;
  Outgoing& batch = outgoing_.at(*number);
  if (--batch.groups_unacknowledged > 0) return;
  books_->acknowledged(batch.section, batch.events);
  batch.on_acknowledged();
  outgoing_.erase(*number);
}

bool Publisher::send(const std::string& consumer, u64 number, bool again) {
  Outgoing& batch = outgoing_.at(number);
  constexpr auto more = zmq::send_flags::sndmore | zmq::send_flags::dontwait;
  try {
    if (!socket_.send(zmq::buffer(consumer), more)) return false;  // Only the first frame can be refused.
  } catch (const zmq::error_t& error) {
    if (error.num() != EHOSTUNREACH) throw;
    return false;
  }
  metrics_->published_bytes.Increment(static_cast<double>(batch.body.size() + batch.header.size()));
  if (again) {
    metrics_->redelivered_batches.Increment();
  } else if (--batch.groups_unsent == 0) {
    books_->published(batch.section, batch.events);
    metrics_->stage(Stage::publish).Observe(seconds_since(batch.ready));
  }
  socket_.send(zmq::str_buffer("results"), more);
  socket_.send(zmq::buffer(batch.header), more);
  socket_.send(lend(batch.body, batch.owner), zmq::send_flags::dontwait);
  return true;
}

void Publisher::keep_house() {
  const Report before = report_.get();
  Report report;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    GroupDelivery& group = groups_[index];
    group.expire(report.time);
    const std::size_t consumers = group.live_consumers();
    report.groups.push_back(
        {consumers, group.open_batches(), Seconds{report.time - group.oldest().value_or(report.time)}.count()});
    metrics_->consumers[index]->Set(static_cast<double>(consumers));
    if (consumers != before.groups[index].consumers) {
      spdlog::info("the group {} has {} consumer(s)", quote(config_->results.groups[index]), consumers);
    }
  }
  report_.set(std::move(report));
}

}  // namespace trigfarm
