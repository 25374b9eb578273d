#include "engine/engine.hpp"

#include <future>

#include "readout/fragments.hpp"
#include "results/compare.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

class Batching : public OnBackend {
 protected:
  Batching() { world.generate(0.01); }

  static std::string all_tables(const std::vector<BatchReader>& batches) {
    std::string text;
    for (const char* table : {"events", "faults", "strip_clusters", "strip_digis", "ecal_hits", "ecal_digis",
                              "hgcal_hits", "hgcal_digis"}) {
      text += sha256(bytes_of(rows_of(table, batches))) + ' ' + table + '\n';
    }
    return text;
  }
};
TRIGFARM_ON_BOTH_BACKENDS(Batching);

std::vector<ByteVector> fragments_of(const Event& event) {
  std::vector<Fragment> found;
  walk_payload(event.parts.at(0).record.payload, found);
  std::vector<ByteVector> fragments;
  fragments.reserve(found.size());
  for (const Fragment& fragment : found) fragments.emplace_back(fragment.bytes.begin(), fragment.bytes.end());
  return fragments;
}

TEST_P(Batching, GivesTheSameTablesAtAnyBatchSize) {
  std::vector<Event> events = world.events(9);
  const std::vector<ByteVector> fragments = fragments_of(events[0]);
  events[1] = event_with({}, 2);                 // Empty, straight after a busy one.
  events[3] = event_with(fragments.front(), 4);  // Strips alone.
  events[4] = event_with(fragments.back(), 5);   // HGCal alone.
  events[5] = world.events(1, {.pedestals = true}).front();
  const std::vector<BatchReader> together = world.run(events);
  ASSERT_EQ(together.size(), 1U);
  EXPECT_EQ(together[0].column<u32>("events.ecal_hits")[1], 0U);
  EXPECT_GT(together[0].column<u32>("events.ecal_hits")[2], 1000U);
  for (const char* size : {"engine.batch_events=1", "engine.batch_events=4"})
    EXPECT_EQ(all_tables(world.run(events, {size})), all_tables(together));
}

TEST_P(Batching, SplitsABatchWhoseResultsOutgrowTheirBuffer) {
  const std::vector<Event> events = world.events(6, {.occupancy = 3});
  const std::vector<BatchReader> split = world.run(events, {"engine.max_event_mib=1"});
  EXPECT_GT(split.size(), 2U);
  EXPECT_EQ(all_tables(split), all_tables(world.run(events)));
}

TEST_P(Batching, RefusesAnEventBeyondALimitAndGoesOn) {
  std::vector<Event> events = world.events(5);
  events[1] = event_with(ByteVector(mebibyte + 1), 2);
  events[3] = world.events(4, {.pedestals = true}).back();  // A small event with 2 MB of digis and hits.
  const std::vector<BatchReader> batches = world.run(events, {"engine.max_event_mib=1"});
  EXPECT_EQ(rows_of("faults", batches), "2,-1,event_too_large\n4,-1,event_too_large\n");
  EXPECT_EQ(rows_of("ecal_hits", batches), world.table("ecal_hits", {events[0], events[2], events[4]}));

  const ByteVector tiny = hex("0033208d56341251 80009e53020000a0");
  EXPECT_EQ(world.table("faults", {event_with(concatenated(std::vector(70'000, tiny)))}), "1,-1,event_too_large\n");
}

TEST_P(Batching, PublishesTheRawBytesOnRequestAndThirteenBytesAHitByDefault) {
  const std::vector<Event> events = world.events(2);
  const BatchReader batch = world.run(events, {"results.tables=['raw']"}).at(0);
  EXPECT_EQ(text_of(batch.column<u8>("raw.bytes", 1)), text_of(events[1].parts[0].record.payload));

  const Publication publication = world.config().engine.publication;
  for (const std::size_t detector : {1, 2}) {
    std::size_t width = 0;
    for (std::size_t column = 0; column < detectors()[detector].columns.size(); ++column) {
      if (publication.has_column(detector, column)) width += detectors()[detector].columns[column].width;
    }
    EXPECT_EQ(width, 13U);
  }
}

/// Mutates a fragment, mostly within sound framing.
ByteVector mutated(ByteVector fragment, emulator::Random& random) {
  std::vector<Fragment> found;
  walk_payload(fragment, found);
  const bool legacy = found.at(0).kind == FragmentKind::legacy;
  const u32 fed = found[0].fed;
  if (random.chance(0.1)) {
    mutate(fragment, random);
    return fragment;
  }
  ByteVector payload{fragment.begin() + (legacy ? 8 : 16), fragment.end() - (legacy ? 8 : 16)};
  mutate(payload, random);
  if (!legacy && random.chance(0.7)) mend_packet_crcs(payload);
  fragment.clear();
  (legacy ? emulator::append_legacy_fragment : emulator::append_rocket_fragment)(fragment, fed, {}, payload);
  return fragment;
}

// TRIGFARM_MUTATED_EVENTS makes it a long test.
TEST_P(Batching, AgreesOnMutatedEventsWithOneCpuThreadInSmallBatches) {
  const char* const wanted = std::getenv("TRIGFARM_MUTATED_EVENTS");
  const std::size_t total = wanted != nullptr ? std::stoul(wanted) : 300;
  std::vector<std::vector<ByteVector>> originals;
  for (const bool lite_dtu : {false, true})
    originals.push_back(fragments_of(world.events(1, {.feds = 2, .lite_dtu = lite_dtu}).front()));
  emulator::Random random{3};
  std::set<std::string> faults_seen;
  for (std::size_t done = 0; done < total;) {
    std::vector<Event> events;
    while (events.size() < 2000 && done < total) {
      std::vector<ByteVector> fragments = originals[random.below(2)];
      for (ByteVector& fragment : fragments) fragment = random.chance(0.6) ? mutated(fragment, random) : fragment;
      events.push_back(event_with(concatenated(fragments), ++done));
    }
    world.use(make_backend(GetParam()));
    const std::vector<BatchReader> batches = world.run(events);
    world.use(make_cpu_backend(1));
    const std::vector<BatchReader> references = world.run(events, {"engine.batch_events=1"});
    auto reference = references.begin();
    for (const BatchReader& batch : batches) {
      for (std::size_t row = 0; row < batch.events(); ++row) {
        ASSERT_EQ(first_difference(*reference++, 0, batch, row).value_or(""), "") << "event " << batch.key(row).event;
        for (const FaultRow& fault : batch.faults(row)) faults_seen.emplace(fault.name);
      }
    }
    ASSERT_EQ(reference, references.end());
  }
  EXPECT_GE(faults_seen.size(), 18U);
}

// The CPU runs other code when only the default columns are wanted.
TEST_P(Batching, GivesTheSameDefaultColumnsWithAndWithoutTheOthers) {
  std::vector<Event> events = world.events(3, {.occupancy = 3});
  const std::vector<ByteVector> originals = fragments_of(world.events(1, {.feds = 2}).front());
  emulator::Random random{4};
  while (events.size() < 200) {
    std::vector<ByteVector> fragments = originals;
    for (ByteVector& fragment : fragments) fragment = mutated(fragment, random);
    events.push_back(event_with(concatenated(fragments), events.size() + 1));
  }
  const std::vector<BatchReader> lean = world.run_with(world.config({"engine.batch_events=1"}), events);
  const std::vector<BatchReader> full = world.run(events, {"engine.batch_events=1"});
  ASSERT_EQ(lean.size(), full.size());
  for (std::size_t index = 0; index < lean.size(); ++index) {
    for (const ColumnInfo& column : lean[index].header().columns) {
      const auto bytes_in = [&](const BatchReader& batch) {
        const ColumnInfo& own = *batch.find(column.name);
        return text_of(batch.batch().body.subspan(own.offset, own.count * own.width()));
      };
      ASSERT_TRUE(column.name == "events.latency_ns" || bytes_in(lean[index]) == bytes_in(full[index]))
          << column.name << " of event " << index + 1;
    }
  }
}

TEST_P(Batching, PacksAnEventAlikeWithAndWithoutHelpers) {
  const Config config = world.config();
  Event event = world.events(1).front();
  for (u32 fed = 2000; fed < 2005; ++fed) {
    ByteVector fragment;
    emulator::append_legacy_fragment(fragment, fed, {}, ByteVector(300'000, static_cast<u8>(fed)));
    event.parts.push_back(event_with(fragment).parts.front());
  }
  ++event.parts[3].record.checksum;
  const auto conditions = world.conditions();
  ThreadPool pool{4};
  for (ThreadPool* helpers : {&pool, static_cast<ThreadPool*>(nullptr)}) {
    InputBatch batch{make_backend(GetParam())->allocate(InputBatch::capacity(config.engine)), config.engine};
    batch.use_helpers(helpers);
    batch.reset(conditions->at(event.section()), event.section());
    ASSERT_TRUE(batch.add(event));
    batch.seal();
    ASSERT_EQ(batch.parts().size(), 5U);
    for (std::size_t part = 0; part < 5; ++part)
      EXPECT_TRUE(std::ranges::equal(batch.parts()[part], event.parts[part < 3 ? part : part + 1].record.payload))
          << part;
    EXPECT_EQ(std::ranges::count(batch.faults(), static_cast<u16>(DaqFault::bad_event_checksum), &BatchFault::code), 1);
  }
}

/// What an engine on one CPU thread needs. It expects at most one lane to be woken.
struct EngineParts {
  Engine::Setup setup(std::size_t streams, std::size_t lanes) {
    return {.options = &config.engine,
            .backend = backend.get(),
            .pool = &pool,
            .streams = streams,
            .lanes = lanes,
            .conditions = [conditions = world.conditions()] { return conditions; },
            .on_progress = [this](std::size_t lane) { woken.set_value(lane); }};
  }

  World world;
  Config config = world.config();
  std::unique_ptr<Backend> backend = make_cpu_backend(1);
  ResultPool pool{allocate_pageable(mebibyte)};
  std::promise<std::size_t> woken;
};

TEST(Engine, SharesItsStreamsAndKeepsOnlyEachLanesOwnOrder) {
  EngineParts parts;
  std::promise<void> release;
  std::promise<void> other_lane_done;
  std::vector<int> order;
  Engine engine{parts.setup(3, 3)};
  const auto held_job = [&, released = release.get_future().share()](int number) {
    return Job{.deliver = [&order, released, number](const auto&...) {
      released.wait();
      order.push_back(number);
    }};
  };
  engine.submit(held_job(1));
  engine.submit(held_job(2));
  engine.submit({.lane = 1, .deliver = [&](const auto&...) { other_lane_done.set_value(); }});
  EXPECT_EQ(other_lane_done.get_future().wait_for(std::chrono::seconds{30}), std::future_status::ready);
  engine.submit(held_job(3));
  EXPECT_EQ(engine.allowance(0, 1, true), 0U) << "it has all three streams";
  EXPECT_GT(engine.allowance(2, 1, true), 0U) << "a lane's first job may queue";
  release.set_value();
  engine.wait_until_idle();
  EXPECT_EQ(order, (std::vector{1, 2, 3}));
  EXPECT_EQ(parts.woken.get_future().get(), 0U);
}

class Allowance : public ::testing::Test {
 protected:
  /// What lane 1 may submit while lane 0 has `jobs` under way, each of `events` events.
  std::size_t beside(int jobs, std::size_t ready_bytes, bool is_late = false, std::size_t events = 1) {
    std::promise<void> release;
    const Job held{.events = std::vector(events, event_with({})),
                   .deliver = [released = release.get_future().share()](const auto&...) { released.wait(); }};
    for (int job = 0; job < jobs; ++job) engine.submit(held);
    const std::size_t bytes = engine.allowance(1, ready_bytes, is_late);
    release.set_value();
    engine.wait_until_idle();
    return bytes;
  }

  EngineParts parts;
  Engine engine{parts.setup(4, 2)};
  std::size_t whole = parts.config.engine.batch_bytes;
};

TEST_F(Allowance, DealsABurstOverTheFreeStreams) {
  EXPECT_EQ(beside(0, 12 * mebibyte), 3 * mebibyte);
  EXPECT_EQ(beside(2, 12 * mebibyte), 6 * mebibyte);
  EXPECT_EQ(beside(3, 12 * mebibyte), 12 * mebibyte);
  EXPECT_EQ(beside(0, 100 * whole), whole);
  EXPECT_EQ(beside(0, 1000), mebibyte) << "small events stay together";
}

TEST_F(Allowance, GathersOnlyWhileMostJobsHaveHadSeveralEvents) {
  beside(600, 1);
  EXPECT_GT(beside(3, 1), 0U) << "the streams were busy, but kept up";
  beside(600, 1, true, 2);
  EXPECT_EQ(beside(1, 1), whole);
  EXPECT_EQ(beside(2, 1, true), whole) << "late";
  EXPECT_EQ(beside(2, whole), whole) << "full";
  EXPECT_EQ(beside(2, 1), 0U);
  EXPECT_EQ(parts.woken.get_future().get(), 1U) << "though it has no job of its own";
  beside(100, 1);
  EXPECT_GT(beside(3, 1), 0U) << "the load has passed";
}

TEST(ResultPool, FillsUpAndSaysWhenItHasRoomAgain) {
  int calls = 0;
  const ResultPool pool{allocate_pageable(mebibyte), [&] { ++calls; }};
  std::vector<HostMemory> held{pool.acquire(mebibyte / 2)};
  EXPECT_TRUE(pool.has_room());
  held.push_back(pool.acquire(2 * mebibyte));
  std::ranges::fill(held.back().bytes(), 1);
  EXPECT_FALSE(pool.has_room());
  held.clear();
  EXPECT_EQ(std::pair(calls, pool.used()), std::pair(1, std::size_t{0}));
}

}  // namespace
}  // namespace trigfarm::test
