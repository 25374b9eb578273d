#include "results/compare.hpp"
#include "support/live.hpp"
#include "support/one_module.hpp"
#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

using emulator::loop_over;

class Serving : public OnBackend {};
TRIGFARM_ON_BOTH_BACKENDS(Serving);

TEST_P(Serving, GivesTheResultsOfTheEngineAloneAtAnyBatchSizeAndAcrossRestarts) {
  world.generate(0.005,
                 "[results]\nall_columns = true\ntables = ['strip_clusters', 'strip_digis', 'ecal_hits', 'ecal_digis', "
                 "'hgcal_hits', 'hgcal_digis']");
  const std::vector<Event> events = world.events(5);
  const BatchReader expected = world.run(events).at(0);
  for (const char* size : {"engine.batch_events=1", "engine.batch_events=64"}) {
    Live live{world, {size}};
    live.start_sources(loop_over(events, {.events = 200}));
    live.start_node(make_backend(GetParam()));
    ASSERT_TRUE(live.consume_until([&] { return live.received.size() >= 3; }));
    live.start_node(make_backend(GetParam()));  // With no drain.
    ASSERT_TRUE(live.consume_all());
    const std::vector<BatchReader> received = live.events();
    ASSERT_EQ(received.size(), 200U);
    for (const BatchReader& event : received) {
      ASSERT_EQ(first_difference(expected, (event.key(0).event - 1) % 5, event, 0).value_or(""), "");
      ASSERT_EQ(event.header().backend, GetParam());
    }
  }
}

TEST_P(Serving, DeliversOneEventAndThenEndsTheRunOnEverySlice) {
  write_one_module(world);
  Live live{world};
  live.start_node(make_backend(GetParam()));
  live.start_sources(loop_over({two_strip_event()}, {.events = 2}), {.rate_hz = 0.001});
  ASSERT_TRUE(live.consume_until([&] { return !live.received.empty(); }));
  EXPECT_EQ(rows_of("strip_clusters", live.received), "1,369098784,10,100 100\n");
  live.sources->finish_early();
  ASSERT_TRUE(live.consume_until([&] { return live.received.size() == 5; }));
  for (const BatchReader& batch : std::span{live.received}.subspan(1)) EXPECT_EQ(batch.header().run_ended, 1U);
  EXPECT_EQ(live.drain(), 0U);
}

TEST_P(Serving, TurnsInjectedFaultsIntoRowsAndLosesNoEvent) {
  world.generate(0.005);
  Live live{world};
  live.start_node(make_backend(GetParam()));
  live.start_sources(loop_over(world.events(2), {.events = 300}), {.faults = {.corrupt = 0.1,
                                                                              .missing = 0.03,
                                                                              .late = 0.03,
                                                                              .duplicate = 0.03,
                                                                              .burst = 0.003,
                                                                              .silence = 0.003,
                                                                              .silence_time = Seconds{0.1}}});
  ASSERT_TRUE(live.consume_all());
  std::set<u64> numbers;
  for (const BatchReader& event : live.events()) numbers.insert(event.key(0).event);
  EXPECT_EQ(numbers.size(), 300U);
  const std::string faults = rows_of("faults", live.events());
  for (const char* fault : {"bad_fed_crc", "missing_source", "duplicate_fed"}) EXPECT_TRUE(contains(faults, fault));
}

TEST_P(Serving, ReloadsFiftyTimesUnderLoadAndMixesNoSets) {
  write_one_module(world);
  const auto write_gain = [&](const std::string& row) {
    world.write("conditions/strips/gain.csv", "det_id,apv,gain\n369098784,0," + row);
  };
  write_gain("1\n");
  std::map<std::string, std::string> expected{
      {world.conditions()->digest(), world.table("strip_clusters", {two_strip_event()}).substr(1)}};
  Live live{world};
  live.start_node(make_backend(GetParam()));
  live.start_sources(loop_over({two_strip_event()}, {.events = UINT64_MAX}), {.rate_hz = 500});

  const std::array bad_rows{"nan\n", "0\n", "1\n369098784,0,1\n", "1.2", "missing"};
  for (std::size_t turn = 0; turn < 50; ++turn) {
    const bool good = turn % 2 == 0;
    const std::string before = live.node->state().conditions.digest;
    write_gain(good ? fmt::format("{}\n", 1.05 + (0.05 * static_cast<double>(turn))) : bad_rows.at(turn / 2 % 5));
    if (turn % 10 == 9) fs::remove(world.path("conditions/strips/gain.csv"));
    if (good) expected[world.conditions()->digest()] = world.table("strip_clusters", {two_strip_event()}).substr(1);
    live.node->request_reload();
    ASSERT_TRUE(live.consume_until([&] { return !live.node->is_reloading(); }));
    const ConditionsStore::Report report = live.node->state().conditions;
    ASSERT_EQ(report.reload_error.empty(), good) << turn << ": " << report.reload_error;
    ASSERT_EQ(report.digest != before, good);
    ASSERT_TRUE(live.consume_until(
        [&] { return !live.received.empty() && live.received.back().header().conditions == report.digest; }));
  }
  live.sources->finish_early();
  ASSERT_TRUE(live.consume_all());
  const std::vector<BatchReader> events = live.events();
  EXPECT_EQ(events.size(), live.sources->sent());
  for (const BatchReader& event : events) {
    ASSERT_EQ(rows_of("strip_clusters", {event}),
              std::to_string(event.key(0).event) + expected.at(event.header().conditions));
  }
  EXPECT_EQ(live.node->metrics().failed_reloads.Value(), 25);
}

/// A GPU that is really the CPU, and goes wrong on request.
class FlakyDevice : public Backend {
 public:
  enum class Flaw : u8 { fails, miscalculates, has_no_memory };
  FlakyDevice(Flaw flaw, u64 event) : flaw_{flaw}, event_{event} {}

  [[nodiscard]] std::string name() const override { return "gpu"; }
  [[nodiscard]] std::string description() const override { return "a flaky device"; }
  [[nodiscard]] HostMemory allocate(std::size_t size) const override { return cpu_->allocate(size); }
  void upload(const ConditionsSet& /*conditions*/) const override {}
  [[nodiscard]] std::unique_ptr<Processor> make_processor(const EngineOptions& options,
                                                          std::size_t stream) const override {
    if (flaw_ == Flaw::has_no_memory && stream == 1) throw DeviceError{"out of memory"};
    return std::make_unique<FlakyProcessor>(*this, cpu_->make_processor(options, stream));
  }

 private:
  struct FlakyProcessor : Processor {
    FlakyProcessor(const FlakyDevice& owner, std::unique_ptr<Processor> inner)
        : device{&owner}, cpu{std::move(inner)} {}
    const Tally& measure(const InputBatch& batch) override {
      if (device->flaw_ == Flaw::fails && std::ranges::count(batch.rows(), device->event_, &InputBatch::Row::event) > 0)
        device->broken_ = true;
      return cpu->measure(batch);
    }
    DeviceTimes fill(const Placement& placement) override {
      if (device->broken_) throw DeviceError{"illegal address"};
      const DeviceTimes times = cpu->fill(placement);
      if (device->flaw_ == Flaw::miscalculates && !placement.memory.empty()) placement.memory[0] ^= 1;
      return times;
    }
    const FlakyDevice* device;
    std::unique_ptr<Processor> cpu;
  };

  Flaw flaw_;
  u64 event_;
  mutable std::atomic<bool> broken_{false};
  std::unique_ptr<Backend> cpu_ = make_cpu_backend(1);
};

class FlakyGpu : public testing::Test {
 protected:
  FlakyGpu() { write_one_module(world); }

  std::vector<fs::path> saved() const { return {fs::directory_iterator{world.path("saved")}, {}}; }

  /// Events 1 to 40 through a new node.
  std::vector<BatchReader> serve(FlakyDevice::Flaw flaw, u64 event) {
    Live live{world, {"engine.batch_events=1", "engine.lanes=1", "engine.streams=1"}};
    live.start_node(std::make_unique<FlakyDevice>(flaw, event));
    live.start_sources(loop_over({two_strip_event()}, {.events = 40}));
    EXPECT_TRUE(live.consume_all());
    if (flaw == FlakyDevice::Flaw::miscalculates)
      EXPECT_TRUE(eventually([&] { return live.node->metrics().cross_check_differences.Value() > 0; }));
    EXPECT_EQ(live.drain(), 0U);
    device_failed = live.node->device_failed();
    return live.events();
  }

  World world;
  bool device_failed = false;
};

TEST_F(FlakyGpu, HasItsWorkFinishedOnTheCpuAndIsNotGivenTheSameEventAgain) {
  std::vector<BatchReader> events = serve(FlakyDevice::Flaw::fails, 7);
  ASSERT_EQ(events.size(), 40U);
  EXPECT_TRUE(device_failed);
  EXPECT_EQ(events[5].header().backend, "gpu");
  EXPECT_EQ(events[6].header().backend, "cpu-after-gpu-error");
  EXPECT_EQ(rows_of("strip_clusters", {events[6]}), "7,369098784,10,100 100\n");
  ASSERT_EQ(saved().size(), 1U);
  EXPECT_EQ(emulator::read_events(saved()).at(0).key.event, 7U);

  events = serve(FlakyDevice::Flaw::fails, 7);
  EXPECT_FALSE(device_failed);
  EXPECT_EQ(events.at(6).header().backend, "cpu-after-gpu-error");
  EXPECT_EQ(events.at(7).header().backend, "gpu");

  fs::rename(saved().front(), world.path("saved/crash-left-by-a-node-that-died-on-the-cpu-too.raw"));
  EXPECT_EQ(rows_of("faults", serve(FlakyDevice::Flaw::fails, 7)), "7,-1,event_quarantined\n");
}

TEST_F(FlakyGpu, IsCaughtByTheCrossCheck) {
  serve(FlakyDevice::Flaw::miscalculates, 0);
  EXPECT_TRUE(saved().at(0).filename().string().starts_with("cross-check-"));
}

TEST_F(FlakyGpu, StopsTheStartIfItHasNoMemory) {
  Live live{world};
  EXPECT_EQ(error_of([&] { live.start_node(std::make_unique<FlakyDevice>(FlakyDevice::Flaw::has_no_memory, 0)); }),
            "out of memory");
}

}  // namespace
}  // namespace trigfarm::test
