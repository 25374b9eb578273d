#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace trigfarm {

/// Who may talk to a process. Keys are CURVE keys in Z85 text.
struct Security {
  std::string secret_key;              ///< If set, every socket is encrypted and authenticated.
  std::set<std::string> allowed_keys;  ///< The public keys of the clients that may connect, beside the own one.
  bool trusted_network = false;        ///< Allows addresses beyond loopback without keys.
};

struct KeyPair {
  std::string public_key;
  std::string secret_key;
};

KeyPair generate_key_pair();
std::string public_key_of(const std::string& secret_key);
bool is_key(std::string_view text);
/// A file holds one key. Throws an Error for a secret one that other users can read.
std::string read_key_file(const std::filesystem::path& path, bool is_secret);

/// Only `localhost` and numeric addresses count, for any other name could resolve to anything.
bool is_loopback_host(std::string_view host);
/// Throws an Error for a ZeroMQ address that is malformed, or reaches beyond this machine unprotected.
void require_protected(const std::string& address, const Security& security);

}  // namespace trigfarm
