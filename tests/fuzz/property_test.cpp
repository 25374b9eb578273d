#include "fuzz/targets.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

class Parser : public testing::TestWithParam<std::string> {};

TEST_P(Parser, KeepsItsInvariantsOnMutatedInput) {
  const FuzzTarget target = make_fuzz_target(GetParam());
  emulator::Random random{7};
  int accepted = 0;
  constexpr int trials = 1500;
  for (int trial = 0; trial < trials; ++trial) {
    ByteVector input = target.seeds[random.below(target.seeds.size())];
    mutate(input, random);
    ASSERT_NO_THROW(accepted += target.run(input) ? 1 : 0) << "trial " << trial;
  }
  EXPECT_TRUE(target.run(target.seeds.front()));
  EXPECT_GT(accepted, 0) << "no mutation gets past the first checks";
  EXPECT_LT(accepted, trials);
}

INSTANTIATE_TEST_SUITE_P(Every, Parser,
                         testing::Values("framing", "wire", "strips", "ecal", "hgcal", "conddb", "results"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace trigfarm::test
