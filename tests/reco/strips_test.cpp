#include "support/one_module.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

using emulator::encode_strips;
using emulator::FedSamples;

class Strips : public OnBackend {
 protected:
  Strips() { write_one_module(world); }

  /// The clusters and then the faults, without the module's id.
  std::string results(const ByteVector& payload, const std::vector<std::string>& overrides = {}) {
    const auto batches = world.run({event_with(strip_fragment(payload))}, overrides);
    std::string text = rows_of("strip_clusters", batches) + rows_of("faults", batches);
    for (std::size_t at = 0; (at = text.find("1,369098784,")) != std::string::npos;) text.erase(at, 12);
    return text;
  }

  /// Mode 0xC, with the short FE header, and these bytes as the groups of channel 0.
  static ByteVector with_groups(std::string_view groups) {
    ByteVector stream = concatenated({{static_cast<u8>(hex(groups).size() + 2), 0}, hex(groups)});
    for (int channel = 1; channel < 12; ++channel) append<u16>(stream, 2);
    ByteVector payload = concatenated({hex("00fe0001ff002ced"), ByteVector(24, 0xFF)});
    emulator::append_swizzled(payload, stream, 7);
    return payload;
  }
};
TRIGFARM_ON_BOTH_BACKENDS(Strips);

TEST_P(Strips, JoinsAClusterAcrossChannelsAndABadStrip) {
  world.write("conditions/strips/gain.csv", "det_id,apv,gain\n369098784,1,1.25\n369098784,2,1.25\n");
  world.write("conditions/strips/bad_strips.csv", "det_id,first_strip,count\n369098784,257,1\n");
  const Event event = event_with(
      hex("0032204d01000051 82fe0001ff002ced ffffffffffffffff ffffffffffffffff ffffffffffffffff 02fe0f09020a000a"
          "21fe030000073c07 0200020002000215 0200020002000200 0000000002000200 8000e4ca0b0000a0"));
  EXPECT_EQ(world.table("strip_clusters", {event}), "1,369098784,255,48 254 0 17\n");
  EXPECT_EQ(world.table("faults", {event}), "");
  EXPECT_TRUE(contains(world.table("strip_digis", {event}), "1,369098784,257,33\n"));
}

TEST_P(Strips, ReadsEveryModeHeaderAndWordOrder) {
  const FedSamples samples{{{{10, 30}, {11, 127}, {12, 255}}}};
  const std::vector<std::tuple<u32, u32, std::string>> modes{
      {0xA, 0xEA, "30 127 255"},  {0xA, 0x17, "30 127 255"}, {0xA, 0x8A, "30 127 254"}, {0xA, 0xAA, "60 254 254"},
      {0xA, 0xCA, "120 254 254"}, {0xB, 0x8A, "30 127 255"}, {0xC, 0, "30 127 255"},    {0x8, 0, "30 127 255"},
      {0x5, 0, "60 254 254"},     {0x7, 0, "60 254 254"},    {0x9, 0, "120 254 254"},   {0xD, 0, "120 254 254"},
      {0x3, 0, "30 127 254"},     {0x4, 0, "30 127 254"}};
  bool other = false;
  for (const auto& [mode, code, amplitudes] : modes) {
    other = !other;
    for (const bool swapped : {false, true}) {
      EXPECT_EQ(results(encode_strips(samples, {mode, code, other, swapped})), "10," + amplitudes + '\n')
          << mode << ' ' << code;
    }
  }
}

TEST_P(Strips, SaturatesWideSamplesUnlessMatchingCmssw) {
  ByteVector payload = with_groups("0a03 193ff014");
  payload[6] = 0x23;
  EXPECT_EQ(results(payload), "10,100 255\n");
  const FedSamples samples{{{{10, 256 + 40}}}};
  EXPECT_EQ(results(encode_strips(samples, {0x3})), "10,254\n");
  EXPECT_EQ(results(encode_strips(samples, {0x3}), {"strips.match_cmssw=true"}), "10,40\n");
  EXPECT_EQ(results(encode_strips(samples, {0xF}), {"strips.match_cmssw=true"}), "10,40\n");
  EXPECT_EQ(results(encode_strips(samples, {0xF})), "1,50,strip_unsupported_mode\n");
}

TEST_P(Strips, KeepsValuesExactlyOnAThreshold) {
  EXPECT_EQ(results(with_groups("0a01 14  1401 13  1e03 08 28 07  2804 0b0b0b0b  3204 0c0b0b0b")),
            "10,20\n30,8 40\n50,12 11 11 11\n");
}

TEST_P(Strips, KeepsTheSamplesBeforeADamagedGroup) {
  EXPECT_EQ(results(with_groups("0a01 64  0a01 64")), "10,100\n1,50,strip_unordered\n");
  EXPECT_EQ(results(with_groups("0a05 6464")), "10,100 100\n1,50,strip_bad_channel_data\n");
  EXPECT_EQ(results(with_groups("ff02 6464")), "255,100\n1,50,strip_bad_channel_data\n");
  EXPECT_EQ(results(with_groups("0a01 64  1401")), "10,100\n");
}

TEST_P(Strips, NamesWhatDropsAFragmentOrAChannel) {
  const std::vector<std::tuple<std::size_t, u8, std::string>> changes{
      {7, 0x00, "bad_header"},       {6, 0x3C, "bad_header"},          {6, 0x20, "bad_header"},
      {6, 0x22, "unsupported_mode"}, {2, 0x80, "fe_overflow"},         {3, 0x00, "fe_missing"},
      {1, 0xFF, "fe_missing"},       {10, 0x7F, "bad_channel_status"}, {39, 0, "bad_channel_length"},
      {39, 1, "bad_channel_length"}, {38, 0x10, "bad_channel_length"}};
  for (const auto& [at, value, fault] : changes) {
    ByteVector payload = with_groups("0a01 64");
    payload[at] = value;
    EXPECT_EQ(results(payload), "1,50,strip_" + fault + '\n') << "byte " << at;
  }
  ByteVector payload = with_groups("0a01 64");
  store(payload, 4, u16{0x07FE});
  EXPECT_EQ(results(payload), "1,50,strip_apv_address_error\n");
  EXPECT_EQ(results(payload, {"strips.apv_emulator_check=false"}), "10,100\n");
  for (const u8 filler : {0x00, 0xFF}) EXPECT_EQ(results(ByteVector(200, filler)), "1,50,strip_bad_header\n");
}

TEST_P(Strips, DropsAFragmentForItsCrcOnlyIfTold) {
  Event event = two_strip_event();
  ByteVector fragment{event.parts[0].record.payload.begin(), event.parts[0].record.payload.end()};
  fragment[8] ^= 1;
  event = event_with(fragment);
  EXPECT_EQ(world.table("faults", {event}), "1,50,bad_fed_crc\n");
  EXPECT_NE(world.table("strip_clusters", {event}), "");
  EXPECT_EQ(rows_of("strip_clusters", world.run({event}, {"daq.fed_crc=drop"})), "");
}

TEST_P(Strips, ClustersAModuleThatSpansFeds) {
  world.write("conditions/strips/cabling.csv", "det_id,apv_pair,fed,channel\n369098784,0,60,0\n369098784,1,50,0\n");
  const ByteVector first = strip_fragment(encode_strips({{{{255, 50}}}}), 60);
  const ByteVector second = strip_fragment(encode_strips({{{{0, 70}}}}), 50);
  EXPECT_EQ(world.table("strip_clusters",
                        {event_with(concatenated({first, second})), event_with(second, 2), event_with(first, 3)}),
            "1,369098784,255,50 70\n2,369098784,256,70\n3,369098784,255,50\n");
}

TEST_P(Strips, CapsNeitherTheWidthNorTheNumberOfClusters) {
  FedSamples full;
  FedSamples alternate;
  std::string amplitudes;
  for (u32 strip = 0; strip < 512; ++strip) {
    full[strip / 256].push_back({static_cast<u8>(strip), static_cast<u16>(20 + (strip % 200))});
    if (strip % 2 == 0) alternate[strip / 256].push_back({static_cast<u8>(strip), 99});
    amplitudes += fmt::format("{}{}", 20 + (strip % 200), strip == 511 ? '\n' : ' ');
  }
  EXPECT_EQ(results(encode_strips(full)), "0," + amplitudes);
  EXPECT_EQ(results(encode_strips(full), {"strips.max_cluster_size=511"}), "");
  EXPECT_EQ(std::ranges::count(results(encode_strips(alternate)), '\n'), 256);
  EXPECT_EQ(std::ranges::count(results(encode_strips(alternate), {"strips.max_sequential_holes=1"}), ' '), 510);
}

TEST_P(Strips, CutsOnChargeAfterTheGain) {
  world.write("conditions/strips/gain.csv", "det_id,apv,gain\n369098784,0,2\n");
  EXPECT_EQ(results(with_groups("0a01 3a  1401 3c"), {"strips.min_charge_per_cm=1010"}), "20,30\n")
      << "0.029 cm makes that 29.3 counts";
}

TEST(StripConditions, AreRefusedWithFileLineAndCause) {
  const std::vector<std::array<std::string, 3>> cases{
      {"cabling", "det_id,apv_pair,fed,channel\n369098784,0,50,0\n369098788,0,50,0\n",
       "cabling.csv:3: channel '0' of FED 50 is cabled twice"},
      {"cabling", "det_id,apv_pair,fed,channel\n301989888,0,50,0\n",
       "cabling.csv:2: det_id '301989888' is not a strip module"},
      {"noise", "det_id,apv,noise_tenths\n369098784,0,40\n", "noise.csv: no row for APV 1 of module 369098784"},
      {"noise", "det_id,apv,noise_tenths\n369098784,0,40 41\n", "noise.csv:2: noise_tenths '40 41' has 2 numbers"},
      {"gain", "det_id,apv,gain\n369098784,0,0\n", "gain.csv:2: gain '0' is outside the range"},
      {"gain", "det_id,apv,gain\n369098784,0,1\n369098784,0,1\n",
       "gain.csv:3: apv '0' of module 369098784 is given twice"},
      {"bad_strips", "det_id,first_strip,count\n369098784,767,2\n",
       "bad_strips.csv:2: count '2' is outside the range 1 to 1"}};
  for (const auto& [table, text, message] : cases) {
    const World world;
    write_one_module(world);
    world.write("conditions/strips/" + table + ".csv", text);
    EXPECT_TRUE(contains(error_of([&] { std::ignore = world.conditions(); }), message));
  }
}

}  // namespace
}  // namespace trigfarm::test
