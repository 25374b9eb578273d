#pragma once

#include <functional>

#include "engine/host_memory.hpp"

namespace trigfarm {

/// Hands out result buffers of just the size needed, from memory that was set aside once. Any thread may use it, and
/// a buffer may outlive it.
class ResultPool {
 public:
  /// `on_room` is called, on any thread and with a lock held, when has_room() turns true.
  explicit ResultPool(HostMemory memory, std::function<void()> on_room = {});
  ~ResultPool();

  /// Never waits or fails for lack of room: batches under way must finish, so it falls back on ordinary memory.
  [[nodiscard]] HostMemory acquire(std::size_t size) const;
  /// Whether to start another batch. It leaves a quarter of the pool for those under way.
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] std::size_t used() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace trigfarm
