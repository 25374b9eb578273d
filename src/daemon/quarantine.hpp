#pragma once

#include <map>
#include <mutex>

#include "common/file.hpp"
#include "readout/event.hpp"

namespace trigfarm {

/// Writes events as an FRD file under a new name, and returns that. Records with a wrong checksum, which no kernel saw,
/// are left out.
fs::path save_events(const fs::path& folder, std::string_view prefix, std::span<const Event> events);

/// Remembers, across restarts, the events that were on the GPU when it failed. Unless they were acknowledged they come
/// again, and must not bring the node down a second time.
class Quarantine {
 public:
  enum class Verdict : u8 { clear, cpu_only, refused };

  explicit Quarantine(fs::path folder);

  /// Of events that an earlier process saved.
  [[nodiscard]] Verdict verdict(EventKey key) const;
  /// Call before the CPU tries these events. Failing to save them is logged, and not fatal.
  void save(std::span<const Event> events);
  /// Call once the CPU has survived all that was saved. Otherwise the next process refuses those events.
  void mark_survived();

 private:
  fs::path folder_;
  std::map<EventKey, Verdict> verdicts_;
  std::mutex mutex_;
  std::vector<fs::path> unproven_;
};

}  // namespace trigfarm
