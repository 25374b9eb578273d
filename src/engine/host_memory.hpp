#pragma once

#include <memory>

#include "common/bytes.hpp"

namespace trigfarm {

/// Memory that a backend can copy to and from at full speed. Copies share it.
struct HostMemory {
  std::shared_ptr<u8> start;
  std::size_t size = 0;
  bool is_pinned = false;

  [[nodiscard]] std::span<u8> bytes() const { return {start.get(), size}; }
};

/// Ordinary memory, not cleared, aligned to 16 bytes.
inline HostMemory allocate_pageable(std::size_t size) {
  return {{static_cast<u8*>(::operator new(size)), [](u8* start) { ::operator delete(start); }}, size};
}

}  // namespace trigfarm
