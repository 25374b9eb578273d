#include "daemon/delivery.hpp"
#include "daemon/slice_dealing.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

using namespace std::chrono_literals;

class Delivering : public testing::Test {
 protected:
  /// What is sent after some more time, such as "a1 b2".
  std::string sent_after(Clock::duration time = {}) {
    now += time;
    group.expire(now);
    std::string text;
    group.dispatch(
        [&](const std::string& consumer, u64 batch, bool) {
          if (consumer != "gone") text += fmt::format("{}{}{}", text.empty() ? "" : " ", consumer, batch);
          return consumer != "gone";
        },
        now);
    return text;
  }

  void add(u64 first, u64 last, std::size_t bytes = 1) {
    for (u64 batch = first; batch <= last; ++batch) group.add(batch, bytes, now);
  }

  GroupDelivery group{{.redeliver_after = 10s, .consumer_bytes = 100}};
  Clock::time_point now;
};

TEST_F(Delivering, SharesBatchesWithinWindowsAndBytes) {
  add(1, 4, 40);
  EXPECT_EQ(sent_after(), "");
  group.ready("a", 1, now);
  group.ready("b", 9, now);
  group.ready("gone", 9, now);
  EXPECT_EQ(sent_after(), "a1 b2 b3");
  EXPECT_FALSE(group.acknowledge("a", 4, now)) << "it was never sent there";
  EXPECT_TRUE(group.acknowledge("a", 1, now));
  EXPECT_EQ(sent_after(), "a4");
}

TEST_F(Delivering, MovesTheBatchesOfASilentConsumerWhichStayInItsWindow) {
  add(1, 1);
  group.ready("a", 1, now);
  EXPECT_EQ(sent_after(), "a1");
  group.ready("b", 1, now + 2s);
  EXPECT_EQ(sent_after(2900ms), "");
  EXPECT_EQ(sent_after(100ms), "b1");
  add(2, 2);
  group.ready("a", 1, now);
  EXPECT_EQ(sent_after(), "");
  EXPECT_TRUE(group.acknowledge("a", 1, now));
  EXPECT_FALSE(group.acknowledge("b", 1, now));
  EXPECT_EQ(sent_after(), "a2");
}

TEST_F(Delivering, MovesABatchThatALiveConsumerHoldsTooLong) {
  add(1, 1);
  group.ready("a", 5, now);
  EXPECT_EQ(sent_after(), "a1");
  group.ready("a", 5, now + 10s);
  EXPECT_EQ(sent_after(10s), "") << "not to the same one again";
  group.ready("b", 5, now);
  EXPECT_EQ(sent_after(), "b1");
}

TEST(SliceDealing, GivesEachSliceToOneNodeInProportionToWeight) {
  emulator::Random random{2};
  for (int trial = 0; trial < 200; ++trial) {
    std::map<std::string, double> weights{{"first", 0.1 * (1 + random.below(30))}};
    for (u32 nodes = random.below(8); nodes > 0; --nodes)
      weights[std::to_string(random.below(100))] = 0.1 * random.below(30);
    double total = 0;
    for (const auto& [node, weight] : weights) total += weight;
    const auto slices = static_cast<u16>(1 + random.below(40));
    std::multiset<u16> all;
    for (const auto& [node, own] : deal_slices(weights, slices)) {
      EXPECT_NEAR(static_cast<double>(own.size()), slices * weights[node] / total, 1.0001);
      all.insert(own.begin(), own.end());
    }
    ASSERT_EQ(all.size(), slices);
    ASSERT_EQ(std::set(all.begin(), all.end()).size(), slices);
  }
}

TEST(SliceDealing, MovesFewSlicesWhenANodeJoins) {
  std::map<std::string, double> weights;
  for (int node = 0; node < 7; ++node) weights[fmt::format("farm-{}", node)] = 1;
  const auto before = deal_slices(weights, 128);
  weights["farm-7"] = 1;
  const auto after = deal_slices(weights, 128);
  std::ptrdiff_t moved = 0;
  for (const auto& [node, own] : before) {
    moved += std::ranges::count_if(own, [&, name = node](u16 slice) { return !after.at(name).contains(slice); });
  }
  EXPECT_LE(moved, 2 * 16) << "16 must move";
}

}  // namespace
}  // namespace trigfarm::test
