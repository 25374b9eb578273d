#include "recording/recorded_events.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "results/repeat_filter.hpp"

namespace trigfarm {
namespace {

struct EventPlace {
  u64 event;
  u32 run;
  u32 batch;
  u32 row;
  bool is_part;

  [[nodiscard]] EventKey key() const { return {run, event}; }
};

struct BatchPlace {
  u32 file = 0;
  u64 position = 0;
  std::size_t unvisited = 0;
  std::shared_ptr<const BatchReader> reader;  ///< Only between its first event and its last.
};

}  // namespace

ReadingSummary for_each_recorded_event(
    const std::vector<fs::path>& files,
    const std::function<void(const std::shared_ptr<const BatchReader>&, std::size_t)>& visit) {
  ReadingSummary summary;
  std::vector<ResultFileReader> readers;
  std::vector<BatchPlace> batches;
  std::vector<EventPlace> events;
  RepeatFilter filter;
  for (const fs::path& path : files) {
    try {
      ResultFileReader& reader = readers.emplace_back(MappedFile{path});
      for (u64 position = reader.position(); const auto batch = reader.next(); position = reader.position()) {
        const std::vector<std::size_t> rows = filter.admit(*batch);
        summary.repeats += batch->events() - rows.size();
        for (const std::size_t row : rows) {
          const EventKey key = batch->key(row);
          events.push_back({key.event, key.run, static_cast<u32>(batches.size()), static_cast<u32>(row),
                            !missing_sources(*batch, row).empty()});
        }
        batches.push_back({static_cast<u32>(readers.size() - 1), position, rows.size()});
      }
      if (reader.torn_bytes() > 0) {
        summary.notes.push_back(
            fmt::format("{}: byte {}: torn end; {} bytes of a batch that was never acknowledged are skipped",
                        path.string(), reader.position(), reader.torn_bytes()));
      }
    } catch (const std::runtime_error& error) {
      summary.damage.emplace_back(error.what());
    }
  }

  std::ranges::stable_sort(events, {}, &EventPlace::key);
  for (const EventPlace& event : events) {
    BatchPlace& batch = batches[event.batch];
    if (!batch.reader)
      batch.reader = std::make_shared<const BatchReader>(readers[batch.file].read_again(batch.position));
    if (event.is_part && filter.has_whole(event.key())) {
      ++summary.repeats;
    } else {
      visit(batch.reader, event.row);
    }
    if (--batch.unvisited == 0) batch.reader.reset();
  }
  return summary;
}

}  // namespace trigfarm
