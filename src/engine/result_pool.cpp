#include "engine/result_pool.hpp"

#include <atomic>
#include <mutex>

#include <boost/interprocess/managed_external_buffer.hpp>

namespace trigfarm {

struct ResultPool::State {
  State(HostMemory whole, std::function<void()> callback)
      : memory{std::move(whole)},
        arena{boost::interprocess::create_only, memory.start.get(), memory.size},
        on_room{std::move(callback)} {}

  [[nodiscard]] bool has_room() const { return used < memory.size / 4 * 3; }

  HostMemory memory;
  boost::interprocess::managed_external_buffer arena;
  std::function<void()> on_room;
  std::mutex mutex;
  std::atomic<std::size_t> used{0};
};

ResultPool::ResultPool(HostMemory memory, std::function<void()> on_room)
    : state_{std::make_shared<State>(std::move(memory), std::move(on_room))} {}

ResultPool::~ResultPool() {
  const std::scoped_lock lock{state_->mutex};
  state_->on_room = nullptr;
}

HostMemory ResultPool::acquire(std::size_t size) const {
  void* start = nullptr;
  {
    const std::scoped_lock lock{state_->mutex};
    start = state_->arena.allocate(size, std::nothrow);
    state_->used += size;
  }
  const HostMemory reserve = start == nullptr ? allocate_pageable(size) : HostMemory{};
  const auto release = [state = state_, size, reserve](u8* block) {
    const std::scoped_lock lock{state->mutex};
    if (!reserve.start) state->arena.deallocate(block);
    const bool was_full = !state->has_room();
    state->used -= size;
    if (was_full && state->has_room() && state->on_room) state->on_room();
  };
  return {{start != nullptr ? static_cast<u8*>(start) : reserve.start.get(), release}, size};
}

bool ResultPool::has_room() const { return state_->has_room(); }
std::size_t ResultPool::used() const { return state_->used; }

}  // namespace trigfarm
