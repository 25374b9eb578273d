#include "gpu/processor.hpp"

#include <utility>

#include "gpu/kernels.hpp"

namespace trigfarm::cuda {
namespace {

constexpr std::size_t device_alignment = 256;
/// For the fault masks and the alignment of the arrays, beside what a batch is allowed.
constexpr std::size_t scratch_slack = mebibyte;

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
  GpuProcessor(const EngineOptions& options, int device, Event epoch)
      : options_{&options},
        device_{device},
        epoch_{std::move(epoch)},
        input_{allocate_device(InputBatch::capacity(options))},
        scratch_{allocate_device(options.scratch_bytes() + scratch_slack)},
        output_{allocate_device(options.result_bytes())},
        report_{allocate_pinned(report_bytes())},
        sections_(detectors().size()) {
    check(scan_bytes(EngineOptions::most_items, scan_size_), "sizing the prefix sums");
    scan_memory_ = allocate_device(scan_size_);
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

    check(cudaMemsetAsync(faults, 0, batch.fragments() * sizeof(u32), stream_.get()), "clearing the faults");
    record(copy_in_started_);
    check(cudaMemcpyAsync(input_.get(), batch.bytes().data(), batch.bytes().size(), cudaMemcpyHostToDevice,
                          stream_.get()),
          "copying a batch in");
    record(copied_in_);
    launches_.clear();
    for (std::size_t index = 0; index < batch.lists().size(); ++index) {
      const InputBatch::List& list = batch.lists()[index];
      if (index < detectors().size()) tally_.first_rows[index] = {};
      if (list.entries.empty()) continue;
      const std::span entries{reinterpret_cast<const FragmentEntry*>(input_.get() + list.entries_offset),
                              list.entries.size()};
      Launch launch{.detector = index,
                    .device = device_,
                    .stream = stream_.get(),
                    .fragments = {input_.get(), entries, faults + list.first_fragment, options_->crc_policy},
                    .host_fault_masks = host_faults + list.first_fragment};
      if (index == detectors().size()) {
        check(launch_crc_check(launch), "starting the CRC check");
        continue;
      }
      describe_detector(list, scratch, report, launch);
      check(launch_count(launch, {scan_memory_.get(), scan_size_}), "starting the counting kernels");
      launches_.push_back(launch);
    }
    wait_at(counted_);
    return tally_;
  }

  DeviceTimes fill(const Placement& placement) override {
    if (placement.memory.empty()) return counting_times();
    record(fill_started_);
    for (const Launch& launch : launches_) {
      const std::vector<u32>& first_items = batch_->lists()[launch.detector].first_items;
      const u32 first = first_items[placement.first_event];
      const u32 end = first_items[placement.end_event];
      if (first == end || launch.published_columns == 0) continue;
      std::vector<u8*> columns(placement.offsets[launch.detector].size());
      for (std::size_t column = 0; column < columns.size(); ++column) {
        if (bit(launch.published_columns, column))
          columns[column] = output_.get() + placement.offsets[launch.detector][column];
      }
      check(launch_fill(launch, first, end, columns), "starting a filling kernel");
    }
    record(filled_);
    check(cudaMemcpyAsync(placement.memory.data(), output_.get(), placement.memory.size(), cudaMemcpyDeviceToHost,
                          stream_.get()),
          "copying results out");
    DeviceTimes times = counting_times();
    wait_at(copied_out_);
    const auto time_of = [&](const Event& event) {
      return times.copy_in.start + seconds_between(copy_in_started_, event);
    };
    times.fill = {time_of(fill_started_), time_of(filled_)};
    times.copy_out = {times.fill.end, time_of(copied_out_)};
    return times;
  }

 private:
  struct UploadedSection {
    SectionConstants host;
    DeviceMemory device;
  };

  void describe_detector(const InputBatch::List& list, Carver& scratch, Carver& report, Launch& launch) {
    const DetectorInfo& info = detectors()[launch.detector];
    launch.calibration = batch_->interval()->calibration(launch.detector);
    launch.located = scratch.take<u8>(list.entries.size() * info.located_bytes);
    launch.items = list.items;
    launch.counts = scratch.take<u32>((list.items + 1) * info.groups.size());
    launch.first_items = {reinterpret_cast<const u32*>(input_.get() + list.first_items_offset),
                          list.first_items.size()};
    const std::size_t reported = list.first_items.size() * info.groups.size();
    launch.host_first_rows = report.take<u32>(reported);
    tally_.first_rows[launch.detector] = {launch.host_first_rows, reported};
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      if (options_->publication.has_column(launch.detector, column)) launch.published_columns |= u64{1} << column;
    }

    const SectionConstants& constants = batch_->section_constants(launch.detector);
    if (!constants) return;
    UploadedSection& uploaded = sections_[launch.detector];
    if (uploaded.host != constants) uploaded = {constants, copy_to_device(bytes_of(std::span{*constants}), stream_)};
    launch.section_constants = {reinterpret_cast<const float*>(uploaded.device.get()), constants->size()};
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

  void wait_at(const Event& event) {
    record(event);
    check(cudaEventSynchronize(event.get()), "running a batch");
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
  Stream stream_ = make_stream();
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
  DeviceMemory scan_memory_;
  std::size_t scan_size_ = 0;
  HostMemory report_;
  std::vector<UploadedSection> sections_;

  const InputBatch* batch_ = nullptr;
  std::vector<Launch> launches_;
  Tally tally_;
};

}  // namespace

std::unique_ptr<Processor> make_processor(const EngineOptions& options, int device, Event epoch) {
  check(cudaSetDevice(device), "choosing the device");
  return std::make_unique<GpuProcessor>(options, device, std::move(epoch));
}

}  // namespace trigfarm::cuda
