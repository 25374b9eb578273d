#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace trigfarm::bench {

/// Another trigfarm process, which is killed with its owner.
class Child {
 public:
  explicit Child(std::vector<std::string> arguments);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Throws an Error if it has ended.
  void require_running();
  void signal(int number) const;
  [[nodiscard]] double peak_memory_mib() const;
  [[nodiscard]] double cpu_seconds() const;

 private:
  std::string name_;
  pid_t pid_ = 0;
};

}  // namespace trigfarm::bench
