#include "daemon/farm.hpp"

#include <spdlog/spdlog.h>

#include "common/error.hpp"
#include "common/random_id.hpp"
#include "common/text.hpp"
#include "daemon/slice_dealing.hpp"

namespace trigfarm {
namespace {

using namespace std::chrono_literals;

constexpr auto turn_period = 250ms;
/// An etcd that wakes up expires all leases at once. The other nodes need this long to sign on again.
constexpr auto settling_time = 1500ms;
constexpr auto listed_after_leaving = 30s;

void log_change(const std::string& before, const std::string& now, std::string_view consequence) {
  if (before.empty() && !now.empty()) spdlog::warn("{}; {}", now, consequence);
  if (!before.empty() && now.empty()) spdlog::info("resolved: {}", before);
}

}  // namespace

FarmMembership::FarmMembership(const Config& config, std::function<void(const std::set<u16>&)> on_slices)
    : config_{&config},
      on_slices_{std::move(on_slices)},
      list_{config},
      self_{config.farm.weight, config.farm.advertise, config.readout.slices, std::to_string(random_id())},
      worker_{[this](const std::stop_token& stop) { serve(stop); }} {}

void FarmMembership::serve(const std::stop_token& stop) {
  do {
    const Report before = report_.get();
    Report report = before;
    try {
      report = take_turn();
    } catch (const Error& error) {
      report.etcd_error = fmt::format("etcd is down: {}", error.what());
      if (dealt_over_) settled_ = Clock::now() + settling_time;
    }
    log_change(before.etcd_error, report.etcd_error, "the node keeps its slices");
    log_change(before.conflict, report.conflict, "the farm is misconfigured");
    report_.set(std::move(report));
  } while (sleep_for(stop, turn_period));

  try {
    if (!lease_.empty()) list_.revoke(lease_);
  } catch (const Error& error) {
    spdlog::warn("cannot leave the farm, so the other nodes take over when the lease ends: {}", error.what());
  }
}

FarmMembership::Report FarmMembership::take_turn() {
  if (lease_.empty() || !list_.keep_alive(lease_)) {
    if (dealt_over_) settled_ = Clock::now() + settling_time;
    const std::string lease = list_.grant_lease(config_->farm.lease_seconds);
    list_.put(config_->node, self_, lease);
    lease_ = lease;
  }
  const auto members = list_.members();
  if (!members.contains(config_->node)) {
    lease_.clear();
    return report_.get();
  }

  Report report;
  std::map<std::string, double> weights;
  for (const auto& [name, member] : members) {
    report.nodes.push_back(name);
    if (member.slices == self_.slices) {
      weights[name] = member.weight;
    } else {
      report.conflict = fmt::format("node {} has {} slices, and this one {}", quote(name), member.slices, self_.slices);
    }
  }
  if (members.at(config_->node) != self_)
    report.conflict = fmt::format("another node is named {} too", quote(config_->node));
  if (Clock::now() >= settled_ && dealt_over_ != weights) {
    dealt_over_ = weights;
    const std::set<u16> own = deal_slices(weights, self_.slices)[config_->node];
    spdlog::info("the farm has {} node(s), and this one has {} of its {} slices", weights.size(), own.size(),
                 self_.slices);
    on_slices_(own);
  }
  return report;
}

NodeFinder::NodeFinder(const Config& config) {
  if (config.farm.etcd.empty()) {
    addresses_.set({local_address(config.results.bind)});
    return;
  }
  worker_ = Worker{[this, list = MemberList{config}, security = config.security](const std::stop_token& stop) {
    serve(list, security, stop);
  }};
}

void NodeFinder::serve(MemberList list, const Security& security, const std::stop_token& stop) {
  std::map<std::string, Clock::time_point> last_listed;
  std::string last_problem;
  do {
    std::string problem;
    try {
      for (const auto& [name, member] : list.members()) {
        try {
          require_protected(member.results, security);
          last_listed[member.results] = Clock::now();
        } catch (const Error& error) {
          problem = fmt::format("node {}: {}", quote(name), error.what());
        }
      }
    } catch (const Error& error) {
      problem = fmt::format("etcd is down: {}", error.what());
      for (auto& [address, time] : last_listed) time = Clock::now();
    }
    log_change(std::exchange(last_problem, problem), problem, "only the nodes known so far are followed");
    std::erase_if(last_listed, [](const auto& entry) { return Clock::now() - entry.second > listed_after_leaving; });
    std::set<std::string> addresses;
    for (const auto& [address, time] : last_listed) addresses.insert(address);
    addresses_.set(std::move(addresses));
  } while (sleep_for(stop, turn_period));
}

}  // namespace trigfarm
