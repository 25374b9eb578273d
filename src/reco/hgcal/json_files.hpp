#pragma once

#include <fnmatch.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/file.hpp"
#include "reco/hgcal/constants.hpp"

// CMS's JSON files of constants and readout settings.
namespace trigfarm::hgcal {

inline bool matches(const std::string& pattern, const std::string& name) {
  return ::fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

/// Entries under shell patterns. The first match in file order counts.
template <typename Entry>
class ByPattern {
 public:
  void add(const std::string& key, Entry entry) {
    if (key.find_first_of("*?[") == std::string::npos) {
      literals_.emplace(key, entries_.size());
    } else {
      patterns_.emplace_back(key, entries_.size());
    }
    entries_.push_back(std::move(entry));
  }

  [[nodiscard]] const Entry* find(const std::string& name) const {
    const auto literal = literals_.find(name);
    const std::size_t found = literal == literals_.end() ? entries_.size() : literal->second;
    for (const auto& [pattern, position] : patterns_) {
      if (position < found && matches(pattern, name)) return &entries_[position];
    }
    return found < entries_.size() ? &entries_[found] : nullptr;
  }

 private:
  std::vector<Entry> entries_;
  std::unordered_map<std::string, std::size_t> literals_;
  std::vector<std::pair<std::string, std::size_t>> patterns_;
};

struct CalibrationEntry {
  std::vector<ChannelConstants> channels;
  std::vector<ChannelTiming> timings;  ///< Empty if the entry has no bin corrections.
  std::string problem;                 ///< Why it is unusable, which matters only once a module needs it.
};
ByPattern<CalibrationEntry> read_calibration(const fs::path& path);

/// The arrays that an entry must have, and where each goes.
std::span<const std::pair<const char*, float ChannelConstants::*>> calibration_arrays();

struct EcondConfig {
  u16 marker = 0x154;
  u16 enabled_erx = 0xFFF;
  u16 characterised_erx = 0;
};
ByPattern<EcondConfig> read_econd_config(const fs::path& path);

struct FedConfig {
  u8 block_marker = 0x7F;
  bool passes_mismatches = false;
};
using FedConfigs = std::vector<std::pair<std::string, FedConfig>>;
FedConfigs read_fed_config(const fs::path& path);
/// A key is a pattern on the decimal id, or a range such as 3-17.
FedConfig find_fed_config(const FedConfigs& configs, u32 fed);

struct EnergyLoss {
  std::optional<std::vector<double>> dedx;
  std::optional<std::vector<double>> thickness_si;
  std::optional<double> thickness_scint;
};
EnergyLoss read_energy_loss(const fs::path& path);

}  // namespace trigfarm::hgcal
