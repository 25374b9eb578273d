#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "common/host_device.hpp"

namespace trigfarm {

static_assert(std::endian::native == std::endian::little, "every format here is little-endian");

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;

using Bytes = std::span<const u8>;
using ByteVector = std::vector<u8>;

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;
inline constexpr std::size_t cache_line = 64;

template <unsigned High, unsigned Low>
  requires(Low <= High && High < 64 && High - Low < 32)
TRIGFARM_HD constexpr u32 bits(u64 word) {
  return static_cast<u32>((word >> Low) & ((u64{2} << (High - Low)) - 1));
}

TRIGFARM_HD constexpr bool bit(u64 word, unsigned position) { return ((word >> position) & 1U) != 0; }

TRIGFARM_HD inline u32 count_bits(u64 mask) {
#ifdef __CUDA_ARCH__
  return __popcll(mask);
#else
  return std::popcount(mask);
#endif
}

/// The position of the lowest bit that is set; `mask` is not 0.
TRIGFARM_HD inline u32 lowest_bit(u64 mask) {
#ifdef __CUDA_ARCH__
  return __ffsll(static_cast<long long>(mask)) - 1;
#else
  return std::countr_zero(mask);
#endif
}

template <typename T>
TRIGFARM_HD constexpr T round_up(T value, std::size_t multiple) {
  return static_cast<T>((value + multiple - 1) / multiple * multiple);
}

/// The caller has checked that the value lies inside `bytes`.
template <typename T>
TRIGFARM_HD T load(Bytes bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// As load(), at an address that suits T. A GPU then needs one access, not one a byte.
template <typename T>
TRIGFARM_HD T load_aligned(Bytes bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, __builtin_assume_aligned(bytes.data() + offset, alignof(T)), sizeof value);
  return value;
}

/// Asks a CPU to fetch what lies `ahead` bytes after `start`. The address need not be valid.
/// GCC drops a call to any function that does nothing else, so it must be inlined into one that does.
[[gnu::always_inline]] TRIGFARM_HD inline void prefetch([[maybe_unused]] const void* start,
                                                        [[maybe_unused]] std::size_t ahead = 0) {
#ifndef __CUDA_ARCH__
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave the object.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(start) + ahead), 0, 2);
#endif
}

template <typename T>
void store(std::span<u8> bytes, std::size_t offset, const T& value) {
  std::memcpy(bytes.data() + offset, &value, sizeof value);
}

template <typename T>
Bytes bytes_of(std::span<T> values) {
  return {reinterpret_cast<const u8*>(values.data()), values.size_bytes()};
}

inline Bytes bytes_of(std::string_view text) { return bytes_of(std::span{text}); }

inline std::string_view text_of(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

inline void append_bytes(ByteVector& out, Bytes bytes) { out.insert(out.end(), bytes.begin(), bytes.end()); }

template <typename T>
void append(ByteVector& out, const T& value) {
  out.resize(out.size() + sizeof value);
  store(out, out.size() - sizeof value, value);
}

}  // namespace trigfarm
