#include "results/result_file.hpp"

#include <fcntl.h>

#include "readout/raw_file.hpp"
#include "recording/recorded_events.hpp"
#include "recording/recorder.hpp"
#include "support/one_module.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

class Recording : public testing::Test {
 protected:
  Recording() { write_one_module(world); }

  BatchReader batch_of(const std::vector<u64>& numbers, const std::vector<i64>& missing = {}, u32 lumi = 1) const {
    std::vector<Event> events;
    for (const u64 number : numbers) {
      events.push_back(two_strip_event({1, lumi}, number));
      for (const i64 source : missing) events.back().faults.push_back({source, DaqFault::missing_source});
    }
    return world.run(events, {"results.tables=['raw']"}).at(0);
  }

  static void store(Recorder& recorder, const BatchReader& batch) {
    recorder.store(batch, recorder.admit(batch));
    recorder.sync();
  }

  /// The events in the folder, such as "1 2-0" with -N for each missing source, and then any notes.
  std::string dumped() const {
    std::string text;
    const ReadingSummary summary =
        for_each_recorded_event(find_result_files({out}), [&](const auto& batch, std::size_t row) {
          text += fmt::format("{}{}", text.empty() ? "" : " ", batch->key(row).event);
          for (const i64 source : missing_sources(*batch, row)) text += fmt::format("-{}", source);
        });
    return text + (summary.notes.empty() ? "" : " torn") + (summary.damage.empty() ? "" : " damaged");
  }

  World world;
  fs::path out = world.path("out");
};

TEST_F(Recording, TellsATornEndFromDamageAtEveryByte) {
  fs::create_directory(out);
  const fs::path path = out / "a.tfr";
  ResultFileWriter writer{path};
  writer.append(batch_of({1}).batch());
  writer.sync();
  const u64 safe = writer.size();
  writer.append(batch_of({2}).batch());
  const MappedFile mapped{path};
  const ByteVector whole{mapped.bytes().begin(), mapped.bytes().end()};
  EXPECT_EQ(dumped(), "1 2");
  for (std::size_t at = 1; at < whole.size(); at += 3) {
    const std::string expected = at < safe ? " damaged" : "1 torn";
    write_file(path, Bytes{whole}.first(at));
    if (at != safe) ASSERT_EQ(dumped(), expected) << "cut at " << at;
    ByteVector flipped = whole;
    flipped[at] ^= 0x10;
    write_file(path, flipped);
    ASSERT_EQ(dumped(), expected) << "flipped at " << at;
  }
}

TEST_F(Recording, ReportsAClosedFileThatLacksItsLastBatch) {
  Recorder recorder{out, {}};
  store(recorder, batch_of({1}));
  const fs::path path = find_result_files({out}).at(0);
  const auto size = fs::file_size(path);
  store(recorder, batch_of({2}));
  recorder.close();
  fs::resize_file(path, size);
  EXPECT_EQ(dumped(), "1 damaged");
}

TEST_F(Recording, StoresEachEventOnceAcrossRestarts) {
  {
    Recorder first{out, {}};
    store(first, batch_of({3, 4}));
  }
  Recorder second{out, {}};
  store(second, batch_of({1, 3, 4, 5}));
  EXPECT_EQ(std::tuple(second.events_found(), second.events_stored(), second.repeats()), std::tuple(2U, 2U, 2U));
  EXPECT_EQ(dumped(), "1 3 4 5");
}

TEST_F(Recording, KeepsOneWholeCopyOrElseAllParts) {
  Recorder recorder{out, {}};
  for (const BatchReader& batch :
       {batch_of({1, 2}, {0}), batch_of({1, 2}, {0}), batch_of({1}, {1}), batch_of({2, 3}), batch_of({3}, {1})})
    store(recorder, batch);
  EXPECT_EQ(dumped(), "1-0 1-1 2 3");
}

TEST_F(Recording, ClosesRawFilesByLumiSectionAndMendsThemAfterACrash) {
  {
    Recorder first{out, 1};
    store(first, batch_of({1, 2}));
  }
  File{out / "run000001/open/run000001_ls0001_index000000.raw", O_WRONLY | O_APPEND}.write_at(0, hex("060000000100"));
  Recorder second{out, 1};
  store(second, batch_of({2, 3}));
  EXPECT_FALSE(fs::exists(out / "run000001/run000001_ls0001_EoLS.jsn"));
  store(second, batch_of({4}, {}, 2));
  EXPECT_TRUE(
      contains(text_of(MappedFile{out / "run000001/run000001_ls0001_EoLS.jsn"}.bytes()), R"(["3", "2", "3", "0",)"));
  ResultBatch end = select_events(batch_of({9}), {});
  end.header.run_ended = 1;
  store(second, BatchReader{end});
  EXPECT_TRUE(
      contains(text_of(MappedFile{out / "run000001/run000001_ls0000_EoR.jsn"}.bytes()), R"(["4", "3", "2", "2"])"));

  std::vector<Event> events;
  for (const char* name : {"0001_index000000", "0001_index000001", "0002_index000000"}) {
    for (const auto file = open_raw_file(out / fmt::format("run000001/run000001_ls{}.raw", name));
         const auto event = file->next();)
      events.push_back(*event);
  }
  EXPECT_EQ(world.table("strip_clusters", events) + world.table("faults", events),
            rows_of("strip_clusters", {batch_of({1, 2, 3, 4})}));
}

TEST(RepeatFilter, AgreesWithASetOnShuffledKeys) {
  emulator::Random random{5};
  RepeatFilter filter;
  std::set<EventKey> seen;
  for (int trial = 0; trial < 3000; ++trial) {
    const EventKey key{random.below(3), u64{random.below(400)} - 5};
    ASSERT_EQ(filter.admit(key, {}), seen.insert(key).second);
  }
}

}  // namespace
}  // namespace trigfarm::test
