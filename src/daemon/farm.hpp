#pragma once

#include "common/guarded.hpp"
#include "common/worker.hpp"
#include "daemon/etcd.hpp"

namespace trigfarm {

/// Keeps this node in its farm's list, and works out which slices are its own. While etcd is down they stay as they
/// are.
class FarmMembership {
 public:
  struct Report {
    std::string etcd_error;
    std::string conflict;  ///< Another node has the same name, or another number of slices.
    std::vector<std::string> nodes;
  };

  /// `on_slices` runs on the membership's thread. `config` must outlive it.
  FarmMembership(const Config& config, std::function<void(const std::set<u16>&)> on_slices);

  [[nodiscard]] Report report() const { return report_.get(); }
  void rethrow_failure() const { worker_.rethrow_failure(); }

 private:
  /// Leaves the farm when it is asked to stop.
  void serve(const std::stop_token& stop);
  Report take_turn();

  const Config* config_;
  std::function<void(const std::set<u16>&)> on_slices_;
  MemberList list_;
  Member self_;
  std::string lease_;
  std::optional<std::map<std::string, double>> dealt_over_;
  Clock::time_point settled_;
  Guarded<Report> report_;
  Worker worker_;
};

/// Tells a consumer where a farm's nodes are. Without a farm, that is the one node of the configuration.
class NodeFinder {
 public:
  explicit NodeFinder(const Config& config);
  /// A node stays listed for a while after it has left, for it may still have results to deliver.
  [[nodiscard]] std::set<std::string> addresses() const { return addresses_.get(); }

 private:
  void serve(MemberList list, const Security& security, const std::stop_token& stop);

  Guarded<std::set<std::string>> addresses_;
  Worker worker_;
};

}  // namespace trigfarm
