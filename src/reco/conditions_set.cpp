#include "reco/conditions_set.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "reco/catalogue.hpp"

namespace trigfarm {
namespace {

constexpr std::size_t remembered_sections = 8;
constexpr std::size_t most_intervals = 1'000'000;
constexpr std::size_t digest_digits = 32;

std::string short_digest(const std::string& text) { return sha256(bytes_of(text)).substr(0, digest_digits); }

/// Size and time of change, to notice a file that is written while it is read.
auto stamps_of(const std::set<fs::path>& files) {
  std::map<fs::path, std::pair<std::uintmax_t, fs::file_time_type>> stamps;
  std::error_code ignored;  // Reading the file gives the better message.
  for (const fs::path& path : files) stamps[path] = {fs::file_size(path, ignored), fs::last_write_time(path, ignored)};
  return stamps;
}

}  // namespace

Interval::Interval(std::vector<std::shared_ptr<const Calibration>> calibrations, std::string gaps,
                   std::set<u32> masked_feds)
    : calibrations_{std::move(calibrations)}, gaps_{std::move(gaps)}, masked_feds_{std::move(masked_feds)} {
  std::string identity = fmt::format("masked {}", fmt::join(masked_feds_, " "));
  for (std::size_t detector = 0; detector < calibrations_.size(); ++detector) {
    const Calibration* own = calibration(detector);
    if (own == nullptr) continue;
    identity += detectors()[detector].name + own->digest;
    if (own->takes_other_feds) other_feds_taker_ = detector;
    if (own->feds.size() >= 0xFFFF)
      fail("[{}] has {} FEDs; the limit is 65534", detectors()[detector].name, own->feds.size());
    for (std::size_t unit = 0; unit < own->feds.size(); ++unit) {
      routes_.push_back({own->feds[unit], static_cast<u16>(detector), static_cast<u16>(unit)});
    }
  }
  digest_ = short_digest(identity);
  std::ranges::stable_sort(routes_, {}, &Route::fed);
  if (const auto twice = std::ranges::adjacent_find(routes_, {}, &Route::fed); twice != routes_.end()) {
    fail("FED {} is claimed by both [{}] and [{}]; change a map, or shift HGCal's with [hgcal] fed_offset", twice->fed,
         detectors()[twice->detector].name, detectors()[std::next(twice)->detector].name);
  }
}

std::vector<SectionConstants> Interval::section_constants(Section section) const {
  const std::scoped_lock lock{mutex_};
  for (const auto& [known, constants] : recent_sections_) {
    if (known == section) return constants;
  }
  std::vector<SectionConstants> constants(calibrations_.size());
  for (std::size_t detector = 0; detector < constants.size(); ++detector) {
    const Calibration* own = calibration(detector);
    if (own != nullptr && own->section_constants) {
      constants[detector] = std::make_shared<const std::vector<float>>(own->section_constants(section));
    }
  }
  recent_sections_.emplace_front(section, constants);
  if (recent_sections_.size() > remembered_sections) recent_sections_.pop_back();
  return constants;
}

std::map<Section, ConditionsSet::Step> ConditionsSet::load_detector(const DetectorSetup& setup,
                                                                    const ConditionsOptions& options) {
  const std::string& name = detectors()[setup.detector].name;
  History history{setup.location, setup.loader.inputs};
  const auto stamps = stamps_of(history.files());
  const Step outside{.gap = "outside [conditions] first_run to last_run"};
  std::map<Section, Step> steps{{Section{}, outside}};
  std::map<std::string, std::shared_ptr<const Calibration>> loaded;

  for (std::optional<Section> start{{options.first_run, 0}}; start && start->run <= options.last_run;) {
    const Snapshot snapshot = history.at(*start);
    Step& step = steps[*start];
    step = {.gap = snapshot.gap().empty() ? "" : fmt::format("[{}] has {}", name, snapshot.gap())};
    start = snapshot.until();
    if (steps.size() > most_intervals)
      fail("[{}] has too many intervals; narrow [conditions] first_run and last_run", name);
    if (!step.gap.empty()) continue;

    std::shared_ptr<const Calibration>& known = loaded[snapshot.identity()];
    if (!known) {
      Calibration calibration = setup.loader.load(snapshot);
      calibration.digest += fmt::format("{} {}", setup.fingerprint, fmt::join(calibration.feds, " "));
      for (const auto& table : calibration.tables) {
        calibration.digest += table->digest;
        if (tables_.insert(table).second) bytes_ += table->bytes.size();
      }
      calibration.digest = short_digest(calibration.digest);
      bytes_ += calibration.host_bytes;
      known = std::make_shared<const Calibration>(std::move(calibration));
    }
    step.calibration = known;
    if (bytes_ > options.budget_bytes) {
      fail("the conditions exceed [conditions] max_mib = {}; raise it, or narrow first_run and last_run",
           options.budget_bytes / mebibyte);
    }
  }
  if (loaded.empty()) fail("[{}] has conditions for no run at all: {}", name, steps.rbegin()->second.gap);
  if (options.last_run != 0xFFFF'FFFF) steps[{options.last_run + 1, 0}] = outside;

  for (const auto& [path, stamp] : stamps_of(history.files())) {
    if (stamp != stamps.at(path)) fail("{}: changed while it was being read", path.string());
  }
  for (const Input& input : setup.loader.inputs) {
    if (auto files = history.files_of(input); !files.empty()) sources_[name + ' ' + input.role].merge(files);
  }
  return steps;
}

ConditionsSet::ConditionsSet(const ConditionsOptions& options) {
  std::vector<std::map<Section, Step>> histories;
  std::set<Section> starts{Section{}};
  for (const DetectorSetup& setup : options.detectors) {
    histories.push_back(load_detector(setup, options));
    for (const auto& [start, step] : histories.back()) starts.insert(start);
  }

  using Calibrations = std::vector<std::shared_ptr<const Calibration>>;
  std::map<std::pair<Calibrations, std::string>, std::shared_ptr<const Interval>> made;
  std::string identity;
  for (const Section start : starts) {
    Calibrations calibrations(detectors().size());
    std::string gaps;
    for (std::size_t index = 0; index < histories.size(); ++index) {
      const Step& step = std::prev(histories[index].upper_bound(start))->second;
      calibrations[options.detectors[index].detector] = step.calibration;
      if (gaps.empty()) gaps = step.gap;
    }
    auto& interval = made[{calibrations, gaps}];
    if (!interval) interval = std::make_shared<const Interval>(calibrations, gaps, options.masked_feds);
    if (!intervals_.empty() && intervals_.rbegin()->second == interval) continue;
    intervals_[start] = interval;
    identity += fmt::format("{} {} {}\n", start.run, start.lumi, interval->digest());
  }
  digest_ = intervals_.size() == 1 ? intervals_.begin()->second->digest() : short_digest(identity);
}

const std::shared_ptr<const Interval>& ConditionsSet::at(Section section) const {
  return std::prev(intervals_.upper_bound(section))->second;
}

}  // namespace trigfarm
