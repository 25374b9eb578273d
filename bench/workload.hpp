#pragma once

#include <nlohmann/json.hpp>

#include "cli/setup.hpp"
#include "common/temporary_folder.hpp"
#include "results/batch_reader.hpp"

namespace trigfarm::bench {

using Report = nlohmann::ordered_json;

/// A benchmark's configuration and events, and the results that the CPU gives for each of them alone.
class Workload {
 public:
  Workload(const cli::Common& common, const cli::BenchOptions& options,
           const std::vector<std::string>& first_overrides = {});

  /// Throws an Error unless each event of the batch has the results of one of the workload's events.
  void verify(const BatchReader& batch) const;
  [[nodiscard]] double bytes_in() const;

  TemporaryFolder folder;
  Config config;
  std::shared_ptr<const ConditionsSet> conditions;
  std::vector<Event> events;

 private:
  std::vector<BatchReader> references_;
};

/// As one JSON object, or as a line for each figure.
void print_report(const Report& report, bool as_json);

}  // namespace trigfarm::bench
