#pragma once

#include <deque>

#include "daemon/node_state.hpp"
#include "monitoring/http.hpp"

namespace trigfarm {

/// A node that has made no progress for this long is hung.
inline constexpr double hung_after_s = 10;

/// Puts a node's state into words and JSON. Any thread may call it.
class StatusBoard {
 public:
  /// The arguments must outlive the board.
  StatusBoard(const Config& config, Metrics& metrics, Books& books)
      : config_{&config}, metrics_{&metrics}, books_{&books} {}

  /// Call once a second, from one thread. Returns the JSON for the tap.
  std::string sample(const NodeState& state);
  [[nodiscard]] HttpReply answer(std::string_view path, const NodeState& state, const Tap& tap) const;
  /// One line: what holds things up, or else the rate.
  [[nodiscard]] std::string summary(const NodeState& state) const;

 private:
  struct Sample {
    double built_hz = 0;
    double published_hz = 0;
    double acknowledged_hz = 0;
    double received_bytes_per_s = 0;
    double published_bytes_per_s = 0;
    RecentQuantiles::Values latency;
    std::array<RecentQuantiles::Values, stage_names.size()> stages;
  };

  [[nodiscard]] Sample latest() const;
  [[nodiscard]] std::vector<std::string> obstacles(const NodeState& state) const;
  [[nodiscard]] std::vector<std::string> warnings(const NodeState& state) const;
  [[nodiscard]] std::string status_json(const NodeState& state, bool brief) const;
  [[nodiscard]] std::string plots_json(const std::vector<Plot>& plots) const;
  void update_gauges(const NodeState& state) const;

  const Config* config_;
  Metrics* metrics_;
  Books* books_;
  Clock::time_point started_ = Clock::now();
  // For the sampling thread.
  Clock::time_point sampled_ = started_;
  std::map<const Metrics::Counter*, double> counted_;
  RecentQuantiles latency_;
  std::array<RecentQuantiles, stage_names.size()> stages_;
  bool stood_still_ = false;

  mutable std::mutex mutex_;
  std::deque<Sample> history_;
  Guarded<std::vector<u32>> silent_feds_;
};

}  // namespace trigfarm
