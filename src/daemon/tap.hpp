#pragma once

#include "common/guarded.hpp"
#include "common/worker.hpp"
#include "daemon/config.hpp"
#include "net/network.hpp"
#include "results/table.hpp"

namespace trigfarm {

/// The thread that serves monitors: it sends copies of a few batches a second, and the metrics, and fills the plots.
class Tap {
 public:
  /// `each_second` runs on the tap's thread, and returns the JSON to send, if any.
  Tap(const Config& config, Network& network, std::function<std::string()> each_second);

  /// For any thread. It never waits, and mostly does nothing.
  void offer(const ResultBatch& batch);
  /// Of sampled events, in which the last half minute weighs most.
  [[nodiscard]] std::vector<Plot> plots() const { return plots_.get(); }
  void rethrow_failure() const { worker_.rethrow_failure(); }

 private:
  void serve(const std::stop_token& stop);
  void read_subscriptions();
  void send(const ResultBatch& batch);
  void fill_plots(const ResultBatch& batch);

  std::optional<zmq::socket_t> socket_;
  std::set<std::size_t> result_topics_;  ///< The lengths of the subscribed prefixes of "results".
  std::function<std::string()> each_second_;
  std::vector<const Table*> plotted_tables_;
  std::atomic<bool> wanted_{true};
  Slot<ResultBatch> sample_;
  Guarded<std::vector<Plot>> plots_;
  Worker worker_;
};

}  // namespace trigfarm
