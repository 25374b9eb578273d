#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "support/world.hpp"

namespace trigfarm::test {

inline testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << text << "\" lacks \"" << part << '"';
}

/// For tests that run once on each backend.
class OnBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    auto backend = make_backend(GetParam());
    if (!backend) GTEST_SKIP() << "there is no GPU";
    world.use(std::move(backend));
  }

  World world;
};

}  // namespace trigfarm::test

#define TRIGFARM_ON_BOTH_BACKENDS(suite) \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values("cpu", "gpu"), [](const auto& info) { return info.param; })
