#pragma once

#include "common/thread_pool.hpp"
#include "engine/host_memory.hpp"
#include "engine/options.hpp"
#include "readout/event.hpp"
#include "readout/fragments.hpp"
#include "reco/conditions_set.hpp"

namespace trigfarm {

struct BatchFault {
  u32 row = 0;
  i64 fed = 0;
  u16 code = 0;
  friend auto operator<=>(const BatchFault&, const BatchFault&) = default;
};

/// The raw bytes of some events of one lumi section, followed by an index of their fragments, ready for one copy.
class InputBatch {
 public:
  struct Row {
    u64 event = 0;
    TriggerInfo trigger;
    Clock::time_point arrived;
    u64 source_time_ns = 0;
    std::size_t first_part = 0;  ///< In parts().
    std::size_t end_part = 0;
    std::size_t payload_bytes = 0;
  };

  /// The fragments of one detector.
  struct List {
    std::vector<FragmentEntry> entries;
    std::vector<u32> feds;
    std::vector<u32> first_items{0};  ///< Of each event, and then the end.
    u32 items = 0;
    bool needs_crc = false;
    // Set by seal(): where the two arrays lie in bytes(), and the list's place among all fragments.
    std::size_t entries_offset = 0;
    std::size_t first_items_offset = 0;
    std::size_t first_fragment = 0;
  };

  /// How much memory a batch needs.
  static std::size_t capacity(const EngineOptions& options);

  /// `options` must outlive the batch.
  InputBatch(HostMemory memory, const EngineOptions& options);

  void reset(std::shared_ptr<const Interval> interval, Section section);
  /// Returns false, and adds nothing, if the batch is full. An empty batch takes any event, if only as a fault.
  bool add(const Event& event);
  void seal();
  /// Shares the copying of each large event with these threads, or with none.
  void use_helpers(ThreadPool* helpers) { helpers_ = helpers; }

  [[nodiscard]] Bytes bytes() const { return memory_.bytes().first(size_); }
  [[nodiscard]] const std::shared_ptr<const Interval>& interval() const { return interval_; }
  [[nodiscard]] Section section() const { return section_; }
  [[nodiscard]] const SectionConstants& section_constants(std::size_t detector) const {
    return section_constants_[detector];
  }
  [[nodiscard]] std::span<const Row> rows() const { return rows_; }
  [[nodiscard]] std::span<const Bytes> parts() const { return parts_; }
  /// The faults that the host found.
  [[nodiscard]] std::span<const BatchFault> faults() const { return faults_; }
  /// One for each detector, and last the legacy fragments that no detector reads, which need only their CRC checked.
  [[nodiscard]] std::span<const List> lists() const { return lists_; }
  /// For each of the interval's routes, 1 if its FED sent anything.
  [[nodiscard]] const ByteVector& routes_seen() const { return routes_seen_; }
  [[nodiscard]] std::size_t fragments() const { return fragments_; }

 private:
  struct Copy {
    const Record* record;
    std::size_t offset;
    bool is_sound = true;
  };

  void copy_record(Copy& copy) const;
  bool copy_records(const Event& event);
  bool copy_and_walk(const Event& event, Row& row);
  bool index_fragments();
  void drop_from(const Row& row, std::size_t size);

  HostMemory memory_;
  const EngineOptions* options_;
  ThreadPool* helpers_ = nullptr;
  std::shared_ptr<const Interval> interval_;
  Section section_;
  std::vector<SectionConstants> section_constants_;
  std::size_t size_ = 0;
  std::size_t fragments_ = 0;
  std::vector<Row> rows_;
  std::vector<Bytes> parts_;
  std::vector<BatchFault> faults_;
  std::vector<List> lists_;
  ByteVector routes_seen_;
  // Of the event being added.
  std::vector<Copy> copies_;
  std::vector<Fragment> found_;
  std::vector<EventFault> found_faults_;
};

}  // namespace trigfarm
