#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include "common/error.hpp"

namespace trigfarm {

/// Wakes a thread that waits in poll. Any thread may ring.
class Wakeup {
 public:
  Wakeup() : descriptor_{::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)} {
    if (descriptor_ < 0) fail_errno("cannot create an eventfd");
  }
  Wakeup(const Wakeup&) = delete;
  Wakeup& operator=(const Wakeup&) = delete;
  ~Wakeup() { ::close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }
  void ring() const { ::eventfd_write(descriptor_, 1); }
  /// Call before looking for work, so that no ring is missed.
  void clear() const {
    eventfd_t rings = 0;
    ::eventfd_read(descriptor_, &rings);
  }

 private:
  int descriptor_;
};

}  // namespace trigfarm
