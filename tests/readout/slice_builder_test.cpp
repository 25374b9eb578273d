#include "readout/slice_builder.hpp"

#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

class Building : public testing::Test {
 protected:
  using Kind = SliceBuilder::Outcome::Kind;

  SliceBuilder::Outcome send(std::size_t source, wire::DataHeader header, const std::vector<u64>& events,
                             const ByteVector& junk = {}) {
    ByteVector records;
    for (const u64 event : events) append_record(records, make_record({1, event}, 1, {}));
    append_bytes(records, junk);
    header.horizon_run = header.horizon_event != 0 ? 1 : 0;
    return builder.receive(source, {header, records});
  }

  /// The events built since the last call, such as "1 2-0 end": -N for each missing source.
  std::string built(const std::vector<bool>& absent = {false, false}) {
    builder.build(absent);
    std::string text;
    while (builder.next_ready() != nullptr) {
      taken.push_back(builder.take_ready());
      text +=
          (text.empty() ? "" : " ") + (taken.back().run_ended ? "end" : std::to_string(taken.back().event.key.event));
      for (const EventFault& fault : taken.back().event.faults) text += "-" + std::to_string(fault.fed);
    }
    return text;
  }

  wire::Ack ack(std::size_t source) { return builder.take_ack(source).value_or(wire::Ack{.done = 999}); }

  SliceBuilder builder{0, 2};
  std::vector<BuiltEvent> taken;
};

TEST_F(Building, WaitsUntilEverySourceHasPassedAKey) {
  send(0, {}, {1, 2, 3});
  EXPECT_EQ(built(), "");
  EXPECT_TRUE(builder.waits_for(1));
  send(1, {}, {2});
  EXPECT_EQ(built(), "1-1 2");
  send(1, {.sequence = 1, .horizon_event = 3}, {});
  EXPECT_EQ(built(), "3-1");
}

TEST_F(Building, AcknowledgesAMessageOnlyOnceAllItsEventsAreSettled) {
  send(0, {}, {1, 2});
  send(0, {.sequence = 1}, {3});
  send(1, {}, {1, 2, 3});
  built();
  EXPECT_EQ(ack(0).done, 0U);
  EXPECT_FALSE(builder.take_ack(0)) << "nothing has changed";
  settle(taken[2].debts);
  settle(taken[0].debts);
  EXPECT_FALSE(builder.take_ack(0));
  settle(taken[1].debts);
  EXPECT_EQ(ack(0).done, 2U);
}

TEST_F(Building, HoldsBackOnlyAnAckWithNoNews) {
  send(0, {}, {1});
  EXPECT_FALSE(builder.take_ack(0, true));
  EXPECT_EQ(ack(0).next, 1U) << "it stayed due";
  send(0, {.sequence = 5}, {9});
  EXPECT_TRUE(builder.take_ack(0, true)) << "it asks for the gap";
  send(1, {}, {1});
  built();
  settle(taken[0].debts);
  EXPECT_TRUE(builder.take_ack(1, true)) << "done has moved";
}

TEST_F(Building, KeepsPartsInSourceOrderHoweverTheyCame) {
  for (const u32 source : {1, 0}) {
    ByteVector records;
    append_record(records, make_record({1, 1}, 10 + source, {}));
    builder.receive(source, {{}, records});
  }
  ASSERT_EQ(built(), "1");
  EXPECT_EQ(taken[0].event.lumi, 10U);
  EXPECT_EQ(taken[0].event.parts.at(1).record.lumi, 11U);
}

TEST_F(Building, AsksAgainAfterAGapAndIgnoresRepeats) {
  send(0, {}, {1});
  EXPECT_EQ(send(0, {.sequence = 2, .round = 4}, {3}).kind, Kind::ahead);
  const wire::Ack request = ack(0);
  EXPECT_EQ(std::tuple(request.flags, request.next, request.round), std::tuple(wire::Ack::send_again, 1U, 4U));
  EXPECT_EQ(send(0, {.round = 5}, {1}).kind, Kind::repeat);
  EXPECT_EQ(ack(0).flags, 0);
  EXPECT_EQ(send(0, {.sequence = 7, .oldest = 7}, {9}).skipped, 6U);
  EXPECT_EQ(built({false, true}), "1-1 9-1");
}

TEST_F(Building, PublishesALateRecordAsAnEventOfItsOwn) {
  send(0, {}, {1, 2});
  EXPECT_EQ(built({false, true}), "1-1 2-1");
  send(1, {}, {1});
  EXPECT_EQ(built(), "1-0");
}

TEST_F(Building, LetsNoDamagedKeySpoilLaterEvents) {
  send(0, {.horizon_event = 3}, {1, 900, 3, 3});
  EXPECT_EQ(built(), "900-1 3-1");
  send(0, {.sequence = 1}, {800});
  send(0, {.sequence = 2}, {5});
  EXPECT_EQ(built(), "800-1") << "the horizon has moved back";
  send(1, {}, {1, 3, 5});
  EXPECT_EQ(built(), "1 3 5");
}

TEST_F(Building, UsesTheRecordsOfAMalformedMessageUpToTheDamage) {
  EXPECT_TRUE(send(0, {}, {1}, hex("0900")).malformed);
  EXPECT_TRUE(send(0, {.sequence = 1}, {}, hex("06")).malformed);
  EXPECT_EQ(built({false, true}), "1-1");
  settle(taken[0].debts);
  EXPECT_EQ(ack(0).done, 2U);
}

TEST_F(Building, AnnouncesARunsEndOnceAndAllowsAReplay) {
  for (const u64 instance : {1, 2}) {
    send(0, {.instance = instance, .horizon_event = wire::end_of_run}, {1});
    EXPECT_EQ(built(), "");
    send(1, {.instance = instance, .horizon_event = wire::end_of_run}, {1});
    send(0, {.instance = instance, .sequence = 1, .horizon_event = wire::end_of_run}, {});
    EXPECT_EQ(built(), "1 end");
    send(1, {.instance = instance, .sequence = 1, .horizon_event = wire::end_of_run}, {});
    EXPECT_EQ(built(), "");
  }
}

TEST_F(Building, NeitherWaitsForNorBlamesAMaskedSource) {
  builder.set_masked(1, true);
  send(0, {}, {1});
  send(1, {}, {1, 2});
  EXPECT_EQ(built(), "1");
  EXPECT_EQ(ack(1).done, 1U);
}

}  // namespace
}  // namespace trigfarm::test
