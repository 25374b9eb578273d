#pragma once

#include "common/bytes.hpp"

namespace trigfarm {

/// Reads small numbers that lie in whole, aligned 64-bit words. For one thread, which mostly moves forward.
///
/// A GPU keeps the latest word in registers. With all its threads at different places, its caches would often lose a
/// line between one element and the next.
template <typename T>
class CachedArray {
 public:
  TRIGFARM_HD explicit CachedArray(const T* data) : data_{data} {}

  TRIGFARM_HD T operator[](u32 index) const {
#ifdef __CUDA_ARCH__
    constexpr u32 per_word = sizeof(u64) / sizeof(T);
    if (index / per_word != word_index_) {
      word_index_ = index / per_word;
      word_ = reinterpret_cast<const u64*>(data_)[word_index_];
    }
    const auto element = static_cast<u32>(word_ >> (8 * sizeof(T) * (index % per_word)));
    if constexpr (std::is_same_v<T, float>) return __uint_as_float(element);
    return static_cast<T>(element);
#else
    return data_[index];
#endif
  }

  [[nodiscard]] TRIGFARM_HD const T* data() const { return data_; }

 private:
  const T* data_;
  mutable u32 word_index_ = 0xFFFF'FFFF;
  mutable u64 word_ = 0;
};

}  // namespace trigfarm
