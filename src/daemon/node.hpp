#pragma once

#include "daemon/status.hpp"

namespace trigfarm {

/// The daemon. It runs from construction; its owner calls the methods from one thread.
class Node {
 public:
  Node(Config config, std::unique_ptr<Backend> backend);
  /// Without drain(), whatever is unacknowledged stays with the sources.
  ~Node();

  void request_reload() { conditions_.request_reload(); }
  [[nodiscard]] bool is_reloading() const { return conditions_.is_reloading(); }
  /// Throws whatever has stopped one of the node's threads.
  void rethrow_failure() const;
  /// If so, drain and exit: only a new process can use the GPU again.
  [[nodiscard]] bool device_failed() const { return metrics_.device_errors.Value() > 0; }

  /// Stops reading, and waits for the consumers to acknowledge what is built, for [results] drain_s at most.
  /// `keep_waiting` is called between looks, and may sleep. Returns the events left unacknowledged.
  u64 drain(const std::function<bool()>& keep_waiting);

  /// For any thread.
  [[nodiscard]] NodeState state() const;
  [[nodiscard]] std::string summary() const { return board_.summary(state()); }
  [[nodiscard]] const Metrics& metrics() const { return metrics_; }

 private:
  Engine::Setup engine_setup();
  void assign(const std::set<u16>& slices);

  Config config_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Backend> standby_;
  Metrics metrics_;
  Books books_;
  StatusBoard board_;
  ConditionsStore conditions_;
  Quarantine quarantine_;
  std::deque<LaneMailbox> mailboxes_;
  ResultPool pool_;
  Network network_;
  Publisher publisher_;
  std::optional<CrossCheck> cross_check_;
  /// Set while the lanes and the farm exist, for the tap's thread, which outlives them.
  mutable std::mutex parts_mutex_;
  bool complete_ = false;
  std::atomic<bool> draining_{false};
  Tap tap_;
  Engine engine_;
  std::deque<Lane> lanes_;
  std::vector<std::set<u16>> lane_slices_;
  Guarded<std::set<u16>> slices_;
  std::optional<FarmMembership> farm_;
  std::optional<HttpServer> http_;
};

}  // namespace trigfarm
