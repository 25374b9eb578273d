#include <cmath>

#include "emulator/ecal_encoder.hpp"
#include "reco/ecal/columns.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

using ecal::Encoding;
constexpr ecal::Samples pulse{12, 12, 12, 26, 141, 217, 170, 93, 42, 21, 14, 13, 12, 12, 12, 12};

class Ecal : public OnBackend {
 protected:
  Ecal() {
    world.configure("[ecal]\n");
    world.write("conditions/ecal/channel_map.csv", "fed,channel,det_id\n2628,7,838928402\n2628,9,838928401\n");
  }

  static Event event_of_payload(const ByteVector& payload) {
    ByteVector fragment;
    emulator::append_rocket_fragment(fragment, 2628, {}, payload);
    return event_with(fragment);
  }

  static ByteVector encoded(const std::vector<emulator::EcalChannel>& channels, Encoding encoding = Encoding::packed) {
    return emulator::encode_ecal(channels, encoding);
  }

  std::string hits(const ByteVector& payload, const std::vector<std::string>& overrides = {}) {
    const auto batches = world.run({event_of_payload(payload)}, overrides);
    return rows_of("ecal_hits", batches) + rows_of("faults", batches);
  }
};
TRIGFARM_ON_BOTH_BACKENDS(Ecal);

TEST_P(Ecal, GivesOneHitFromEitherEncoding) {
  const ByteVector packed = hex("02eb0100 01000000 07000000 0cc0000c a0018d90 0daad005 2a50010e d0000cc0 000cc000");
  const ByteVector words = hex("02eb0101 01000500 07000500 0cc36884 8d201b28 aaa00b28 6ae5344c 0cc30083");
  EXPECT_EQ(hits(packed), "1,838928402,2050.9941,10.0170555,-0.22668979,1\n");
  EXPECT_EQ(hits(words), hits(packed));
  EXPECT_EQ(hits(words, {"ecal.match_cmssw=true"}), "1,838928402,2050.9941,10.0170555,2905.8713,1\n");
  EXPECT_EQ(world.table("ecal_digis", {event_of_payload(words)}),
            "1,838928402,12 12 12 26 141 217 170 93 42 21 14 13 12 12 12 12\n");
  EXPECT_EQ(hits(packed, {"ecal.min_energy=10.1"}), "");
}

TEST_P(Ecal, FlagsStatusGainSwitchAndSaturation) {
  world.write("conditions/ecal/channel_status.csv", "det_id,status\n838928401,45\n");
  ecal::Samples saturated = pulse;
  saturated[5] = 0x1FFF;
  const ByteVector payload = encoded({{7, saturated}, {9, pulse}});
  const std::string rows = hits(payload, {"ecal.excluded_statuses=[]"});
  EXPECT_TRUE(rows.starts_with("1,838928401,")) << "rows ascend by id";
  EXPECT_TRUE(contains(rows, fmt::format(",{}\n", 1 | (1 << 9))));
  EXPECT_TRUE(rows.ends_with(fmt::format(",{}\n", (1 << 6) | (1 << 17))));
  EXPECT_EQ(std::ranges::count(hits(payload), '\n'), 1);
}

TEST_P(Ecal, FollowsTheLaserFromSectionToSection) {
  world.write("conditions/ecal/laser.csv", "det_id,alpha,ref,p1,p2,p3,l1,l2,l3\n838928402,1,1,1,0.5,0.25,1,1,1\n");
  world.write("conditions/ecal/laser_times.csv", "region,t1,t2,t3,u1,u2,u3\n37,1000,3331,5662,1,2,3\n");
  world.write("conditions/ecal/runs.csv", "run,start_time\n1,1000\n");
  std::vector<Event> events(4, event_of_payload(encoded({{7, pulse}})));
  events[1].lumi = 101;
  events[3].key.run = 2;
  const std::vector<BatchReader> batches = world.run(events);
  const std::array factors{1.0F, 2.0F, 1.0F, 4.0F};
  for (std::size_t index = 0; index < factors.size(); ++index) {
    EXPECT_FLOAT_EQ(cells<ecal::Energy>(batches.at(index), 0)[0], 10.0170555F * factors[index]);
  }
  EXPECT_TRUE(rows_of("ecal_hits", {batches[3]}).ends_with(",33\n")) << "a factor above 3 is a poor calibration";

  fs::rename(world.path("conditions/ecal/laser_times.csv"), world.path("times.csv"));
  world.write("points.csv", "det_id,p1,p2,p3\n838928402,0.5,0.5,0.5\n");
  const auto named =
      world.run(events, {"conditions.ecal.laser_ratios=points.csv", "conditions.ecal.laser_times=times.csv"});
  EXPECT_FLOAT_EQ(cells<ecal::Energy>(named.at(0), 0)[0], 2 * 10.0170555F);
}

TEST_P(Ecal, LosesAFragmentOrOnlyAChannel) {
  const std::string sound = hits(encoded({{7, pulse}}));
  EXPECT_EQ(hits({}), "1,2628,ecal_bad_header\n");
  EXPECT_EQ(hits(hex("02eb0102 00000000")), "1,2628,ecal_bad_header\n");
  EXPECT_EQ(hits(hex("02eb0100 ffff0000")), "1,2628,ecal_bad_length\n");
  EXPECT_EQ(hits(hex("02eb0100 00000000")), "");
  EXPECT_EQ(hits(encoded({{7, pulse}, {8, pulse}, {8, pulse}})), "1,2628,ecal_channel_order\n");
  EXPECT_EQ(hits(encoded({{7, pulse}, {8, pulse}, {60'000, pulse}})), sound + "1,2628,ecal_unknown_channel\n");
  for (const auto& [at, value] : {std::pair{13, 0x50}, {14, 4}, {14, 9}, {15, 1}, {55, 0xF0}}) {
    ByteVector payload = encoded({{7, pulse}, {9, pulse}}, Encoding::lite_dtu);
    payload.at(at) = static_cast<u8>(value);
    EXPECT_EQ(hits(payload), sound + "1,2628,ecal_bad_samples\n") << "byte " << at;
  }
}

TEST_P(Ecal, ReconstructsWhatTheEmulatorInjects) {
  fs::remove_all(world.path("conditions"));
  emulator::generate_conditions(world.path("conditions"), {"ecal"}, 0.2, 1);
  for (const bool lite_dtu : {false, true}) {
    const emulator::Scene scene =
        emulator::make_scene(*world.conditions(), {.occupancy = 5, .lite_dtu = lite_dtu}, {1, 40}, 1);
    Event event = event_with(scene.payload);
    event.lumi = 40;
    const BatchReader batch = world.run({event}, {"ecal.excluded_statuses=[]"}).at(0);
    std::map<u32, std::size_t> rows;
    for (const u32 id : cells<ecal::HitId>(batch, 0)) rows.emplace(id, rows.size());
    double squares = 0;
    int quiet = 0;
    int switches = 0;
    for (const emulator::Deposit& deposit : scene.deposits) {
      const std::size_t row = rows.at(deposit.det_id);
      const double error = cells<ecal::Energy>(batch, 0)[row] - deposit.energy;
      const bool switched = (cells<ecal::Flags>(batch, 0)[row] & ecal::gain_switch) != 0;
      // Five times the noise, which is ten times larger in low gain, and 1% for the pulse's shape.
      ASSERT_LT(std::abs(error), (switched ? 6 : 0.75) + (0.01 * deposit.energy)) << deposit.energy << " GeV";
      if (deposit.energy > 20) ASSERT_NEAR(cells<ecal::Time>(batch, 0)[row], deposit.time, 0.25);
      switches += switched ? 1 : 0;
      if (deposit.energy < 2) std::tie(squares, quiet) = std::pair{squares + (error * error), quiet + 1};
    }
    EXPECT_GT(switches, 3);
    EXPECT_NEAR(std::sqrt(squares / quiet), 0.125, 0.02) << "0.11 GeV, times the laser factor";
  }
}

}  // namespace
}  // namespace trigfarm::test
