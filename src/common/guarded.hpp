#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include "common/clock.hpp"

namespace trigfarm {

/// A value that one thread sets and others read.
template <typename T>
class Guarded {
 public:
  [[nodiscard]] T get() const {
    const std::scoped_lock lock{mutex_};
    return value_;
  }

  /// Returns the old value, so that it is destroyed outside the lock.
  T set(T value) {
    const std::scoped_lock lock{mutex_};
    return std::exchange(value_, std::move(value));
  }

 private:
  mutable std::mutex mutex_;
  T value_{};
};

/// Holds the latest item for a thread that sleeps until there is one.
template <typename T>
class Slot {
 public:
  void put(T item) {
    const std::scoped_lock lock{mutex_};
    item_ = std::move(item);
    filled_.notify_one();
  }

  std::optional<T> take(const std::stop_token& stop, Clock::time_point deadline) {
    std::unique_lock lock{mutex_};
    filled_.wait_until(lock, stop, deadline, [this] { return item_.has_value(); });
    return std::exchange(item_, std::nullopt);
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::optional<T> item_;
};

/// Returns false if the sleep was cut short by a request to stop.
inline bool sleep_for(const std::stop_token& stop, Clock::duration duration) {
  Slot<bool>{}.take(stop, Clock::now() + duration);
  return !stop.stop_requested();
}

}  // namespace trigfarm
