#include <boost/crc.hpp>

#include "common/checksum.hpp"
#include "readout/fragments.hpp"
#include "readout/raw_file.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

ByteVector legacy(u32 fed, u64 l1_id = 1) {
  ByteVector out;
  emulator::append_legacy_fragment(out, fed, {.l1_id = l1_id}, hex("0102030405060708"));
  return out;
}

ByteVector rocket(u32 fed, u64 id = 1, u32 orbit = 0) {
  ByteVector out;
  emulator::append_rocket_fragment(out, fed, {.l1_id = id, .orbit = orbit}, hex("aa"));
  return out;
}

ByteVector changed(ByteVector bytes, std::ptrdiff_t at, u8 value) {
  *(at < 0 ? bytes.end() + at : bytes.begin() + at) = value;
  return bytes;
}

std::vector<Event> read_all(const World& world, const ByteVector& bytes, const std::string& name = "events.raw") {
  write_file(world.path(name), bytes);
  std::vector<Event> events;
  for (const auto file = open_raw_file(world.path(name)); const auto event = file->next();) events.push_back(*event);
  return events;
}

TEST(Checksums, GiveTheCatalogueValues) {
  EXPECT_EQ(crc32c(bytes_of("123456789")), 0xE3069283);
  EXPECT_EQ(crc32c(bytes_of("6789"), crc32c(bytes_of("12345"))), 0xE3069283);
  EXPECT_EQ(adler32(bytes_of("123456789")), 0x091E01DEU);
  EXPECT_EQ(fed_crc(hex("0033208d56341251 80009e53020000a0")), 0x539EU);
  EXPECT_EQ(fed_crc(hex("0033208d56341251 0001020304050607 8000b04f030000a0")), 0x4FB0U);
}

TEST(FedCrc, EqualsTheBitwiseDefinitionOnRandomFragments) {
  emulator::Random random{1};
  for (std::size_t words = 2; words < 300; ++words) {
    ByteVector fragment(8 * words);
    for (u8& byte : fragment) byte = static_cast<u8>(random.below(256));
    const u32 crc = fed_crc(fragment);
    FedCrc shared;
    for (u32 reader = 0; reader < 32; ++reader) {
      const FedCrc own = FedCrc::share<32>(fragment, reader);
      shared = {shared.remainder ^ own.remainder, shared.all_words ^ own.all_words};
    }
    ASSERT_EQ(shared.value(), crc) << words << " words";
    store(fragment, fragment.size() - 8, load<u64>(fragment, fragment.size() - 8) & ~u64{0xFFFFC004});
    boost::crc_optimal<16, 0x8005, 0xFFFF> expected;
    for (std::size_t index = 0; index < fragment.size(); ++index) expected.process_byte(fragment[index ^ 7]);
    ASSERT_EQ(crc, expected.checksum()) << words << " words";
  }
}

class Framing : public OnBackend {
 protected:
  std::string faults(const std::vector<ByteVector>& fragments) {
    return world.table("faults", {event_with(concatenated(fragments))});
  }
};
TRIGFARM_ON_BOTH_BACKENDS(Framing);

TEST_P(Framing, NamesTheDamageThatEndsAWalk) {
  EXPECT_EQ(faults({legacy(1), rocket(2)}), "");
  EXPECT_EQ(faults({hex("00000000"), legacy(1)}), "1,-1,bad_fed_trailer\n");
  EXPECT_EQ(faults({changed(legacy(1), 7, 0x41)}), "1,-1,bad_fed_header\n");
  EXPECT_EQ(faults({changed(rocket(1), 14, 0x20)}), "1,-1,bad_fed_header\n");
  for (const u8 length : {0, 1, 4}) {
    EXPECT_EQ(faults({changed(legacy(1), -4, length)}), "1,-1,bad_fed_length\n");
    EXPECT_EQ(faults({changed(rocket(1), -7, length << 4)}), "1,-1,bad_fed_length\n");
  }
}

TEST_P(Framing, ChecksFragmentsThatNoDetectorReads) {
  EXPECT_EQ(faults({changed(legacy(9), 8, 0xFF), changed(legacy(3), -8, 0x84), changed(rocket(5), -16, 0x10)}),
            "1,3,fed_link_error\n1,5,fed_link_error\n1,9,bad_fed_crc\n");
  EXPECT_EQ(faults({legacy(4), changed(legacy(4, 2), 8, 0xFF), legacy(4)}), "1,4,duplicate_fed\n");
  EXPECT_EQ(faults({legacy(9, 5), legacy(2, 6)}), "1,2,event_id_mismatch\n") << "a tie goes to the earliest";
  EXPECT_EQ(faults({legacy(1, 5), legacy(2, 6), rocket(3, 0x1000006)}), "1,1,event_id_mismatch\n");
}

TEST_P(Framing, LosesOnlyTheRecordWhoseChecksumIsWrong) {
  Event event = event_with(legacy(1));
  event.parts.front().record.checksum ^= 1;
  event.parts.push_back(event_with(changed(legacy(2), 8, 0)).parts.front());
  EXPECT_EQ(world.table("faults", {event}), "1,-1,bad_event_checksum\n1,2,bad_fed_crc\n");
}

TEST_P(Framing, TakesTheTriggerFromTheTcdsRecord) {
  ByteVector tcds(400);
  store(tcds, 80 - 8, std::array<u16, 4>{77, 2, 1, 0});
  store(tcds, 96 - 8, u64{123'456'789'012});
  ByteVector payload = legacy(50, 9);
  emulator::append_legacy_fragment(payload, 1024, {.l1_id = 9}, tcds);
  EXPECT_EQ(world.table("events", {event_with(payload), event_with(rocket(1, 5, 8), 2), event_with({}, 3)}),
            "1,9,77,65538,1,123456789012\n2,5,0,8,1,0\n3,0,0,0,0,0\n");
}

TEST(FrdFile, IsReadWholeOrReportedAsCutAtEveryByte) {
  const World world;
  const ByteVector file = hex(
      "5241575f 30303032 20000000 01000000 e8030000 02000000 50000000 00000000"
      "06000000 e8030000 02000000 56341200 18000000 ac83385a 0033208d 56341251 00010203 04050607 8000b04f 030000a0");
  const std::vector<Event> events = read_all(world, file);
  ASSERT_EQ(events.size(), 1U);
  EXPECT_EQ(events[0].key, (EventKey{1000, 0x123456}));
  EXPECT_TRUE(events[0].parts.at(0).record.checksum_holds());

  EXPECT_TRUE(read_all(world, {}).empty());
  EXPECT_TRUE(read_all(world, {file.begin(), file.begin() + 32}).empty());
  EXPECT_TRUE(contains(error_of([&] { read_all(world, {file.begin(), file.begin() + 30}); }),
                       "events.raw: byte 30: the file ends inside its header"));
  for (int size = 33; size < 80; ++size) {
    const Event cut = read_all(world, {file.begin(), file.begin() + size}).at(0);
    EXPECT_EQ(cut.faults.at(0).fault, DaqFault::truncated_event);
    EXPECT_EQ(cut.key.event, size < 56 ? 0U : 0x123456U);
  }
  EXPECT_TRUE(contains(error_of([&] { read_all(world, changed(file, 32, 7)); }), "byte 32: FRD event version 7"));
}

TEST(FrdFile, MayChangeVersionAndPadItsEvents) {
  const World world;
  const std::vector<Event> events =
      read_all(world, hex("03000000 01000000 02000000 07000000 01000000 03000000 62006200 61 000000"
                          "04000000 01000000 02000000 08000000 01000000 00000000 00000000 01000000"));
  ASSERT_EQ(events.size(), 2U);
  EXPECT_TRUE(events[0].parts.at(0).record.checksum_holds());
  EXPECT_EQ(events[1].key.event, 0x1'0000'0008U);
}

TEST(BareFragments, AreGroupedIntoEventsById) {
  const World world;
  // FED 5 makes the file start like an FRD record of version 5.
  const ByteVector file =
      concatenated({rocket(5, 10, 1U << 18), rocket(6, 10), rocket(5, 11), rocket(5, 11), hex("05000000")});
  const std::vector<Event> events = read_all(world, file, "stand_run42.raw");
  ASSERT_EQ(events.size(), 4U);
  EXPECT_EQ(events[0].key, (EventKey{42, 10}));
  EXPECT_EQ(events[0].lumi, 2U);
  EXPECT_EQ(events[0].payload_bytes(), 96U);
  EXPECT_EQ(events[3].faults.at(0).fault, DaqFault::truncated_event);
  EXPECT_EQ(read_all(world, concatenated({legacy(50, 3), legacy(51, 3), legacy(50, 4)})).size(), 2U);
}

ByteVector dth_block(u32 fed, u32 orbit, const std::vector<u64>& ids, u16 flags = 0) {
  ByteVector content;
  for (const u64 id : ids) {
    append_bytes(content, rocket(fed, id));
    append(content, std::array<u16, 4>{0x4654, flags, 3, 0});
    append(content, id);
  }
  ByteVector block = hex("484f 0100");
  append(block, std::array<u32, 7>{fed, 9, orbit, static_cast<u32>(ids.size()),
                                   static_cast<u32>(2 + (content.size() / 16)), 0, crc32c(content)});
  return concatenated({block, content});
}

TEST(DthFile, JoinsTheBlocksOfAnOrbitAndLosesOnlyADamagedOne) {
  const World world;
  const ByteVector file = concatenated({dth_block(1, 5, {20, 21}), dth_block(2, 5, {20, 21}, 1), dth_block(1, 6, {22}),
                                        changed(dth_block(2, 6, {22}), 48, 0), hex("484f0100")});
  const std::vector<Event> events = read_all(world, file);
  ASSERT_EQ(events.size(), 4U);
  EXPECT_EQ(events[1].key, (EventKey{9, 21}));
  EXPECT_EQ(events[1].payload_bytes(), 96U);
  EXPECT_EQ(world.table("faults", events),
            "20,2,fed_link_error\n21,2,fed_link_error\n22,-1,bad_event_checksum\n0,-1,truncated_event\n");
}

}  // namespace
}  // namespace trigfarm::test
