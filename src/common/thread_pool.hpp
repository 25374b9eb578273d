#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace trigfarm {

/// The cores that this process may run on.
unsigned available_cores();

class ThreadPool {
 public:
  /// `threads` counts the caller of for_each, so 1 starts none.
  explicit ThreadPool(unsigned threads);
  ~ThreadPool();

  /// Runs task(0) to task(count - 1) and waits for them; rethrows the first exception. Callers may overlap.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task);
  [[nodiscard]] unsigned threads() const { return threads_; }

 private:
  struct Helpers;
  unsigned threads_;
  std::unique_ptr<Helpers> helpers_;
};

}  // namespace trigfarm
