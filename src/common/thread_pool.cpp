#include "common/thread_pool.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <mutex>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "common/error.hpp"

namespace trigfarm {
namespace {

/// Outlives for_each: a helper that starts late finds no index left and never touches `task`.
struct Loop {
  Loop(std::size_t tasks, const std::function<void(std::size_t)>& body)
      : count{tasks}, task{&body}, unfinished{static_cast<std::ptrdiff_t>(tasks)} {}

  void work() {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        (*task)(index);
      } catch (...) {
        std::call_once(failed, [this] { error = std::current_exception(); });
      }
      unfinished.count_down();
    }
  }

  std::size_t count;
  const std::function<void(std::size_t)>* task;
  std::atomic<std::size_t> next{0};
  std::latch unfinished;
  std::once_flag failed;
  std::exception_ptr error;
};

}  // namespace

unsigned available_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) fail_errno("cannot count the cores");
  return CPU_COUNT(&cores);
}

struct ThreadPool::Helpers : boost::asio::thread_pool {
  using thread_pool::thread_pool;
};

ThreadPool::ThreadPool(unsigned threads) : threads_{threads}, helpers_{std::make_unique<Helpers>(threads - 1)} {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::for_each(std::size_t count, const std::function<void(std::size_t)>& task) {
  const auto loop = std::make_shared<Loop>(count, task);
  for (std::size_t helper = 1; helper < std::min<std::size_t>(count, threads_); ++helper) {
    boost::asio::post(helpers_->get_executor(), [loop] { loop->work(); });
  }
  loop->work();
  loop->unfinished.wait();
  if (loop->error) std::rethrow_exception(std::exchange(loop->error, nullptr));
}

}  // namespace trigfarm
