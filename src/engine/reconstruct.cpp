#include "engine/reconstruct.hpp"

#include <algorithm>
#include <ranges>

namespace trigfarm {
namespace {

/// A GPU writes to the host more slowly unless both ends of the copy start on such a boundary.
constexpr std::size_t copy_alignment = 256;

/// The faults of the host and of the processor, each once, by event and FED.
std::vector<BatchFault> collect_faults(const InputBatch& batch, const Tally& tally) {
  std::vector<BatchFault> faults{batch.faults().begin(), batch.faults().end()};
  for (std::size_t index = 0; index < batch.lists().size(); ++index) {
    const InputBatch::List& list = batch.lists()[index];
    for (std::size_t fragment = 0; fragment < list.entries.size(); ++fragment) {
      for (u32 mask = tally.fault_masks[list.first_fragment + fragment]; mask != 0; mask &= mask - 1) {
        const u32 position = lowest_bit(mask);
        const u32 code = position == 0 ? static_cast<u32>(DaqFault::bad_fed_crc)
                                       : detectors()[index].first_fault_code + position - 1;
        faults.push_back({list.entries[fragment].event, list.feds[fragment], static_cast<u16>(code)});
      }
    }
  }
  std::ranges::sort(faults);
  faults.erase(std::ranges::unique(faults).begin(), faults.end());
  return faults;
}

/// Lays out the result of some of a batch's events: first the columns that the host writes, then the detectors'.
class Layout {
 public:
  /// Without `has_rows`, the events keep only their faults.
  Layout(const InputBatch& batch, const Tally& tally, const Publication& publication, std::size_t first,
         std::size_t end, std::vector<BatchFault> faults, bool has_rows)
      : batch_{&batch}, tally_{&tally}, publication_{&publication}, faults_{std::move(faults)}, has_rows_{has_rows} {
    placement_.first_event = first;
    placement_.end_event = end;
    columns_.reserve(48);
    add_host_columns();
    host_bytes_ = size_;
    add_detector_columns();
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// `memory` has copy_alignment bytes more than size().
  Result fill(const HostMemory& memory, Processor& processor) {
    const auto copy_start = reinterpret_cast<std::uintptr_t>(memory.start.get()) + host_bytes_;
    body_ = memory.bytes().subspan(round_up(copy_start, copy_alignment) - copy_start, size_);
    placement_.memory = body_.subspan(host_bytes_);
    Result result{.interval = batch_->interval(),
                  .section = batch_->section(),
                  .events = rows().size(),
                  .routes_seen = batch_->routes_seen()};
    if (has_rows_) result.device_times = processor.fill(placement_);
    next_column_ = 0;
    add_host_columns();
    for (const ColumnInfo& column : columns_) {
      const std::size_t used = column.count * column.width();
      std::ranges::fill(body_.subspan(column.offset + used, round_up(used, column_alignment) - used), 0);
    }
    for (const InputBatch::Row& row : rows()) result.input_bytes += row.payload_bytes;
    result.latencies_ns = latencies_;
    result.faults = std::move(faults_);
    result.ready = ready_;
    result.batch = {
        {.conditions = batch_->interval()->digest(), .fault_names = fault_names(), .columns = std::move(columns_)},
        body_,
        memory.start};
    return result;
  }

 private:
  using Row = InputBatch::Row;

  [[nodiscard]] std::span<const Row> rows() const {
    return batch_->rows().subspan(placement_.first_event, placement_.end_event - placement_.first_event);
  }

  [[nodiscard]] u32 rows_of(std::size_t detector, std::size_t group, std::size_t first, std::size_t end) const {
    return has_rows_ ? tally_->first_row(detector, end, group) - tally_->first_row(detector, first, group) : 0;
  }

  /// While planning, reserves a column. While filling, returns its memory.
  template <typename T>
  std::span<T> host_column(std::string_view name, std::size_t count) {
    if (next_column_) return {reinterpret_cast<T*>(body_.data() + columns_[(*next_column_)++].offset), count};
    reserve({std::string{name}, dtype_of<T>(), 0, count});
    return {};
  }

  template <typename T, typename Range, typename Value>
  std::span<T> host_column(std::string_view name, const Range& range, Value value) {
    const std::span<T> cells = host_column<T>(name, std::ranges::size(range));
    if (!cells.empty()) std::ranges::transform(range, cells.begin(), value);
    return cells;
  }

  void reserve(ColumnInfo column) {
    column.offset = size_;
    size_ += round_up(column.count * column.width(), column_alignment);
    columns_.push_back(std::move(column));
  }

  /// Runs twice, to plan and to fill.
  void add_host_columns() {
    if (publication_->has_raw()) add_raw();
    const Section section = batch_->section();
    host_column<u32>("events.run", rows(), [&](const Row&) { return section.run; });
    host_column<u32>("events.lumi", rows(), [&](const Row&) { return section.lumi; });
    host_column<u64>("events.event", rows(), &Row::event);
    host_column<u64>("events.l1_id", rows(), [](const Row& row) { return row.trigger.l1_id; });
    host_column<u16>("events.bx", rows(), [](const Row& row) { return row.trigger.crossing; });
    host_column<u64>("events.orbit", rows(), [](const Row& row) { return row.trigger.orbit; });
    host_column<u16>("events.trigger_type", rows(), [](const Row& row) { return row.trigger.trigger_type; });
    host_column<u64>("events.tcds_event", rows(), [](const Row& row) { return row.trigger.tcds_event; });
    host_column<u64>("events.source_time_ns", rows(), &Row::source_time_ns);
    for (std::size_t detector = 0; detector < detectors().size(); ++detector) {
      for (std::size_t group = 0; group < detectors()[detector].groups.size(); ++group) {
        if (!publication_->has_group(detector, group)) continue;
        host_column<u32>(
            "events." + std::string{detectors()[detector].groups[group].name},
            std::views::iota(static_cast<u32>(placement_.first_event), static_cast<u32>(placement_.end_event)),
            [&](u32 event) { return rows_of(detector, group, event, event + 1); });
      }
    }
    host_column<u32>("faults.row", faults_, &BatchFault::row);
    host_column<i64>("faults.fed", faults_, &BatchFault::fed);
    host_column<u16>("faults.code", faults_, &BatchFault::code);
    ready_ = Clock::now();
    latencies_ = host_column<u64>("events.latency_ns", rows(), [&](const Row& row) {
      return std::chrono::nanoseconds{ready_ - row.arrived}.count();
    });
  }

  void add_raw() {
    const auto size_of = [&](const Row& row) { return has_rows_ ? static_cast<u32>(row.payload_bytes) : 0; };
    host_column<u32>("events.raw", rows(), size_of);
    std::size_t total = 0;
    for (const Row& row : rows()) total += size_of(row);
    const std::span<u8> bytes = host_column<u8>("raw.bytes", total);
    if (bytes.empty()) return;
    u8* out = bytes.data();
    for (std::size_t part = rows().front().first_part; part < rows().back().end_part; ++part) {
      out = std::ranges::copy(batch_->parts()[part], out).out;
    }
  }

  void add_detector_columns() {
    placement_.offsets.resize(detectors().size());
    for (std::size_t detector = 0; detector < detectors().size(); ++detector) {
      const std::vector<ColumnSpec>& specs = detectors()[detector].columns;
      placement_.offsets[detector].resize(specs.size());
      for (std::size_t column = 0; column < specs.size(); ++column) {
        if (!publication_->has_column(detector, column)) continue;
        placement_.offsets[detector][column] = size_ - host_bytes_;
        const u32 count = rows_of(detector, specs[column].group, placement_.first_event, placement_.end_event);
        reserve({specs[column].name, specs[column].dtype, 0, count});
      }
    }
  }

  const InputBatch* batch_;
  const Tally* tally_;
  const Publication* publication_;
  std::vector<BatchFault> faults_;
  bool has_rows_;
  Placement placement_;
  std::vector<ColumnInfo> columns_;
  std::size_t size_ = 0;
  std::size_t host_bytes_ = 0;
  // Set while filling.
  std::span<u8> body_;
  std::optional<std::size_t> next_column_;
  std::span<const u64> latencies_;
  Clock::time_point ready_;
};

std::vector<BatchFault> faults_of(std::span<const BatchFault> all, std::size_t first, std::size_t end) {
  std::vector<BatchFault> faults{std::ranges::lower_bound(all, first, {}, &BatchFault::row),
                                 std::ranges::lower_bound(all, end, {}, &BatchFault::row)};
  for (BatchFault& fault : faults) fault.row -= first;
  return faults;
}

}  // namespace

void reconstruct(const InputBatch& batch, Processor& processor, const EngineOptions& options, const ResultPool& pool,
                 const std::function<void(Result)>& emit) {
  const Tally& tally = processor.measure(batch);
  const std::vector<BatchFault> faults = collect_faults(batch, tally);
  const auto lay_out = [&](std::size_t first, std::size_t end) {
    return Layout{batch, tally, options.publication, first, end, faults_of(faults, first, end), true};
  };
  std::size_t first = 0;
  do {
    std::size_t end = batch.rows().size();
    Layout layout = lay_out(first, end);
    while (layout.size() > options.result_bytes() && end - first > 1) {
      end = first + ((end - first) / 2);
      layout = lay_out(first, end);
    }
    if (layout.size() > options.result_bytes()) {
      std::vector<BatchFault> own = faults_of(faults, first, end);
      own.insert(own.begin(), {0, no_fed, static_cast<u16>(DaqFault::event_too_large)});
      layout = Layout{batch, tally, options.publication, first, end, std::move(own), false};
    }
    const HostMemory memory = pool.acquire(layout.size() + copy_alignment);
    if (options.poison_buffers) std::ranges::fill(memory.bytes(), poison_byte);
    emit(layout.fill(memory, processor));
    first = end;
  } while (first < batch.rows().size());
}

}  // namespace trigfarm
