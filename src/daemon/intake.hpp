#pragma once

#include <deque>

#include "daemon/source_link.hpp"
#include "monitoring/metrics.hpp"
#include "readout/slice_builder.hpp"

namespace trigfarm {

struct SourceReport {
  SourceState state = SourceState::disconnected;
  double awaited_s = 0;  ///< How long an event has waited for it.
  std::string refusal;
};

/// The reading half of a lane: its links to the sources, the builders of its slices, and who is absent.
class Intake {
 public:
  /// The arguments must outlive the intake.
  Intake(const Config& config, Network& network, Metrics& metrics, std::size_t lane);

  void set_slices(const std::set<u16>& slices);
  void set_masked(const std::set<std::size_t>& sources);

  /// Waits until a source that is to be read has data, or `wakeup` rings, and reads. While enough built events wait,
  /// or `reading` is off, it reads nothing and no source's time runs.
  void read(int wakeup, std::chrono::milliseconds timeout, bool reading);
  void build();
  void send_acks();
  /// Call a few times a second.
  std::vector<SourceReport> keep_house();

  /// The slice whose next built event is the oldest, if any has one.
  [[nodiscard]] std::pair<u16, SliceBuilder*> oldest_ready();
  [[nodiscard]] std::size_t buffered_bytes() const;

 private:
  struct Watch {
    Clock::duration unheard{};  ///< While awaited and read.
    Clock::duration awaited{};
    bool masked = false;
    std::string refusal;
    bool warned_of_size = false;
  };

  [[nodiscard]] bool is_awaited(std::size_t source) const;
  [[nodiscard]] bool is_far_ahead(std::size_t source) const;
  /// An event needs every source, so an idle lane lets one of them wake it, and reads the others' heartbeats then.
  [[nodiscard]] std::optional<std::size_t> sentinel() const;
  void take(std::size_t source, std::shared_ptr<zmq::message_t> message);

  const Config::Readout* readout_;
  Metrics* metrics_;
  std::size_t half_budget_;
  std::deque<SourceLink> links_;
  std::vector<Watch> watches_;
  std::vector<bool> absent_;
  std::map<u16, SliceBuilder> builders_;
  Clock::time_point last_read_ = Clock::now();
  Clock::time_point last_record_ = last_read_;
  std::optional<Clock::time_point> answer_by_;  ///< Set while a message that was read may still lack its ack.
};

}  // namespace trigfarm
