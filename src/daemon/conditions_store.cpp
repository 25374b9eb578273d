#include "daemon/conditions_store.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <fstream>

namespace trigfarm {
namespace {

using namespace std::chrono_literals;

/// The plain tables whose last line has no end. A table that is cut anywhere else fails to parse, or ends on a row.
std::set<fs::path> unterminated_files(const ConditionsSet& conditions) {
  std::set<fs::path> found;
  for (const auto& [role, files] : conditions.sources()) {
    for (const fs::path& path : files) {
      if (path.extension() != ".csv" && path.extension() != ".txt") continue;
      char last = '\n';
      std::ifstream{path}.seekg(-1, std::ios::end).get(last);
      if (last != '\n' && last != '\r') found.insert(path);
    }
  }
  return found;
}

}  // namespace

ConditionsStore::ConditionsStore(const Config& config, const Backend& backend, Metrics& metrics)
    : config_{&config}, backend_{&backend}, metrics_{&metrics} {
  install(std::make_shared<const ConditionsSet>(config.conditions), config);
  worker_ = Worker{[this](const std::stop_token& stop) { serve(stop); }};
}

void ConditionsStore::request_reload() { request_.put(++requested_); }

void ConditionsStore::serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const auto request = request_.take(stop, Clock::now() + (retired_.empty() ? Clock::duration{1h} : 100ms));
    // Freeing a large table takes milliseconds, so it is done here and not by the last batch that used it.
    std::erase_if(retired_, [](const auto& table) { return table.use_count() == 1; });
    if (!request) continue;
    try {
      reload();
      metrics_->reloads.Increment();
    } catch (const std::exception& error) {
      Report report = report_.get();
      report.reload_error = error.what();
      spdlog::error("reload refused, so the conditions {} stay in force: {}", report.digest, report.reload_error);
      report_.set(report);
      metrics_->last_reload_failed.Set(1);
      metrics_->failed_reloads.Increment();
    }
    finished_ = *request;
  }
}

void ConditionsStore::reload() {
  const Config config = load_config(config_->path, config_->overrides);
  for (std::size_t detector = 0; detector < detectors().size(); ++detector) {
    if (config.has_detector(detector) != config_->has_detector(detector)) {
      fail("switching [{}] on or off needs a restart", detectors()[detector].name);
    }
  }
  if (!config.readout.masked_sources.empty() && config.readout.sources != config_->readout.sources) {
    fail("masked_sources counts positions in [readout] sources, and changing those needs a restart");
  }
  auto next = std::make_shared<const ConditionsSet>(config.conditions);
  refuse_half_written(*next);
  install(std::move(next), config);
}

void ConditionsStore::refuse_half_written(const ConditionsSet& next) const {
  for (const fs::path& path : unterminated_files(next)) {
    if (!unterminated_files_.contains(path))
      fail("{}: looks half-written, for its last line has no end", path.string());
  }
  for (const auto& [start, interval] : next.intervals()) {
    for (std::size_t detector = 0; detector < detectors().size(); ++detector) {
      const Calibration* own = interval->calibration(detector);
      if (own != nullptr && own->feds.empty() && !own->takes_other_feds) {
        fail("[{}] would read no FED from run {} on; is its map cut short?", detectors()[detector].name, start.run);
      }
    }
  }
  // An optional table that has gone missing would silently give way to defaults, or to an older interval's.
  for (const auto& [role, files] : current()->sources()) {
    const auto now = next.sources().find(role);
    for (const fs::path& path : files) {
      const auto replaces = [&](const fs::path& other) { return other.parent_path() == path.parent_path(); };
      const bool replaced = now != next.sources().end() &&
                            (!files.contains(*now->second.begin()) || std::ranges::any_of(now->second, replaces));
      if (!replaced && !fs::exists(path) && fs::exists(path.parent_path())) {
        fail(
            "{}: is missing. To do without its rows, leave only its header line; to drop an interval, "
            "remove its folder",
            path.string());
      }
    }
  }
}

void ConditionsStore::install(std::shared_ptr<const ConditionsSet> next, const Config& config) {
  backend_->upload(*next);
  unterminated_files_ = unterminated_files(*next);
  const Report report{next->digest(), next->intervals().size(), "", config.fixed_settings != config_->fixed_settings};
  spdlog::info("conditions {} are in force: {} interval(s), {:.1f} MB", report.digest, report.intervals,
               static_cast<double>(next->bytes()) / 1e6);
  if (report.needs_restart)
    spdlog::warn("{} has other changes too, which only a restart applies", config.path.string());

  if (const auto old = current_.set(std::move(next)))
    retired_.insert(retired_.end(), old->tables().begin(), old->tables().end());
  masked_sources_.set(config.readout.masked_sources);
  report_.set(report);
  metrics_->last_reload_failed.Set(0);
  metrics_->set_info({{"node", config_->node}, {"backend", backend_->name()}, {"conditions", report.digest}});
}

}  // namespace trigfarm
