#pragma once

#include <atomic>

#include "common/guarded.hpp"
#include "common/worker.hpp"
#include "daemon/config.hpp"
#include "engine/backend.hpp"
#include "monitoring/metrics.hpp"

namespace trigfarm {

/// The conditions and masks in force, and their reloading, which happens on a thread of its own.
class ConditionsStore {
 public:
  struct Report {
    std::string digest;
    std::size_t intervals = 0;
    std::string reload_error;  ///< Of the latest reload.
    bool needs_restart = false;
  };

  /// Loads and uploads the first set. The arguments must outlive the store.
  ConditionsStore(const Config& config, const Backend& backend, Metrics& metrics);

  [[nodiscard]] std::shared_ptr<const ConditionsSet> current() const { return current_.get(); }
  [[nodiscard]] std::set<std::size_t> masked_sources() const { return masked_sources_.get(); }
  [[nodiscard]] Report report() const { return report_.get(); }

  /// Reads the configuration file and the conditions again. If anything is wrong, the old set stays.
  void request_reload();
  [[nodiscard]] bool is_reloading() const { return finished_ != requested_; }

 private:
  void serve(const std::stop_token& stop);
  void reload();
  void refuse_half_written(const ConditionsSet& next) const;
  void install(std::shared_ptr<const ConditionsSet> next, const Config& config);

  const Config* config_;
  const Backend* backend_;
  Metrics* metrics_;
  Guarded<std::shared_ptr<const ConditionsSet>> current_;
  Guarded<std::set<std::size_t>> masked_sources_;
  Guarded<Report> report_;
  std::set<fs::path> unterminated_files_;
  std::vector<std::shared_ptr<const ConstantTable>> retired_;
  Slot<u64> request_;
  std::atomic<u64> requested_{0};
  std::atomic<u64> finished_{0};
  Worker worker_;
};

}  // namespace trigfarm
