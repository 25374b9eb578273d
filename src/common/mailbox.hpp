#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "common/wakeup.hpp"

namespace trigfarm {

/// Hands items from any thread to one that polls. The senders bound how many can wait.
template <typename Item>
class Mailbox {
 public:
  void post(Item item) {
    const std::scoped_lock lock{mutex_};
    items_.push_back(std::move(item));
    if (items_.size() == 1) wakeup_.ring();
  }

  [[nodiscard]] std::vector<Item> take_all() {
    wakeup_.clear();
    const std::scoped_lock lock{mutex_};
    return std::exchange(items_, {});
  }

  [[nodiscard]] const Wakeup& wakeup() const { return wakeup_; }

 private:
  std::mutex mutex_;
  std::vector<Item> items_;
  Wakeup wakeup_;
};

}  // namespace trigfarm
