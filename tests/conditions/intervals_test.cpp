#include "conditions/payload.hpp"
#include "support/archive_writer.hpp"
#include "support/one_module.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

class Intervals : public testing::Test {
 protected:
  Intervals() { write_one_module(world); }

  /// The amplitudes of the test event's cluster in each section, or its faults.
  std::string results_in(const std::vector<Section>& sections) const {
    std::vector<Event> events;
    events.reserve(sections.size());
    for (const Section section : sections) events.push_back(two_strip_event(section));
    std::string text;
    for (const BatchReader& batch : world.run(events)) {
      const std::string rows = rows_of("strip_clusters", {batch}) + rows_of("faults", {batch});
      text += rows.empty() ? "none\n" : rows.substr(rows.rfind(',') + 1);
    }
    return text;
  }

  void write_gain(const std::string& folder, double gain) const {
    world.write("conditions/strips/" + folder + "/gain.csv",
                fmt::format("det_id,apv,gain\n{},0,{}\n", module_id, gain));
  }

  void use_roles(const std::string& roles) const {
    world.configure("[strips]\n[conditions]\ndatabases = ['a.db']\n[conditions.strips]\n" + roles);
  }
  std::string load_error() const {
    return error_of([&] { std::ignore = world.conditions(); });
  }

  World world;
  fs::path database = world.path("a.db");
};

TEST_F(Intervals, GiveEachEventTheConstantsOfItsOwnSection) {
  write_gain(".", 1);
  write_gain("run5", 2);
  write_gain("run000005_ls0003", 4);
  EXPECT_EQ(results_in({{5, 3}, {4, 9}, {5, 2}, {6, 1}, {5, 0}}), "25 25\n100 100\n50 50\n25 25\n50 50\n");
  const auto conditions = world.conditions();
  EXPECT_NE(conditions->at({5, 2})->digest(), conditions->at({5, 3})->digest());
  EXPECT_EQ(conditions->at({5, 2})->calibration(0)->tables.front(),
            conditions->at({1, 1})->calibration(0)->tables.front())
      << "the noise is shared";
}

TEST_F(Intervals, GiveNoStandInsBeforeATablesFirstInterval) {
  write_gain("run5", 2);
  EXPECT_EQ(results_in({{4, 1}, {5, 1}}), "no_conditions\n50 50\n");
  world.configure("[strips]\n[conditions]\nlast_run = 7\n");
  EXPECT_EQ(results_in({{7, 1}, {8, 1}}), "50 50\nno_conditions\n");
  world.write("conditions/strips/run6/gains.csv", "");
  EXPECT_TRUE(contains(load_error(), "run6: holds no file that [strips] reads"));
  write_gain("run5_lumi3", 2);
  EXPECT_TRUE(contains(load_error(), "run5_lumi3: an interval's folder must be named like"));
}

TEST_F(Intervals, HaveADigestOfConstantsAndParametersAlone) {
  const std::string plain = world.conditions()->digest();
  world.write("conditions/strips/cabling.csv",
              "Channel;FED;apv_pair;det_id\r\n1;50;1;0x16000020\r\n0;50;0;369098784\r\n");
  EXPECT_EQ(world.conditions()->digest(), plain);
  world.configure("[strips]\nseed_threshold = 3.5\n");
  EXPECT_NE(world.conditions()->digest(), plain);
}

TEST_F(Intervals, ComeFromTagsOfEachTimeType) {
  add_tag(database, "by_run", "Run", "SiStripApvGain",
          {{3, gain_payload(module_id, {2})}, {9, gain_payload(module_id, {0})}});
  add_tag(database, "by_lumi", "Lumi", "SiStripApvGain",
          {{0, gain_payload(module_id, {1})}, {(u64{3} << 32) + 7, gain_payload(module_id, {2})}});
  add_tag(database, "by_time", "Time", "SiStripApvGain",
          {{0, gain_payload(module_id, {1})}, {u64{1046} << 32, gain_payload(module_id, {5})}});
  world.write("extra.csv", "det_id,apv,gain\n369098784,0,0.5\n");
  use_roles("gain = ['by_run', 'by_lumi', 'extra.csv']");
  EXPECT_EQ(results_in({{2, 1}, {3, 6}, {3, 7}, {9, 1}}), "no_conditions\n100 100\n50 50\nnone\n")
      << "gains multiply, and one of 0 is a bad APV";

  use_roles("gain = 'by_time'");
  world.write("conditions/ecal/runs.csv", "run,start_time\n3,1000\n");
  EXPECT_EQ(results_in({{3, 2}, {3, 3}, {4, 1}}), "100 100\n20 20\nno_conditions\n") << "section 3 starts after 46 s";
}

TEST_F(Intervals, TakeCablingNoiseAndBadStripsFromTags) {
  std::vector<u32> noise(256, 40);
  noise[11] = 511;
  add_tag(database, "cabling", "Run", "SiStripFedCabling", {{1, cabling_payload(module_id, 1)}});
  add_tag(database, "noise", "Run", "SiStripNoises", {{1, noise_payload(module_id, noise)}});
  add_tag(database, "bad_a", "Run", "SiStripBadStrip", {{1, bad_strip_payload(module_id, 9, 1)}});
  add_tag(database, "bad_b", "Run", "SiStripBadStrip", {{1, bad_strip_payload(module_id, 8, 1)}});
  use_roles("cabling = 'cabling'\nnoise = 'noise'\nbad_strips = ['bad_a', 'bad_b']");
  const Event event = event_with(strip_fragment(emulator::encode_strips({{{{10, 100}, {11, 100}, {255, 60}}}})));
  EXPECT_EQ(rows_of("strip_clusters", world.run({event}, {"strips.max_adjacent_bad=2"})),
            "1,369098784,8,0 0 100\n1,369098784,255,60 0 0\n")
      << "strip 11 is noisy, the bad strips unite, and the pair that is not cabled is bad";
}

TEST_F(Intervals, RefuseATagThatDoesNotFit) {
  ByteVector longer = gain_payload(module_id, {1});
  longer.push_back(0);
  add_tag(database, "gain", "Run", "SiStripApvGain", {{1, longer}});
  add_tag(database, "odd", "Hash", "SiStripApvGain", {{1, gain_payload(module_id, {2})}});
  const std::vector<std::pair<std::string, std::string>> cases{
      {"gain = 'gian'", "the nearest is 'gain'"},
      {"noise = 'gain'", "holds 'SiStripApvGain', but the role noise needs SiStripNoises"},
      {"gain = 'gain'", "a.db: tag 'gain': offset 30: 1 bytes are left over"},
      {"gain = 'odd'", "has the time type 'Hash'"},
      {"noise = ['gain', 'odd']", "takes one tag or file"}};
  for (const auto& [roles, message] : cases) {
    use_roles(roles);
    EXPECT_TRUE(contains(load_error(), message));
  }
  world.write("a.db", "not a database, but long enough to be taken for one");
  use_roles("");
  EXPECT_TRUE(contains(load_error(), "a.db: file is not a database"));
}

std::vector<std::string> decoded(const std::string& type, const ByteVector& payload) {
  std::vector<std::string> rows;
  Archive archive{payload, "tag"};
  decode_payload(type, archive, [&](auto, const std::vector<std::string>& cells) {
    rows.push_back(cells.front() + ' ' + cells.back());
  });
  return rows;
}

TEST(Payload, PutsTheBarrelInCmsOrder) {
  const std::vector<std::string> rows = decoded("EcalCondObjectContainer<float>", float_container_payload());
  EXPECT_EQ(rows.at(0), fmt::format("{} 0", 0x32000000 | (85 << 9) | 1));
  EXPECT_EQ(rows.at(30'600), fmt::format("{} 30600", 0x32010000 | (1 << 9) | 1));
  EXPECT_EQ(decoded("EcalADCToGeVConstant", hex("7f 0112 0000 040ad7233d 048fc2753d")).at(0), "0.04 0.06");
}

TEST(Payload, TrustsNoLength) {
  const auto error = [](const ByteVector& payload) { return error_of([&] { decoded("SiStripApvGain", payload); }); };
  EXPECT_TRUE(contains(error(ArchiveWriter{}.count(u64{1} << 60).bytes), "exceeds the bytes left"));
  EXPECT_TRUE(contains(error(ArchiveWriter{}.numbers({1}).numbers({7}).numbers({0}).numbers({2}).bytes),
                       "lies outside its data"));
  EXPECT_TRUE(contains(error(ArchiveWriter{}.numbers({1}).numbers({7, 7}).numbers({0, 0}).numbers({1, 1}).bytes),
                       "indexed twice"));
  const ByteVector whole = gain_payload(7, {1, 2});
  for (auto end = whole.begin(); end != whole.end(); ++end)
    EXPECT_TRUE(contains(error({whole.begin(), end}), "tag: offset"));
}

}  // namespace
}  // namespace trigfarm::test
