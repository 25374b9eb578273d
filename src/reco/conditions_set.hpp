#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "readout/fed.hpp"
#include "reco/loader.hpp"

namespace trigfarm {

/// A detector that the configuration switches on.
struct DetectorSetup {
  std::size_t detector = 0;
  Loader loader;
  ConditionsLocation location;
  std::string fingerprint;  ///< Of its parameters.
};

struct ConditionsOptions {
  std::vector<DetectorSetup> detectors;
  std::set<u32> masked_feds;
  u32 first_run = 0;
  u32 last_run = 0xFFFF'FFFF;
  std::size_t budget_bytes = 2048 * mebibyte;
};

/// Who reads a FED.
struct Route {
  u32 fed = 0;
  u16 detector = 0;
  u16 unit = 0;
};

using SectionConstants = std::shared_ptr<const std::vector<float>>;

/// The constants of all detectors in one interval. Any thread may use it.
class Interval {
 public:
  /// `calibrations` has one for each detector: null if it is off, or if `gaps` says why it has none.
  Interval(std::vector<std::shared_ptr<const Calibration>> calibrations, std::string gaps, std::set<u32> masked_feds);

  [[nodiscard]] const Calibration* calibration(std::size_t detector) const { return calibrations_[detector].get(); }
  [[nodiscard]] const std::string& gaps() const { return gaps_; }
  [[nodiscard]] const std::string& digest() const { return digest_; }
  [[nodiscard]] const std::set<u32>& masked_feds() const { return masked_feds_; }
  /// Ascending by FED.
  [[nodiscard]] std::span<const Route> routes() const { return routes_; }
  /// The detector, if any, that takes the FEDs which have no route.
  [[nodiscard]] std::optional<std::size_t> other_feds_taker() const { return other_feds_taker_; }
  /// One for each detector. Computed once for each of the last few sections.
  [[nodiscard]] std::vector<SectionConstants> section_constants(Section section) const;

 private:
  std::vector<std::shared_ptr<const Calibration>> calibrations_;
  std::string gaps_;
  std::set<u32> masked_feds_;
  std::string digest_;
  std::vector<Route> routes_;
  std::optional<std::size_t> other_feds_taker_;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<Section, std::vector<SectionConstants>>> recent_sections_;
};

/// Every interval of every detector, read and validated at once. It never changes; a reload makes another.
class ConditionsSet {
 public:
  /// Throws an Error that names file, place and cause.
  explicit ConditionsSet(const ConditionsOptions& options);

  [[nodiscard]] const std::shared_ptr<const Interval>& at(Section section) const;
  /// By the section that each starts at. The first starts at run 0.
  [[nodiscard]] const std::map<Section, std::shared_ptr<const Interval>>& intervals() const { return intervals_; }
  [[nodiscard]] const std::set<std::shared_ptr<const ConstantTable>>& tables() const { return tables_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Of all intervals together. With one interval, it is that interval's.
  [[nodiscard]] const std::string& digest() const { return digest_; }
  /// What was read from which file: "detector role", then the files.
  [[nodiscard]] const std::map<std::string, std::set<fs::path>>& sources() const { return sources_; }

 private:
  struct Step {
    std::shared_ptr<const Calibration> calibration;
    std::string gap;
  };
  std::map<Section, Step> load_detector(const DetectorSetup& setup, const ConditionsOptions& options);

  std::map<Section, std::shared_ptr<const Interval>> intervals_;
  std::set<std::shared_ptr<const ConstantTable>> tables_;
  std::size_t bytes_ = 0;
  std::string digest_;
  std::map<std::string, std::set<fs::path>> sources_;
};

}  // namespace trigfarm
