#pragma once

#include "daemon/farm.hpp"
#include "daemon/lane.hpp"

namespace trigfarm {

/// What a node's threads last reported.
struct NodeState {
  bool draining = false;
  std::string backend;
  std::string device;
  std::set<u16> slices;
  std::vector<Lane::Report> lanes;
  Publisher::Report publisher;
  ConditionsStore::Report conditions;
  FarmMembership::Report farm;
  std::size_t pool_bytes = 0;
  bool pool_is_full = false;
  u64 refused_clients = 0;

  /// For each source, its worst state in any lane.
  [[nodiscard]] std::vector<SourceReport> sources() const {
    std::vector<SourceReport> worst = lanes.front().sources;
    for (const Lane::Report& lane : lanes) {
      for (std::size_t source = 0; source < worst.size(); ++source) {
        if (lane.sources[source].state > worst[source].state) worst[source] = lane.sources[source];
      }
    }
    return worst;
  }

  /// How long the slowest thread or batch has made no progress. Being idle or held up is progress.
  [[nodiscard]] double stalled_s() const {
    double longest = seconds_since(publisher.time);
    for (const Lane::Report& lane : lanes) longest = std::max({longest, seconds_since(lane.time), lane.oldest_job_s});
    return longest;
  }
};

}  // namespace trigfarm
