#include <algorithm>

#include "common/thread_pool.hpp"
#include "engine/backend.hpp"
#include "reco/detectors.hpp"

namespace trigfarm {
namespace {

/// Less input than this is not worth waking another thread for.
constexpr std::size_t least_task_bytes = std::size_t{48} * 1024;
constexpr std::size_t tasks_per_thread = 3;
/// A core drops prefetches that come many at once.
constexpr std::size_t lines_per_item = 8;

double clock_seconds() { return Seconds{Clock::now().time_since_epoch()}.count(); }

/// Brings the next fragment into the cache. Locating hops from header to header, and would wait for memory at each.
class NextFragment {
 public:
  NextFragment(const Fragments& fragments, u32 current)
      : bytes_{current + 1 < fragments.entries.size() ? fragments.bytes(current + 1) : Bytes{}} {}

  [[gnu::always_inline]] void fetch(std::size_t lines) {
    if (fetched_ >= bytes_.size()) return;
    TRIGFARM_UNROLL
    for (; lines > 0; --lines, fetched_ += cache_line) prefetch(bytes_.data(), fetched_);
  }
  [[gnu::always_inline]] void fetch_all() { fetch((bytes_.size() / cache_line) + 1); }

 private:
  Bytes bytes_;
  std::size_t fetched_ = 0;
};

/// Some consecutive fragments of one detector, and the rows that they gave.
struct Task {
  std::size_t list = 0;
  u32 first_fragment = 0;
  u32 end_fragment = 0;
  std::vector<ByteVector> columns;  ///< They only grow, and hold junk beyond their rows.
  std::vector<u32> capacity;        ///< Rows, for each group, as are the next two.
  std::vector<u32> first_rows;
  std::vector<u32> rows;
};

/// Where an item may read other fragments, all are located before any is processed. Elsewhere each is located just
/// before its turn, when it is in cache. Fragments of no detector have only their CRC checked, in that first pass.
bool starts_beforehand(const Task* task) {
  bool beforehand = true;
  for_each_detector([&]<typename Detector>(Detector, std::size_t index) {
    if (index == task->list) beforehand = Detector::items_span_fragments;
  });
  return beforehand;
}

/// One detector's intermediate data.
struct ListState {
  std::vector<u64> located;
  std::vector<u32> fragment_rows;  ///< For each fragment and group.
  std::vector<u32> first_rows;
  std::vector<Task> tasks;
};

class CpuProcessor : public Processor {
 public:
  CpuProcessor(const EngineOptions& options, ThreadPool& pool)
      : options_{&options}, pool_{&pool}, states_(detectors().size() + 1) {
    tally_.first_rows.resize(detectors().size());
  }

  const Tally& measure(const InputBatch& batch) override {
    times_.count.start = clock_seconds();
    batch_ = &batch;
    fault_masks_.assign(batch.fragments(), 0);
    tally_.fault_masks = fault_masks_;
    tasks_.clear();
    for (std::size_t list = 0; list < states_.size(); ++list) share_out(list);
    if (std::ranges::any_of(tasks_, starts_beforehand)) run_tasks([this](Task& task) { locate_beforehand(task); });
    run_tasks([this](Task& task) {
      for_each_detector([&]<typename Detector>(Detector, std::size_t index) {
        if (index != task.list) return;
        const auto work = work_of<Detector>(index);
        if (work.is_usual(options_->publication.has_extras(index))) {
          process<true>(work, task);
        } else {
          process<false>(work, task);
        }
      });
    });
    for (std::size_t detector = 0; detector < detectors().size(); ++detector) add_up(detector);
    times_.count.end = clock_seconds();
    return tally_;
  }

  DeviceTimes fill(const Placement& placement) override {
    times_.fill.start = clock_seconds();
    run_tasks([&](const Task& task) {
      if (task.list < detectors().size()) copy_rows(task, placement);
    });
    times_.fill.end = clock_seconds();
    return times_;
  }

 private:
  template <typename Run>
  void run_tasks(Run run) {
    if (batch_->bytes().size() < 2 * least_task_bytes) {
      for (Task* task : tasks_) run(*task);
    } else {
      pool_->for_each(tasks_.size(), [&](std::size_t index) { run(*tasks_[index]); });
    }
  }

  void share_out(std::size_t list) {
    const std::vector<FragmentEntry>& entries = batch_->lists()[list].entries;
    ListState& state = states_[list];
    const std::size_t task_bytes =
        std::max(least_task_bytes, batch_->bytes().size() / (tasks_per_thread * pool_->threads()));
    std::size_t count = 0;
    for (u32 next = 0; next < entries.size(); ++count) {
      if (count == state.tasks.size()) state.tasks.push_back({.list = list});
      state.tasks[count].first_fragment = next;
      for (std::size_t bytes = 0; bytes < task_bytes && next < entries.size();) bytes += entries[next++].size;
      state.tasks[count].end_fragment = next;
    }
    for (Task& task : std::span{state.tasks}.first(count)) tasks_.push_back(&task);
    if (list == detectors().size()) return;
    const std::size_t words = round_up(entries.size() * detectors()[list].located_bytes, 8) / 8;
    state.located.resize(std::max(state.located.size(), words));
    state.fragment_rows.resize(entries.size() * detectors()[list].groups.size());
    if (!options_->poison_buffers) return;
    std::ranges::fill(state.located, 0x0101'0101'0101'0101U * poison_byte);
    for (Task& task : state.tasks) {
      for (ByteVector& column : task.columns) std::ranges::fill(column, poison_byte);
    }
  }

  Fragments fragments_of(std::size_t list) {
    const InputBatch::List& own = batch_->lists()[list];
    return {batch_->bytes().data(), own.entries, fault_masks_.data() + own.first_fragment, options_->crc_policy};
  }

  template <typename Detector>
  Work<Detector> work_of(std::size_t list) {
    const SectionConstants& section = batch_->section_constants(list);
    return {fragments_of(list), reinterpret_cast<Detector::Located*>(states_[list].located.data()),
            std::any_cast<typename Detector::Constants>(batch_->interval()->calibration(list)->constants),
            section ? std::span{*section} : std::span<const float>{}};
  }

  void check_crc(const Fragments& fragments, const Task& task, u32 fragment) const {
    if (batch_->lists()[task.list].needs_crc)
      fragments.check_crc(fragment, FedCrc::share<1>(fragments.bytes(fragment), 0));
  }

  template <typename Detector>
  void locate(const Work<Detector>& work, const Task& task, u32 fragment) const {
    check_crc(work.fragments, task, fragment);
    Detector::locate(work, fragment, {});
  }

  void locate_beforehand(const Task& task) {
    if (!starts_beforehand(&task)) return;
    const Fragments fragments = fragments_of(task.list);
    const auto for_each_fragment = [&](auto visit) {
      for (u32 fragment = task.first_fragment; fragment < task.end_fragment; ++fragment) {
        NextFragment{fragments, fragment}.fetch_all();
        visit(fragment);
      }
    };
    if (task.list == detectors().size()) for_each_fragment([&](u32 fragment) { check_crc(fragments, task, fragment); });
    for_each_detector([&]<typename Detector>(Detector, std::size_t index) {
      if (index != task.list) return;
      for_each_fragment([&, work = work_of<Detector>(index)](u32 fragment) { locate(work, task, fragment); });
    });
  }

  /// Flattened, and given copies, so that the compiler can see that storing a byte changes no state.
  template <bool Usual, typename Detector, typename Rows>
  [[gnu::flatten, gnu::noinline]] static auto process_fragment(const Work<Detector>& shared_work, u32 fragment,
                                                               u32 items, const Rows& start) {
    const Work<Detector> work = Usual ? shared_work.made_usual() : shared_work;
    Rows rows = start;
    NextFragment next{work.fragments, fragment};
    for (u32 item = 0; item < items; ++item) {
      next.fetch(lines_per_item);
      Detector::process(work, fragment, item, rows);
    }
    return rows.position();
  }

  template <bool Usual, typename Detector>
  void process(const Work<Detector>& work, Task& task) {
    using Schema = Detector::Schema;
    const InputBatch::List& list = batch_->lists()[task.list];
    CountsOf<Schema> position{};
    auto rows = make_room<Schema, !Usual>(task, position, position);
    const auto fits = [&](const CountsOf<Schema>& needed) {
      return std::ranges::equal(needed.rows, task.capacity,
                                [](u32 count, u32 room) { return room == 0 || count <= room; });
    };
    for (u32 fragment = task.first_fragment; fragment < task.end_fragment; ++fragment) {
      const u32 end_item = fragment + 1 < list.entries.size() ? list.entries[fragment + 1].first_item : list.items;
      const u32 items = end_item - list.entries[fragment].first_item;
      if (!Detector::items_span_fragments) locate(work, task, fragment);
      CountsOf<Schema> after = process_fragment<Usual>(work, fragment, items, rows);
      while (!fits(after)) {
        rows = make_room<Schema, !Usual>(task, position, after);
        after = process_fragment<Usual>(work, fragment, items, rows);
      }
      std::ranges::copy((after - position).rows, &states_[task.list].fragment_rows[fragment * after.rows.size()]);
      position = after;
      rows.rewind(after);
    }
    task.rows.assign(position.rows.begin(), position.rows.end());
  }

  /// Gives each published column room for `needed` rows, and returns a writer at `position`.
  template <typename Schema, bool Extras>
  RowWriter<Schema, Pass::both, Extras> make_room(Task& task, CountsOf<Schema> position, CountsOf<Schema> needed) {
    const std::vector<ColumnSpec>& specs = detectors()[task.list].columns;
    task.columns.resize(specs.size());
    task.capacity.resize(needed.rows.size());
    ColumnPointers<Schema> pointers{};
    CountsOf<Schema> end{};
    for (std::size_t column = 0; column < specs.size(); ++column) {
      if (!options_->publication.has_column(task.list, column)) continue;
      const unsigned group = specs[column].group;
      if (task.capacity[group] <= needed.rows[group])
        task.capacity[group] = needed.rows[group] + (needed.rows[group] / 2) + 1024;
      end.rows[group] = task.capacity[group];
      task.columns[column].resize(end.rows[group] * specs[column].width);
      pointers[column] = task.columns[column].data();
    }
    return {pointers, position, end};
  }

  void add_up(std::size_t detector) {
    const std::vector<FragmentEntry>& entries = batch_->lists()[detector].entries;
    ListState& state = states_[detector];
    const std::size_t groups = detectors()[detector].groups.size();
    state.first_rows.assign(entries.empty() ? 0 : (batch_->rows().size() + 1) * groups, 0);
    for (std::size_t fragment = 0; fragment < entries.size(); ++fragment) {
      for (std::size_t group = 0; group < groups; ++group) {
        state.first_rows[((entries[fragment].event + 1) * groups) + group] +=
            state.fragment_rows[(fragment * groups) + group];
      }
    }
    for (std::size_t index = groups; index < state.first_rows.size(); ++index)
      state.first_rows[index] += state.first_rows[index - groups];
    tally_.first_rows[detector] = state.first_rows;

    std::vector<u32> position(groups);
    for (Task* task : tasks_) {
      if (task->list != detector) continue;
      task->first_rows = position;
      std::ranges::transform(position, task->rows, position.begin(), std::plus{});
    }
  }

  void copy_rows(const Task& task, const Placement& placement) const {
    const std::vector<ColumnSpec>& specs = detectors()[task.list].columns;
    for (std::size_t column = 0; column < specs.size(); ++column) {
      const std::size_t width = specs[column].width;
      const unsigned group = specs[column].group;
      const u32 base = tally_.first_row(task.list, placement.first_event, group);
      const u32 first = std::max(base, task.first_rows[group]);
      const u32 end =
          std::min(tally_.first_row(task.list, placement.end_event, group), task.first_rows[group] + task.rows[group]);
      if (first >= end || !options_->publication.has_column(task.list, column)) continue;
      std::memcpy(&placement.memory[placement.offsets[task.list][column] + ((first - base) * width)],
                  &task.columns[column][(first - task.first_rows[group]) * width], (end - first) * width);
    }
  }

  const EngineOptions* options_;
  ThreadPool* pool_;
  const InputBatch* batch_ = nullptr;
  std::vector<ListState> states_;
  std::vector<Task*> tasks_;
  std::vector<u32> fault_masks_;
  Tally tally_;
  DeviceTimes times_;
};

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(unsigned threads) : pool_{std::make_unique<ThreadPool>(threads)} {}

  [[nodiscard]] std::string name() const override { return "cpu"; }
  [[nodiscard]] std::string description() const override {
    return fmt::format("the CPU, with {} threads", pool_->threads());
  }
  [[nodiscard]] HostMemory allocate(std::size_t size) const override { return allocate_pageable(size); }
  void upload(const ConditionsSet& /*conditions*/) const override {}
  [[nodiscard]] std::unique_ptr<Processor> make_processor(const EngineOptions& options,
                                                          std::size_t /*stream*/) const override {
    return std::make_unique<CpuProcessor>(options, *pool_);
  }

 private:
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(unsigned threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace trigfarm
