#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "net/security.hpp"
#include "results/batch_reader.hpp"

namespace trigfarm {

/// Receives results from any number of nodes. One thread at a time may use it.
class Consumer {
 public:
  struct Options {
    std::string group = "default";
    unsigned window = 32;  ///< The most batches that each node may have unacknowledged here.
    Security security;
    std::string node_key;  ///< With keys: the nodes' public key, if it is not the own one.
  };

  struct Delivery {
    BatchReader batch;
    std::string node_address;
  };

  explicit Consumer(Options options);
  ~Consumer();

  /// Nodes need not be up yet, and are found again after a restart.
  void connect(const std::string& address);
  void disconnect(const std::string& address);

  /// Also tells the nodes that this consumer lives, so call it at least once a second. Throws an Error for a batch that
  /// cannot be read.
  std::optional<Delivery> receive(std::chrono::milliseconds timeout);
  /// Call only when the batch is safe: the sources then forget its events.
  void acknowledge(const Delivery& delivery);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace trigfarm
