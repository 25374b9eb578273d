#pragma once

#include "daemon/node.hpp"
#include "emulator/emulator.hpp"
#include "results/consumer.hpp"
#include "support/world.hpp"

namespace trigfarm::test {

/// Whether `holds` comes true before a generous time is up.
bool eventually(const std::function<bool()>& holds);

/// Three sources, a node of four slices on two lanes and a consumer, on real sockets within this process.
class Live {
 public:
  explicit Live(const World& world, const std::vector<std::string>& overrides = {});

  void start_node(std::unique_ptr<Backend> backend);
  void start_sources(const emulator::Playlist& playlist, emulator::Emulator::Options options = {});
  /// Receives and acknowledges until `done` holds; returns whether it does.
  bool consume_until(const std::function<bool()>& done);
  bool consume_all();
  u64 drain();

  /// One batch for each event received, in order, without repeats.
  [[nodiscard]] std::vector<BatchReader> events() const;

  Config config;
  std::vector<BatchReader> received;
  std::optional<Node> node;
  std::optional<emulator::Emulator> sources;

 private:
  void consume_one();
  Consumer consumer_{{}};
};

}  // namespace trigfarm::test
