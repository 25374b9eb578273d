#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace trigfarm {

/// A failure whose message is fit to show to a user: what, where and why.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error{fmt::format(format, std::forward<Arguments>(arguments)...)};
}

/// Reports the system call that has just failed.
template <typename... Arguments>
[[noreturn]] void fail_errno(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const int code = errno;
  throw std::system_error{code, std::generic_category(), fmt::format(format, std::forward<Arguments>(arguments)...)};
}

}  // namespace trigfarm
