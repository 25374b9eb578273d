#pragma once

#include "daemon/conditions_store.hpp"
#include "daemon/cross_check.hpp"
#include "daemon/intake.hpp"
#include "daemon/publisher.hpp"
#include "daemon/quarantine.hpp"
#include "daemon/tap.hpp"
#include "engine/engine.hpp"

namespace trigfarm {

/// What a job's events owe their sources. It is settled when all their results are acknowledged.
struct Receipt {
  Debts debts;
  std::atomic<std::size_t> unacknowledged{0};
};
using LaneMailbox = Mailbox<std::shared_ptr<Receipt>>;

/// A thread that owns some slices: it reads them from every source, builds their events and feeds the engine.
/// It waits in one poll, and never for the GPU.
class Lane {
 public:
  /// All must outlive the lane and its jobs. `cross_check` is null unless the backend is a GPU.
  struct Parts {
    const Config* config;
    Network* network;
    const Backend* backend;
    Engine* engine;
    const ResultPool* pool;
    const ConditionsStore* conditions;
    Publisher* publisher;
    Tap* tap;
    Metrics* metrics;
    Books* books;
    const Quarantine* quarantine;
    CrossCheck* cross_check;
  };

  struct Report {
    std::vector<SourceReport> sources;
    std::size_t buffered_bytes = 0;
    double engine_backlog_s = 0;  ///< How long built events have been waiting for a free stream, without a break.
    double oldest_job_s = 0;
    bool processed_all = false;  ///< While draining: the engine has finished.
    bool drained = false;        ///< And the sources have been told that all of it is acknowledged.
    Clock::time_point time = Clock::now();
  };

  /// The mailbox outlives the lane, so that others can still ring it.
  Lane(const Parts& parts, std::size_t number, LaneMailbox& mailbox);

  // For any thread.
  void set_slices(std::set<u16> slices);
  /// Stops reading, and finishes the events that are built.
  void drain();
  [[nodiscard]] Report report() const { return report_.get(); }
  void rethrow_failure() const { worker_.rethrow_failure(); }

 private:
  void serve(const std::stop_token& stop);
  void submit_jobs();
  void submit_job(u16 slice, SliceBuilder& builder, std::size_t most_bytes);
  void keep_house(bool draining);

  Parts parts_;
  std::size_t number_;
  LaneMailbox* mailbox_;
  Intake intake_;
  std::size_t unsettled_jobs_ = 0;
  std::optional<Clock::time_point> backlog_since_;
  Guarded<std::optional<std::set<u16>>> next_slices_;
  std::atomic<bool> draining_{false};
  Guarded<Report> report_;
  Worker worker_;
};

}  // namespace trigfarm
