#include "emulator/playlist.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "common/error.hpp"

namespace trigfarm::emulator {
namespace {

/// `wanted`, if that ascends from the last key; else the next one.
EventKey ascending_key(EventKey wanted, std::optional<EventKey>& last) {
  last = !last || wanted > *last ? wanted : EventKey{last->run, last->event + 1};
  return *last;
}

class LoopFeed {
 public:
  LoopFeed(std::shared_ptr<const std::vector<Event>> events, Numbering numbering)
      : events_{std::move(events)}, numbering_{numbering} {}

  Cue operator()() {
    const std::vector<Event>& events = *events_;
    const u64 total = numbering_.events.value_or(events.size());
    if (sent_ == total || events.empty()) return {.is_end = true};
    while (sent_ == run_quota_) {
      run_begin_ = run_end_;
      run_start_ = sent_;
      const auto same_run = [&](const Event& event) {
        return numbering_.run || event.key.run == events[run_begin_].key.run;
      };
      while (run_end_ < events.size() && same_run(events[run_end_])) ++run_end_;
      const u64 share = run_end_ == events.size() ? total : total / events.size() * run_end_;
      run_quota_ = std::min<u64>(std::max<u64>(share, run_end_), total);
    }
    const u64 position = sent_++ - run_start_;
    const Event& event = events[run_begin_ + (position % (run_end_ - run_begin_))];
    const u64 lumi = numbering_.events_per_lumi == 0 ? event.lumi : 1 + (position / numbering_.events_per_lumi);
    return {.event = &event,
            .key = ascending_key({numbering_.run.value_or(event.key.run), event.key.event}, last_),
            .lumi = static_cast<u32>(lumi),
            .recurs = total > events.size()};
  }

 private:
  std::shared_ptr<const std::vector<Event>> events_;
  Numbering numbering_;
  u64 sent_ = 0;
  std::size_t run_begin_ = 0;
  std::size_t run_end_ = 0;
  u64 run_start_ = 0;
  u64 run_quota_ = 0;
  std::optional<EventKey> last_;
};

/// The files of a growing folder, in an order that all sources agree on.
class FolderWatch {
 public:
  explicit FolderWatch(fs::path folder) : folder_{std::move(folder)} { scan(); }

  /// No file, and true, means that the run is over.
  std::pair<std::optional<fs::path>, bool> file(std::size_t position) {
    const std::scoped_lock lock{mutex_};
    if (position == files_.size() && !ended_ && seconds_since(scanned_) > 0.05) scan();
    return {position < files_.size() ? std::optional{files_[position]} : std::nullopt, ended_};
  }

 private:
  void scan() {
    // The end mark first: a file that was renamed before it is then sure to be listed.
    for (const auto& entry : fs::directory_iterator{folder_})
      ended_ = ended_ || entry.path().string().ends_with("_EoR.jsn");
    const auto first_new = std::ssize(files_);
    for (const auto& entry : fs::directory_iterator{folder_}) {
      if (entry.path().extension() == ".raw" && known_.insert(entry.path()).second) files_.push_back(entry.path());
    }
    std::sort(files_.begin() + first_new, files_.end());
    scanned_ = Clock::now();
  }

  fs::path folder_;
  std::mutex mutex_;
  std::vector<fs::path> files_;
  std::set<fs::path> known_;
  bool ended_ = false;
  Clock::time_point scanned_;
};

class FolderFeed {
 public:
  explicit FolderFeed(std::shared_ptr<FolderWatch> watch) : watch_{std::move(watch)} {}

  Cue operator()() {
    while (next_event_ == events_.size()) {
      const auto [path, ended] = watch_->file(next_file_);
      if (!path) return {.is_end = ended};
      ++next_file_;
      next_event_ = 0;
      events_ = read_events({*path});
      std::ranges::stable_sort(events_, {}, &Event::key);
      if (!events_.empty() && last_ >= events_.front().key) {
        spdlog::warn("{}: its event numbers lie below those already sent, so it is renumbered", path->string());
      }
    }
    const Event& event = events_[next_event_++];
    return {.event = &event, .key = ascending_key(event.key, last_), .lumi = event.lumi};
  }

 private:
  std::shared_ptr<FolderWatch> watch_;
  std::size_t next_file_ = 0;
  std::vector<Event> events_;
  std::size_t next_event_ = 0;
  std::optional<EventKey> last_;
};

}  // namespace

Playlist loop_over(std::vector<Event> events, Numbering numbering) {
  std::ranges::stable_sort(events, {}, &Event::key);
  return [shared = std::make_shared<const std::vector<Event>>(std::move(events)), numbering] {
    return LoopFeed{shared, numbering};
  };
}

std::vector<Event> read_events(const std::vector<fs::path>& files) {
  std::vector<Event> events;
  for (const fs::path& path : files) {
    const auto file = open_raw_file(path);
    for (std::size_t position = 1; auto event = file->next(); ++position) {
      if (!event->faults.empty()) {
        fail("{}: event {} of the file has the fault {}, which a source cannot send; `trigfarm process` can read it",
             path.string(), position, daq_fault_names[static_cast<std::size_t>(event->faults.front().fault)]);
      }
      events.push_back(std::move(*event));
    }
  }
  return events;
}

Playlist follow_folder(const fs::path& folder) {
  return [watch = std::make_shared<FolderWatch>(folder)] { return FolderFeed{watch}; };
}

}  // namespace trigfarm::emulator
