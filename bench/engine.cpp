#include <future>

#include "common/csv_writer.hpp"
#include "gpu/backend.hpp"
#include "workload.hpp"

namespace trigfarm::bench {
namespace {

/// The batches together are larger than the caches of host and GPU.
constexpr std::size_t least_distinct_bytes = 256 * mebibyte;
constexpr std::size_t most_batches = 16;

struct Outcome {
  u64 events = 0;
  u64 bytes_in = 0;
  u64 bytes_out = 0;
  u64 verified_events = 0;
  double seconds = 0;
  std::vector<std::vector<DeviceTimes>> timelines;  ///< For each stream.

  [[nodiscard]] double rate() const { return static_cast<double>(events) / seconds; }
};

std::vector<InputBatch> pack_batches(const Workload& workload, const Backend& backend, const EngineOptions& options,
                                     std::size_t streams) {
  std::vector<InputBatch> batches;
  const Section section = workload.events.front().section();
  std::size_t next = 0;
  for (std::size_t bytes = 0;
       batches.size() < streams || (bytes < least_distinct_bytes && batches.size() < most_batches);) {
    InputBatch& batch = batches.emplace_back(backend.allocate(InputBatch::capacity(options)), options);
    batch.reset(workload.conditions->at(section), section);
    while (batch.add(workload.events[next % workload.events.size()])) ++next;
    batch.seal();
    bytes += batch.bytes().size();
  }
  return batches;
}

/// Each stream takes the batches in turn. Every result must have the size that its batch gave before, and the last
/// of each stream is compared with the CPU's, row by row, after the timing.
Outcome measure(const Workload& workload, const Backend& backend, const EngineOptions& options, std::size_t streams,
                double seconds) {
  const std::vector<InputBatch> batches = pack_batches(workload, backend, options, streams);
  const ResultPool pool{backend.allocate(workload.config.results.pool_bytes)};
  std::vector<std::unique_ptr<Processor>> processors;
  for (std::size_t stream = 0; stream < streams; ++stream) {
    processors.push_back(backend.make_processor(options, 0));
    reconstruct(batches[stream], *processors.back(), options, pool, [](const Result&) {});
  }

  Outcome outcome{.timelines = std::vector<std::vector<DeviceTimes>>(streams)};
  std::vector<std::vector<ResultBatch>> kept(streams);
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> sizes;  // By batch, and part of it.
  std::mutex mutex;
  std::atomic<std::size_t> next{0};
  const auto start = Clock::now();
  const auto run_stream = [&](std::size_t stream) {
    while (seconds_since(start) < seconds) {
      const std::size_t index = next++ % batches.size();
      const InputBatch& batch = batches[index];
      kept[stream].clear();
      reconstruct(batch, *processors[stream], options, pool, [&](Result result) {
        outcome.timelines[stream].push_back(result.device_times);
        kept[stream].push_back(std::move(result.batch));
        const std::size_t size = kept[stream].back().body.size();
        const std::scoped_lock lock{mutex};
        if (sizes.emplace(std::pair{index, kept[stream].size()}, size).first->second != size)
          fail("a batch gave two different results");
        outcome.events += result.events;
        outcome.bytes_in += result.input_bytes;
        outcome.bytes_out += size;
      });
    }
  };
  std::vector<std::future<void>> running;
  running.reserve(streams);
  for (std::size_t stream = 0; stream < streams; ++stream)
    running.push_back(std::async(std::launch::async, run_stream, stream));
  for (auto& stream : running) stream.get();
  outcome.seconds = seconds_since(start);

  for (const auto& results : kept) {
    for (const ResultBatch& result : results) {
      const BatchReader reader{result};
      workload.verify(reader);
      outcome.verified_events += reader.events();
    }
  }
  return outcome;
}

constexpr std::array step_names{"copy_in", "count", "fill", "copy_out"};
std::array<TimeSpan, 4> steps_of(const DeviceTimes& times) {
  return {times.copy_in, times.count, times.fill, times.copy_out};
}

/// From CUDA events: the share of the time in which some copy in, some kernel and some copy out were all under way.
void report_overlap(const Outcome& outcome, Report& report) {
  constexpr std::array kind_of_step{0, 1, 1, 2};
  std::vector<std::tuple<double, int, int>> edges;
  std::array<double, 4> step_seconds{};
  double batches = 0;
  for (const auto& timeline : outcome.timelines) {
    for (const DeviceTimes& times : timeline) {
      ++batches;
      for (std::size_t step = 0; step < step_names.size(); ++step) {
        const TimeSpan span = steps_of(times)[step];
        step_seconds[step] += span.seconds();
        if (span.seconds() > 0)
          edges.insert(edges.end(), {{span.start, kind_of_step[step], 1}, {span.end, kind_of_step[step], -1}});
      }
    }
  }
  std::ranges::sort(edges);
  std::array<int, 3> active{};
  double all_three = 0;
  for (std::size_t index = 0; index + 1 < edges.size(); ++index) {
    const auto [time, kind, change] = edges[index];
    active.at(kind) += change;
    if (std::ranges::min(active) > 0) all_three += std::get<0>(edges[index + 1]) - time;
  }
  report["events_per_batch"] = static_cast<double>(outcome.events) / batches;
  for (std::size_t step = 0; step < step_names.size(); ++step)
    report[fmt::format("{}_ms_per_batch", step_names[step])] = 1e3 * step_seconds[step] / batches;
  report["share_of_time_all_three_overlap"] = all_three / outcome.seconds;
}

void write_timeline(const Outcome& outcome, const fs::path& path) {
  CsvWriter csv;
  csv.row("stream,step,start_s,end_s");
  for (std::size_t stream = 0; stream < outcome.timelines.size(); ++stream) {
    for (const DeviceTimes& times : outcome.timelines[stream]) {
      for (std::size_t step = 0; step < step_names.size(); ++step)
        csv.row(stream, step_names[step], steps_of(times)[step].start, steps_of(times)[step].end);
    }
  }
  write_file(path, bytes_of(csv.text()));
}

}  // namespace
}  // namespace trigfarm::bench

int trigfarm::cli::bench_engine(const Common& common, const BenchOptions& options) {
  const bench::Workload workload{common, options};
  const Config& config = workload.config;
  const auto backend = choose_backend(common.backend, config.resources);
  backend->upload(*workload.conditions);
  const std::size_t streams =
      std::min<std::size_t>(config.resources.streams, backend->name() == "cpu" ? config.resources.threads : SIZE_MAX);
  const bench::Outcome outcome = bench::measure(workload, *backend, config.engine, streams, options.seconds);
  const auto events = static_cast<double>(outcome.events);
  bench::Report report{{"benchmark", "engine"},
                       {"device", backend->description()},
                       {"events_per_s", outcome.rate()},
                       {"bytes_in_per_event", static_cast<double>(outcome.bytes_in) / events},
                       {"bytes_out_per_event", static_cast<double>(outcome.bytes_out) / events},
                       {"verified_events", outcome.verified_events},
                       {"streams", streams}};
  bench::report_overlap(outcome, report);
  if (!options.timeline.empty()) bench::write_timeline(outcome, options.timeline);
  if (!options.skip_limit) {
    if (backend->name() == "gpu") {
      const double limit = events / time_bus_copies(outcome.bytes_in, outcome.bytes_out);
      report["copy_only_events_per_s"] = limit;
      report["share_of_copy_only"] = outcome.rate() / limit;
    }
    EngineOptions one_by_one = config.engine;
    one_by_one.batch_events = 1;
    report["one_at_a_time_events_per_s"] =
        bench::measure(workload, *backend, one_by_one, 1, options.seconds / 4).rate();
  }
  bench::print_report(report, options.as_json);
  return 0;
}
