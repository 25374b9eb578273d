#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "cli/commands.hpp"
#include "cli/runtime.hpp"
#include "common/error.hpp"
#include "net/security.hpp"

namespace trigfarm::cli {

int keygen(const fs::path& name) {
  const KeyPair pair = generate_key_pair();
  const std::string secret_path = name.string() + ".key";
  const std::string public_path = name.string() + ".pub";
  if (fs::exists(secret_path) || fs::exists(public_path)) fail("{} or {} exists already", secret_path, public_path);
  const mode_t usual = ::umask(0077);
  File{secret_path, O_WRONLY | O_CREAT | O_EXCL}.write_at(0, bytes_of(pair.secret_key + '\n'));
  ::umask(usual);
  write_file(public_path, bytes_of(pair.public_key + '\n'));
  print(
      fmt::format("{} is secret: name it in [security] secret_key\n{} is public: add it to [security] allow where this "
                  "key may connect\n",
                  secret_path, public_path));
  return 0;
}

}  // namespace trigfarm::cli
