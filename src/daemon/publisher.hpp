#pragma once

#include "common/guarded.hpp"
#include "common/mailbox.hpp"
#include "common/worker.hpp"
#include "daemon/config.hpp"
#include "daemon/delivery.hpp"
#include "monitoring/books.hpp"
#include "net/network.hpp"

namespace trigfarm {

/// The thread that owns the results socket. It keeps each batch until every group has acknowledged it.
class Publisher {
 public:
  struct GroupReport {
    std::size_t consumers = 0;
    std::size_t open_batches = 0;
    double oldest_s = 0;  ///< The age of the oldest unacknowledged batch.
  };

  struct Report {
    std::vector<GroupReport> groups;
    Clock::time_point time = Clock::now();
  };

  /// The arguments must outlive the publisher.
  Publisher(const Config& config, Network& network, Metrics& metrics, Books& books);

  /// For any thread. Gives the batch its id and node. `on_acknowledged` runs on the publisher's thread.
  void publish(Result& result, std::function<void()> on_acknowledged);
  [[nodiscard]] Report report() const { return report_.get(); }
  void rethrow_failure() const { worker_.rethrow_failure(); }

 private:
  struct Outgoing {
    u64 number = 0;
    std::string header;
    Bytes body;
    std::shared_ptr<const void> owner;
    Section section;
    std::size_t events = 0;
    Clock::time_point ready;
    std::function<void()> on_acknowledged;
    std::size_t groups_unsent = 0;
    std::size_t groups_unacknowledged = 0;
  };

  void serve(const std::stop_token& stop);
  bool take_request(const std::vector<zmq::message_t>& frames);
  bool take_ready(const std::string& consumer, std::string_view window, std::string_view group);
  void take_ack(const std::string& consumer, std::string_view id);
  bool send(const std::string& consumer, u64 number, bool again);
  void keep_house();

  const Config* config_;
  Metrics* metrics_;
  Books* books_;
  std::string id_prefix_;
  std::atomic<u64> batches_{0};
  zmq::socket_t socket_;
  Mailbox<Outgoing> mailbox_;
  std::map<u64, Outgoing> outgoing_;
  std::vector<GroupDelivery> groups_;
  bool warned_of_group_ = false;
  Guarded<Report> report_;
  Worker worker_;
};

}  // namespace trigfarm
