#pragma once

#include "common/clock.hpp"
#include "engine/options.hpp"
#include "net/security.hpp"
#include "reco/conditions_set.hpp"

namespace trigfarm {

/// The configuration file. docs/configuration.md describes each key.
struct Config {
  struct Readout {
    std::vector<std::string> sources;
    std::vector<std::string> source_keys;  ///< One for each source; empty stands for the own key.
    u16 slices = 1;
    Seconds source_timeout{};
    std::size_t max_message_bytes = 0;
    std::size_t buffer_bytes = 0;
    std::set<std::size_t> masked_sources;
  };

  struct Resources {
    std::size_t lanes = 1;
    std::size_t streams = 2;  ///< For each lane.
    unsigned threads = 1;
    int io_threads = 1;
    std::vector<int> devices;
    Seconds cross_check_period{};
    fs::path save_path;

    [[nodiscard]] std::size_t all_streams() const { return lanes * streams; }
  };

  struct Results {
    std::string bind;
    std::string tap;
    std::vector<std::string> groups;
    Seconds redeliver_after{};
    Seconds drain_time{};
    std::size_t pool_bytes = 0;
    std::string node_key;
  };

  struct Monitoring {
    std::string listen;
    bool allow_remote = false;
  };

  struct Farm {
    std::vector<std::string> etcd;  ///< Empty without a farm.
    std::string name;
    double weight = 1;
    std::string advertise;
    i64 lease_seconds = 3;
  };

  fs::path path;
  std::vector<std::string> overrides;
  std::string node;
  Readout readout;
  EngineOptions engine;
  Resources resources;
  Results results;
  Monitoring monitoring;
  ConditionsOptions conditions;
  fs::path conditions_path;
  Farm farm;
  Security security;
  /// The settings that only a restart applies, as text.
  std::string fixed_settings;

  [[nodiscard]] bool has_detector(std::size_t detector) const;
  /// Throws an Error if there are no sources, or an address is malformed or unprotected.
  void require_servable() const;
};

/// Each override is TABLE.KEY=VALUE. Throws an Error that names the file, the line and the cause.
Config load_config(const fs::path& path, const std::vector<std::string>& overrides = {});

}  // namespace trigfarm
