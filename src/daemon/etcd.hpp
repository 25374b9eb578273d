#pragma once

#include "daemon/config.hpp"
#include "net/address.hpp"

namespace trigfarm {

struct Member {
  double weight = 0;
  std::string results;  ///< The address for consumers.
  u16 slices = 0;
  std::string instance;
  friend bool operator==(const Member&, const Member&) = default;
};

/// A farm's list of nodes, in etcd, through its JSON gateway. Every call throws an Error if no server answers.
class MemberList {
 public:
  /// Throws an Error for a server beyond loopback on a network that is not trusted.
  explicit MemberList(const Config& config);

  /// By name.
  std::map<std::string, Member> members();
  /// Returns the lease's id.
  std::string grant_lease(i64 seconds);
  /// Returns false if the lease has expired.
  bool keep_alive(const std::string& lease);
  void revoke(const std::string& lease);
  void put(const std::string& node, const Member& member, const std::string& lease);

 private:
  std::string post(const std::string& target, const std::string& body);

  std::vector<HostAndPort> servers_;
  std::size_t current_ = 0;
  std::string prefix_;
};

}  // namespace trigfarm
