#include "net/security.hpp"

#include <arpa/inet.h>
#include <zmq.h>

#include <array>

#include "common/error.hpp"
#include "common/file.hpp"
#include "common/text.hpp"
#include "net/address.hpp"

namespace trigfarm {
namespace {

constexpr std::size_t key_letters = 40;
using KeyText = std::array<char, key_letters + 1>;

}  // namespace

KeyPair generate_key_pair() {
  KeyText public_key{};
  KeyText secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) fail_errno("cannot make a CURVE key");
  return {public_key.data(), secret_key.data()};
}

std::string public_key_of(const std::string& secret_key) {
  KeyText public_key{};
  if (!is_key(secret_key) || zmq_curve_public(public_key.data(), secret_key.c_str()) != 0)
    fail("the secret key is not a CURVE key");
  return public_key.data();
}

bool is_key(std::string_view text) {
  std::array<u8, 32> binary{};
  return text.size() == key_letters && text.find('\0') == std::string_view::npos &&
         zmq_z85_decode(binary.data(), std::string{text}.c_str()) != nullptr;
}

std::string read_key_file(const fs::path& path, bool is_secret) {
  const MappedFile file{path};
  const std::string_view key = trimmed(text_of(file.bytes()));
  if (!is_key(key)) fail("{}: not a key; `trigfarm keygen` writes one, as 40 characters", path.string());
  if (is_secret && (fs::status(path).permissions() & fs::perms::others_read) != fs::perms::none) {
    fail("{}: every user can read this secret key; run chmod o-r on it", path.string());
  }
  return std::string{key};
}

bool is_loopback_host(std::string_view host) {
  const std::string text{host};
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, text.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == 127;
  if (inet_pton(AF_INET6, text.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

void require_protected(const std::string& address, const Security& security) {
  if (address.starts_with("ipc://")) return;
  if (!address.starts_with("tcp://")) fail("the address {} must start with tcp:// or ipc://", quote(address));
  if (is_loopback_host(parse_host_and_port(address).host) || security.trusted_network || !security.secret_key.empty())
    return;
  fail(
      "{} is beyond loopback. Set [security] secret_key and allow, with keys from `trigfarm keygen`, or set [security] "
      "trusted_network = true if everyone who can reach it may read and acknowledge data",
      quote(address));
}

}  // namespace trigfarm
