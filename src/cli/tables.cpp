#include <spdlog/spdlog.h>
#include <unistd.h>

#include "cli/csv_output.hpp"
#include "cli/runtime.hpp"
#include "cli/setup.hpp"
#include "common/random_id.hpp"
#include "recording/recorded_events.hpp"
#include "recording/result_folder.hpp"

// The commands that print tables.
namespace trigfarm::cli {

int process(const Common& common, const TableOptions& options) {
  if (options.table.empty() && options.out.empty()) fail("give --table, --out or both");
  Config config = load_config(common);
  std::optional<CsvOutput> csv;
  if (!options.table.empty()) {
    csv.emplace(find_table(options.table), options.ids);
    if (options.out.empty()) config.engine.publication = {};
    const auto detector = config.engine.publication.add(options.table, true);
    if (detector && !config.has_detector(*detector)) {
      fail("{}: {} needs the table [{}]", config.path.string(), options.table, detectors()[*detector].name);
    }
  }
  const auto conditions = std::make_shared<const ConditionsSet>(config.conditions);
  std::optional<ResultFolder> folder;
  if (!options.out.empty()) folder.emplace(options.out);

  const u64 instance = random_id();
  u64 batches = 0;
  const auto take = [&](Result result) {
    result.batch.header.id = fmt::format("{:016x}-{}", instance, batches++);
    result.batch.header.node = config.node;
    if (folder) folder->append(result.batch);
    if (csv) csv->add(std::move(result.batch));
  };
  const auto finish = [&] {
    if (csv) csv->flush();
    if (folder) folder->close();
  };
  try {
    process_files(config, conditions, common.backend, options.paths, !csv || ::isatty(STDOUT_FILENO) == 0, take);
  } catch (const std::exception&) {
    if (batches > 0) finish();
    throw;
  }
  finish();
  return 0;
}

int dump(const TableOptions& options) {
  CsvOutput csv{find_table(options.table), options.ids};
  const std::vector<fs::path> files = find_result_files(options.paths);
  if (files.empty())
    spdlog::warn("there are no result files (*{}) in {}", result_file_ending, options.paths.front().string());
  const ReadingSummary summary =
      for_each_recorded_event(files, [&](const auto& batch, std::size_t row) { csv.add(batch, row); });
  csv.flush();
  if (summary.repeats > 0) spdlog::info("{} repeats were dropped", summary.repeats);
  for (const std::string& note : summary.notes) spdlog::warn("{}", note);
  for (const std::string& damage : summary.damage) spdlog::error("{}", damage);
  return summary.damage.empty() ? 0 : 1;
}

}  // namespace trigfarm::cli
