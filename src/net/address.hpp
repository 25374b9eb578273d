#pragma once

#include <string>

#include "common/bytes.hpp"

namespace trigfarm {

struct HostAndPort {
  std::string host;  ///< An IPv6 address without its brackets.
  u16 port = 0;
};

/// Takes host:port, after any scheme. Throws an Error if it is not that.
HostAndPort parse_host_and_port(std::string_view address);

/// Where to reach, from the same machine, a server that listens at `address`: loopback stands in for a wildcard.
std::string local_address(const std::string& address);

/// Ports on 127.0.0.1 that were free a moment ago.
std::vector<u16> free_ports(std::size_t count);

}  // namespace trigfarm
