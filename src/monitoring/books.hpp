#pragma once

#include <map>
#include <mutex>

#include "engine/reconstruct.hpp"
#include "monitoring/metrics.hpp"

namespace trigfarm {

/// Keeps count of events by lumi section, and of faults and silence by FED. Any thread may call it.
class Books {
 public:
  struct Counts {
    u64 built = 0;
    u64 published = 0;
    u64 acknowledged = 0;
  };

  struct FedFaults {
    i64 fed = 0;
    std::string fault;
    u64 count = 0;
  };

  explicit Books(Metrics& metrics) : metrics_{&metrics} {}

  void built(Section section, std::size_t events);
  void processed(const Result& result);
  void published(Section section, std::size_t events);
  void acknowledged(Section section, std::size_t events);

  /// Those that are still open, and the latest of the others.
  [[nodiscard]] std::map<Section, Counts> sections() const;
  [[nodiscard]] u64 in_flight() const;
  [[nodiscard]] std::vector<FedFaults> worst_feds(std::size_t most) const;
  /// The cabled FEDs that no event has held since the last call. With no events since, the answer stays as it was.
  std::vector<u32> take_silent_feds();

 private:
  Metrics* metrics_;
  mutable std::mutex mutex_;
  std::map<Section, Counts> sections_;
  u64 in_flight_ = 0;
  std::map<std::pair<i64, u16>, u64> fed_faults_;
  std::weak_ptr<const Interval> watched_;
  std::vector<u32> watched_feds_;
  ByteVector feds_seen_;
  bool saw_events_ = false;
  std::vector<u32> silent_feds_;
};

}  // namespace trigfarm
