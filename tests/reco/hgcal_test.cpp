#include <cmath>

#include "emulator/hgcal_encoder.hpp"
#include "reco/hgcal/pedestals.hpp"
#include "reco/hgcal/uncalibrated.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

using namespace hgcal;
using emulator::ErxData;

/// One module of three eRx on FED 5. Its calibration cell, index 37, lies within the cell at index 2.
class Hgcal : public OnBackend {
 protected:
  Hgcal() {
    world.configure("[hgcal]\nsipm_cells = ''\n");
    world.write("conditions/hgcal/modulelocator.txt",
                "plane u v typecode econdidx captureblockidx fedid zside\n3 4 -2 ML-L3W 0 0 5 -1\n");
    world.write("conditions/hgcal/WaferCellMapTraces.txt",
                "Typecode ROC HalfROC Seq iu iv t\nML-L 0 0 0 7 0 1\nML-L 0 0 2 6 1 1\nML-L 0 1 0 6 1 0\nML-L 1 0 0 -1 "
                "-1 -1\n");
    world.write("conditions/hgcal/calibration_to_surrounding_offsetMap.txt",
                "Typecode ROC HalfROC Seq Offset\nML-L 0 1 0 -35\n");
    std::string arrays;
    for (const auto& [name, value] : std::map<std::string, double>{{"ADC_ped", 100},
                                                                   {"CM_ped", 100},
                                                                   {"CM_slope", 0.5},
                                                                   {"BXm1_slope", 0.1},
                                                                   {"Noise", 1.5},
                                                                   {"TOT_lin", 180},
                                                                   {"TOTtoADC", 10},
                                                                   {"TOT_ped", -20},
                                                                   {"MIPS_scale", 0.08},
                                                                   {"Valid", 1},
                                                                   {"TOT_P0", 0},
                                                                   {"TOT_P1", 0},
                                                                   {"TOT_P2", 0}}) {
      arrays += fmt::format("{}\"{}\": [{}", arrays.empty() ? "" : "],", name, value);
      for (int channel = 1; channel < 38; ++channel) arrays += fmt::format(",{}", value);
    }
    world.write("conditions/hgcal/level0_calib_params.json",
                "// comment\n{\"MH*\": {}, \"M?-L*\": {" + arrays + "]}, \"ML-L3W\": {}}");
  }

  static Event event_of_payload(const ByteVector& payload, u32 fed = 5) {
    ByteVector fragment;
    emulator::append_rocket_fragment(fragment, fed, {}, payload);
    return event_with(fragment);
  }

  static ByteVector example(std::size_t changed_word = 0, u64 flipped_bits = 0) {
    std::array<u64, 6> words{0xfe9a40dffffffff8, 0xaa01d0804d2068d3, 0xe0320d0000000005,
                             0x1258c789912c0000, 0xe2318ca0e2310c80, 0x9f838f4200000000};
    words.at(changed_word) ^= flipped_bits;
    ByteVector payload;
    append(payload, words);
    return payload;
  }

  static ByteVector block_of(const std::vector<ErxData>& parts, bool passes_through = false) {
    ByteVector payload;
    append(payload, emulator::capture_block_header(0x7F, 1));
    return concatenated({payload, emulator::encode_packet(parts, 0x154, passes_through)});
  }

  /// The number of digis, and then the faults.
  std::string outcome(const ByteVector& payload) {
    const auto batches = world.run({event_of_payload(payload)});
    std::string text = std::to_string(cells<DigiAdc>(batches.at(0), 0).size());
    for (const FaultRow& fault : batches[0].faults(0)) text += fmt::format(" {}", fault.name);
    return text;
  }

  void generate(double scale) {
    fs::remove_all(world.path("conditions"));
    emulator::generate_conditions(world.path("conditions"), {"hgcal"}, scale, 1);
    world.configure("[hgcal]\n");
  }
};
TRIGFARM_ON_BOTH_BACKENDS(Hgcal);

TEST_P(Hgcal, TurnsAPacketIntoDigisAndHits) {
  const auto batches = world.run({event_of_payload(example())});
  EXPECT_EQ(rows_of("hgcal_digis", batches), "1,5,0,0,0,0,0,0,150,0,0,204\n1,5,0,0,0,2,3,120,0,804,300,204\n");
  const BatchReader& batch = batches.at(0);
  ASSERT_EQ(cells<HitId>(batch, 0).size(), 2U);
  EXPECT_EQ(cells<HitId>(batch, 0)[0], 0x8A391007);
  EXPECT_NEAR(cells<Energy>(batch, 0)[0], 0.0581728, 1e-7);
  EXPECT_NEAR(cells<Energy>(batch, 0)[1], 9.782528, 1e-5);
  EXPECT_EQ(cells<Time>(batch, 0)[0], -99);
  EXPECT_NEAR(cells<Time>(batch, 0)[1], 7.323, 1e-5);
  EXPECT_NEAR(cells<TimeError>(batch, 0)[1], 0.02002505, 1e-7);
  EXPECT_TRUE(rows_of("hgcal_hits", batches).ends_with(",65537\n"));
  EXPECT_EQ(
      rows_of("hgcal_digis", world.run({event_of_payload(example(), 1005)}, {"hgcal.fed_offset=1000"})).substr(0, 7),
      "1,1005,");
}

TEST_P(Hgcal, MergesACalibrationCellEvenIfTheCellAroundItIsNotSent) {
  const ErxData nothing{{100, 100}, {}};
  const ErxData inner{{100, 100}, {{0, {.adc = 125}}}};
  for (const auto& [outer, mips] : {std::pair{nothing, 2.0}, {ErxData{{100, 100}, {{2, {.adc = 150}}}}, 6.0}}) {
    const BatchReader batch = world.run({event_of_payload(block_of({outer, inner, nothing}))}).at(0);
    ASSERT_EQ(cells<Amplitude>(batch, 0).size(), 1U);
    EXPECT_NEAR(cells<Amplitude>(batch, 0)[0], mips, 1e-5);
    EXPECT_EQ(cells<Flags>(batch, 0)[0], good | merged);
  }
  EXPECT_EQ(cells<Amplitude>(
                world.run({event_of_payload(block_of({nothing, inner, nothing}))}, {"hgcal.match_cmssw=true"}).at(0), 0)
                .size(),
            2U);
}

TEST_P(Hgcal, LosesNoMoreThanEachFaultCosts) {
  const ErxData one{{1, 1}, {{0, {.adc = 1}}}};
  const std::vector<std::pair<ByteVector, std::string>> cases{
      {{}, "0 hgcal_block_missing"},
      {example(0, u64{1} << 60), "0 hgcal_bad_block"},
      {example(0, 2), "2 econd_flagged"},
      {example(0, 4), "0 econd_absent hgcal_trailing_data"},
      {example(0, 3 << 3), "2 econd_absent econd_count_mismatch"},
      {example(1, u64{1} << 63), "0 econd_bad_header"},
      {example(1, u64{1} << 50), "0 econd_bad_length"},
      {example(1, u64{1} << 38), "0 econd_truncated"},
      {example(1, u64{1} << 39), "0 econd_bad_quality"},
      {example(3, 1), "0 econd_bad_crc"},
      {block_of({one, one}), "0 econd_bad_payload"},
      {block_of({one, one, one, one}, true), "0 econd_bad_payload"},
      {concatenated({block_of({one, one, one}), hex("f8ffffffdf409afe")}), "3"},  // Padding that imitates a header.
      {concatenated({example(), ByteVector(16)}), "2 hgcal_trailing_data"}};
  for (const auto& [payload, expected] : cases) EXPECT_EQ(outcome(payload), expected);
}

// A GPU reads the one, and a CPU the other.
TEST(PacketBody, ReadsLikeItsOrderedCopyAtEveryLength) {
  static constexpr CrcTable table = make_crc_table();
  emulator::Random random{5};
  ByteVector bytes(round_up(4 * longest_packet, 8));
  for (u8& byte : bytes) byte = static_cast<u8>(random.below(256));
  for (u32 words = 0; words < longest_packet; ++words) {
    const PacketBody stored{bytes, words};
    store(bytes, std::size_t{4} * (words ^ 1), stored.crc(table));
    const OrderedBody ordered{bytes, words};
    ASSERT_TRUE(stored.crc_holds(table) && ordered.crc_holds(table)) << words;
    for (u32 position = 0; position < 4 * words; ++position) {
      ASSERT_EQ(stored.peek(position), ordered.peek(position)) << position;
      ASSERT_EQ(stored.byte_at(position), ordered.byte_at(position)) << position;
      ASSERT_EQ(stored.two_words(position), ordered.two_words(position)) << position;
    }
    bytes[random.below(std::size_t{4} * (words + 1)) ^ 7] ^= 1U << random.below(8);
    ASSERT_FALSE(stored.crc_holds(table) || OrderedBody(bytes, words).crc_holds(table)) << words;
  }
}

TEST_P(Hgcal, CalibratesUncalibratedHitsAndDropsBadOnesAlone) {
  world.configure("[hgcal]\ninput = 'uncalibrated'\n");
  ByteVector payload;
  append(payload, UncalibratedHeader{UncalibratedHeader::right_magic, 1, 24, 5, 0});
  for (const u32 id : {0x8A391007U, 0x70100000U, 0xA0020201U, 0x91F00000U})
    append(payload, UncalibratedHit{.det_id = id, .amplitude = 2});
  append(payload, UncalibratedHit{.det_id = 0x8A391007, .amplitude = NAN});
  const auto batches = world.run({event_of_payload(payload, 77)});
  EXPECT_EQ(rows_of("faults", batches), "1,77,hgcal_bad_hit\n");
  ASSERT_EQ(cells<Energy>(batches.at(0), 0).size(), 2U);
  EXPECT_NEAR(cells<Energy>(batches[0], 0)[0], 2 * 0.01113 / 0.75, 1e-7);
  EXPECT_NEAR(cells<Energy>(batches[0], 0)[1], 2 * 0.059665 / 0.69, 1e-7);
  store(payload, 8, u32{0x2000'0005});  // Times 24, this wraps to the right size in 32 bits.
  EXPECT_EQ(world.table("faults", {event_of_payload(payload, 77)}), "1,77,hgcal_bad_payload\n");
}

TEST_P(Hgcal, RefusesAModuleWithoutConstantsUnlessItGivesDigisAlone) {
  world.configure("[hgcal]\nsipm_cells = ''\ncalibration = ''\n");
  EXPECT_TRUE(contains(error_of([&] { outcome(example()); }), "modulelocator.txt:2: module 'ML-L3W' has no entry"));
  const auto batches = world.run({event_of_payload(example())}, {"hgcal.digis_only=ML-*"});
  EXPECT_EQ(cells<DigiAdc>(batches.at(0), 0).size(), 2U);
  EXPECT_EQ(rows_of("hgcal_hits", batches), "");
}

TEST_P(Hgcal, RefusesAFedThatAnotherDetectorHas) {
  world.write("conditions/ecal/channel_map.csv", "fed,channel,det_id\n5,7,838928402\n");
  world.configure("[ecal]\n[hgcal]\nsipm_cells = ''\n");
  EXPECT_TRUE(contains(error_of([&] { outcome({}); }), "FED 5 is claimed by both [ecal] and [hgcal]"));
}

TEST_P(Hgcal, ReconstructsWhatTheEmulatorInjects) {
  generate(0.02);
  const emulator::Scene scene = emulator::make_scene(*world.conditions(), {.occupancy = 2}, {1, 1}, 1);
  std::map<u32, emulator::Deposit> deposits;
  for (const emulator::Deposit& deposit : scene.deposits) {
    deposits[deposit.det_id] = {deposit.det_id, deposits[deposit.det_id].energy + deposit.energy, deposit.time};
  }
  const BatchReader batch = world.run({event_with(scene.payload)}).at(0);
  const auto ids = cells<HitId>(batch, 0);
  double squares = 0;
  int plain = 0;
  int over_threshold = 0;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    const u8 flags = cells<Flags>(batch, 0)[row];
    const u32 cell = (bits<4, 0>(ids[row]) * (bits<27, 26>(ids[row]) == 0 ? 24 : 16)) + bits<9, 5>(ids[row]);
    const bool has_inner_cell =
        !CellId{ids[row]}.is_tile() && (bits<27, 26>(ids[row]) == 0 ? cell % 36 == 18 : cell % 32 == 16);
    if (has_inner_cell) continue;  // Half of its deposit may lie in a channel that is not valid.
    const emulator::Deposit& deposit = deposits.at(ids[row]);
    const double energy = cells<Energy>(batch, 0)[row];
    if ((flags & from_tot) != 0) {
      ++over_threshold;
      ASSERT_NEAR(energy / deposit.energy, 1, 0.015) << "a step of the time over threshold is up to 1%";
    } else {
      ++plain;
      squares += std::pow((energy - deposit.energy) / cells<SigmaNoise>(batch, 0)[row], 2);
    }
    if (cells<Time>(batch, 0)[row] != no_time) ASSERT_NEAR(cells<Time>(batch, 0)[row], deposit.time, 0.03);
  }
  EXPECT_GT(over_threshold, 10);
  EXPECT_GT(plain, 0.85 * static_cast<double>(deposits.size()));
  EXPECT_NEAR(std::sqrt(squares / plain), 1.02, 0.04) << "in units of the noise; rounding adds a little";
}

TEST_P(Hgcal, FindsThePedestalsThatMadeARun) {
  generate(0.0004);
  const auto truth = world.conditions();
  const std::vector<Event> events = world.events(150, {.pedestals = true});
  world.configure("[hgcal]\ncalibration = ''\ndigis_only = '*'\n");
  const auto bare = world.conditions();
  PedestalFinder finder{*bare->at({})->calibration(2)};
  for (const BatchReader& batch : world.run(events)) finder.add(batch);
  world.write("conditions/hgcal/found.json", finder.to_json());
  world.configure("[hgcal]\ncalibration = 'found.json'\n");
  const auto found = world.conditions();

  const auto& made = std::any_cast<const Constants&>(truth->at({})->calibration(2)->constants);
  const auto& measured = std::any_cast<const Constants&>(found->at({})->calibration(2)->constants);
  ASSERT_GT(finder.measured_channels(), 400U);
  for (std::size_t module = 0; module < made.modules.size(); ++module) {
    for (u32 index = 0; index < made.boards[made.modules[module].board].erx_count * channels_per_erx; ++index) {
      const ChannelConstants& real = made.channels[made.modules[module].first_channel + index];
      const ChannelConstants& own = measured.channels[measured.modules[module].first_channel + index];
      const double error = 5 * std::hypot(real.noise, 0.3) / std::sqrt(150);  // Five times that of a mean.
      ASSERT_NEAR(own.adc_ped + (own.cm_slope * (real.cm_ped - own.cm_ped)), real.adc_ped, error);
      ASSERT_NEAR(own.noise, std::hypot(real.noise, 0.29), 0.8 * error);
      ASSERT_NEAR(own.cm_slope, real.cm_slope, error / 2);
    }
  }
}

}  // namespace
}  // namespace trigfarm::test
