#pragma once

#include <functional>
#include <future>
#include <thread>

namespace trigfarm {

/// A thread whose failure its owner finds out. Declare it last, so that it stops before what it uses is destroyed.
class Worker {
 public:
  Worker() = default;
  explicit Worker(std::function<void(const std::stop_token&)> body) {
    std::packaged_task<void(const std::stop_token&)> task{std::move(body)};
    outcome_ = task.get_future().share();
    thread_ = std::jthread{std::move(task)};
  }

  /// Throws whatever ended the thread, if anything has.
  void rethrow_failure() const {
    if (outcome_.valid() && outcome_.wait_for(std::chrono::seconds{0}) == std::future_status::ready) outcome_.get();
  }

 private:
  std::shared_future<void> outcome_;
  std::jthread thread_;
};

}  // namespace trigfarm
