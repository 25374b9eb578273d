#include "gpu/processor.hpp"

#include <utility>

#include "gpu/kernels.hpp"

namespace trigfarm::cuda {
namespace {

constexpr std::size_t device_alignment = 256;
/// For the fault masks and the alignment of the arrays, beside what a batch is allowed.
constexpr std::size_t scratch_slack = mebibyte;

constexpr std::chrono::microseconds longest_poll{500};

/// Hands out consecutive pieces of a buffer.
class Carver {
 public:
  explicit Carver(u8* start) : next_{start} {}

  template <typename T>
  T* take(std::size_t count) {
    return reinterpret_cast<T*>(std::exchange(next_, next_ + round_up(count * sizeof(T), device_alignment)));
  }

 private:
  u8* next_;
};

std::size_t report_bytes() {
  std::size_t words = EngineOptions::most_fragments;
  for (const DetectorInfo& info : detectors())
    words += ((EngineOptions::most_events + 1) * info.groups.size()) + device_alignment;
  return words * sizeof(u32);
}

class GpuProcessor : public Processor {
 public:
  GpuProcessor(const EngineOptions& options, const Device& device)
      : options_{&options},
        device_{device.number},
        roomy_threads_{1024 * device.multiprocessors},
        waiting_{device.waiting},
        results_{device.results},
        epoch_{device.epoch},
        input_{allocate_device(InputBatch::capacity(options))},
        scratch_{allocate_device(options.scratch_bytes() + scratch_slack)},
        output_{allocate_device(options.result_bytes())},
        report_{allocate_pinned(report_bytes())},
        sections_(detectors().size()),
        branches_(detectors().size() + 1) {
    check(scan_bytes(EngineOptions::most_items, scan_size_), "sizing the prefix sums");
    for (Branch& branch : branches_) branch.scan_memory = allocate_device(scan_size_);
    // The padding between columns is copied out with them.
    check(cudaMemsetAsync(output_.get(), 0, options.result_bytes(), stream_.get()), "clearing the results");
    tally_.first_rows.resize(detectors().size());
  }

  const Tally& measure(const InputBatch& batch) override {
    check(cudaSetDevice(device_), "choosing the device");
    batch_ = &batch;
    if (options_->poison_buffers) poison();
    Carver scratch{scratch_.get()};
    Carver report{report_.start.get()};
    u32* const faults = scratch.take<u32>(batch.fragments());
    u32* const host_faults = report.take<u32>(batch.fragments());
    tally_.fault_masks = {host_faults, batch.fragments()};

    record(copy_in_started_);
    check(cudaMemcpyAsync(input_.get(), batch.bytes().data(), batch.bytes().size(), cudaMemcpyHostToDevice,
                          stream_.get()),
          "copying a batch in");
    launches_.clear();
    for (std::size_t index = 0; index < batch.lists().size(); ++index) {
      const InputBatch::List& list = batch.lists()[index];
      if (index < detectors().size()) tally_.first_rows[index] = {};
      if (list.entries.empty()) continue;
      const std::span entries{reinterpret_cast<const FragmentEntry*>(input_.get() + list.entries_offset),
                              list.entries.size()};
      Launch launch{.detector = index,
                    .device = device_,
                    .roomy_threads = roomy_threads_ / (1 + *waiting_),
                    .fragments = {input_.get(), entries, faults + list.first_fragment, options_->crc_policy},
                    .needs_crc = list.needs_crc,
                    .host_fault_masks = host_faults + list.first_fragment};
      if (index < detectors().size()) describe_detector(list, scratch, report, launch);
      launches_.push_back(launch);
    }
    record(copied_in_);
    side_by_side(copied_in_, [&](const Launch& launch) {
      check(launch_count(launch, {branches_[launch.detector].scan_memory.get(), scan_size_}),
            "starting the counting kernels");
    });
    std::erase_if(launches_, [](const Launch& launch) { return launch.published_columns == 0; });
    record(counted_);
    wait_for(counted_);
    return tally_;
  }

  DeviceTimes fill(const Placement& placement) override {
    if (placement.memory.empty()) return counting_times();
    record(fill_started_);
    side_by_side(fill_started_, [&](const Launch& launch) {
      const std::vector<u32>& first_items = batch_->lists()[launch.detector].first_items;
      const u32 first = first_items[placement.first_event];
      const u32 end = first_items[placement.end_event];
      if (first == end) return;
      std::vector<u8*> columns(placement.offsets[launch.detector].size());
      for (std::size_t column = 0; column < columns.size(); ++column) {
        if (bit(launch.published_columns, column))
          columns[column] = output_.get() + placement.offsets[launch.detector][column];
      }
      check(launch_fill(launch, first, end, columns), "starting a filling kernel");
    });
    record(filled_);
    check(cudaStreamWaitEvent(results_.get(), filled_.get()), "joining a stream");
    check(cudaMemcpyAsync(placement.memory.data(), output_.get(), placement.memory.size(), cudaMemcpyDeviceToHost,
                          results_.get()),
          "copying results out");
    check(cudaEventRecord(copied_out_.get(), results_.get()), "recording an event");
    DeviceTimes times = counting_times();
    wait_for(copied_out_);
    const auto time_of = [&](const Event& event) {
      return times.copy_in.start + seconds_between(copy_in_started_, event);
    };
    times.fill = {time_of(fill_started_), time_of(filled_)};
    times.copy_out = {times.fill.end, time_of(copied_out_)};
    return times;
  }

 private:
  struct Branch {
    Stream stream = make_stream();
    Event done = make_event(cudaEventDisableTiming);
    DeviceMemory scan_memory;
  };

  struct UploadedSection {
    SectionConstants host;
    DeviceMemory device;
  };

  void describe_detector(const InputBatch::List& list, Carver& scratch, Carver& report, Launch& launch) {
    const DetectorInfo& info = detectors()[launch.detector];
    launch.calibration = batch_->interval()->calibration(launch.detector);
    launch.located = scratch.take<u8>(list.entries.size() * info.located_bytes);
    launch.items = list.items;
    launch.groups = static_cast<u32>(info.groups.size());
    launch.counts = scratch.take<u32>((list.items + 1) * info.groups.size());
    launch.first_items = {reinterpret_cast<const u32*>(input_.get() + list.first_items_offset),
                          list.first_items.size()};
    const std::size_t reported = list.first_items.size() * info.groups.size();
    launch.host_first_rows = report.take<u32>(reported);
    tally_.first_rows[launch.detector] = {launch.host_first_rows, reported};
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      if (options_->publication.has_column(launch.detector, column)) launch.published_columns |= u64{1} << column;
    }

    launch.has_extras = options_->publication.has_extras(launch.detector);

    const SectionConstants& constants = batch_->section_constants(launch.detector);
    if (!constants) return;
    UploadedSection& uploaded = sections_[launch.detector];
    if (uploaded.host != constants) uploaded = {constants, copy_to_device(bytes_of(std::span{*constants}), stream_)};
    launch.section_constants = {reinterpret_cast<const float*>(uploaded.device.get()), constants->size()};
  }

  /// A detector's kernels take as long as their slowest thread and leave most of the GPU idle, so each after the first
  /// runs on a stream of its own. They start at `fork`, and the main stream then waits for them.
  template <typename Start>
  void side_by_side(const Event& fork, Start start) {
    for (Launch& launch : launches_) {
      const Branch& branch = branches_[launch.detector];
      const bool is_first = &launch == launches_.data();
      launch.stream = (is_first ? stream_ : branch.stream).get();
      if (!is_first) check(cudaStreamWaitEvent(launch.stream, fork.get()), "forking a stream");
      start(launch);
      if (is_first) continue;
      check(cudaEventRecord(branch.done.get(), launch.stream), "recording an event");
      check(cudaStreamWaitEvent(stream_.get(), branch.done.get()), "joining a stream");
    }
  }

  void poison() {
    const auto fill_up = [&](const DeviceMemory& memory, std::size_t size) {
      check(cudaMemsetAsync(memory.get(), poison_byte, size, stream_.get()), "poisoning a buffer");
    };
    fill_up(input_, InputBatch::capacity(*options_));
    fill_up(scratch_, options_->scratch_bytes() + scratch_slack);
    fill_up(output_, options_->result_bytes());
    std::ranges::fill(report_.bytes(), poison_byte);
  }

  void record(const Event& event) { check(cudaEventRecord(event.get(), stream_.get()), "recording an event"); }

  /// Waking a thread takes about as long as a small batch does, so one event that is alone on the GPU is polled for.
  /// Under load the threads sleep, and leave the cores to the sockets.
  void wait_for(const Event& event) {
    cudaError_t status = cudaErrorNotReady;
    ++*waiting_;
    for (const auto start = Clock::now(); status == cudaErrorNotReady && batch_->rows().size() == 1 && *waiting_ == 1 &&
                                          Clock::now() - start < longest_poll;) {
      status = cudaEventQuery(event.get());
    }
    if (status == cudaErrorNotReady) status = cudaEventSynchronize(event.get());
    --*waiting_;
    check(status, "running a batch");
  }

  static double seconds_between(const Event& from, const Event& to) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, from.get(), to.get()), "reading an event's time");
    return milliseconds / 1000.0;
  }

  /// The distance from the epoch is a float that grows coarse with age, so it places only the batch as a whole.
  DeviceTimes counting_times() {
    const double start = seconds_between(epoch_, copy_in_started_);
    const double copied_in = start + seconds_between(copy_in_started_, copied_in_);
    return {.copy_in = {start, copied_in}, .count = {copied_in, start + seconds_between(copy_in_started_, counted_)}};
  }

  const EngineOptions* options_;
  int device_;
  u32 roomy_threads_;
  std::shared_ptr<std::atomic<int>> waiting_;
  Stream stream_ = make_stream();
  Stream results_;
  Event epoch_;
  Event copy_in_started_ = make_event();
  Event copied_in_ = make_event();
  Event counted_ = make_event(cudaEventBlockingSync);
  Event fill_started_ = make_event();
  Event filled_ = make_event();
  Event copied_out_ = make_event(cudaEventBlockingSync);
  DeviceMemory input_;
  DeviceMemory scratch_;
  DeviceMemory output_;
  std::size_t scan_size_ = 0;
  HostMemory report_;
  std::vector<UploadedSection> sections_;
  std::vector<Branch> branches_;  ///< One for each list of fragments.

  const InputBatch* batch_ = nullptr;
  std::vector<Launch> launches_;
  Tally tally_;
};

}  // namespace

std::unique_ptr<Processor> make_processor(const EngineOptions& options, const Device& device) {
  check(cudaSetDevice(device.number), "choosing the device");
  return std::make_unique<GpuProcessor>(options, device);
}

}  // namespace trigfarm::cuda
