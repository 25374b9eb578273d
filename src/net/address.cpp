#include "net/address.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.hpp"
#include "common/parse.hpp"
#include "common/text.hpp"

namespace trigfarm {

HostAndPort parse_host_and_port(std::string_view address) {
  const std::size_t scheme = address.find("://");
  std::string_view rest = scheme == std::string_view::npos ? address : address.substr(scheme + 3);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const std::size_t colon = rest.rfind(':');
  HostAndPort parsed;
  if (colon != std::string_view::npos) {
    parsed.port = parse_whole<u16>(rest.substr(colon + 1)).value_or(0);
    const bool bracketed = colon > 2 && rest.front() == '[' && rest[colon - 1] == ']';
    parsed.host = bracketed ? rest.substr(1, colon - 2) : rest.substr(0, colon);
  }
  if (parsed.host.empty() || parsed.port == 0)
    fail("the address {} must end in HOST:PORT, with a port from 1 to 65535", quote(address));
  return parsed;
}

std::string local_address(const std::string& address) {
  if (address.starts_with("ipc://")) return address;
  const auto [host, port] = parse_host_and_port(address);
  if (host != "*" && host != "0.0.0.0" && host != "::") return address;
  return fmt::format("{}127.0.0.1:{}", address.starts_with("tcp://") ? "tcp://" : "", port);
}

std::vector<u16> free_ports(std::size_t count) {
  std::vector<int> sockets;
  std::vector<u16> ports;
  while (ports.size() < count) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    sockets.push_back(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (::bind(sockets.back(), generic, size) != 0 || ::getsockname(sockets.back(), generic, &size) != 0)
      fail_errno("cannot find a free port");
    ports.push_back(ntohs(address.sin_port));
  }
  for (const int socket : sockets) ::close(socket);
  return ports;
}

}  // namespace trigfarm
