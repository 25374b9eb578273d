#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/file.hpp"

// Each command's options, and the function that runs it and returns the exit status.
namespace trigfarm::cli {

struct Common {
  fs::path config;
  std::vector<std::string> overrides;
  std::string backend = "auto";
};

/// Where events come from: files, or else the model.
struct Events {
  std::vector<fs::path> files;
  u64 seed = 1;
  double occupancy = 1;
  std::optional<std::size_t> feds;
  bool lite_dtu = false;
  bool pedestals = false;
  std::size_t distinct = 8;
  std::optional<u32> run;
};

int serve(const Common& common);
int check(const Common& common);
int status(const Common& common, bool as_json);
int tail(const Common& common, const std::string& table, std::optional<u64> count);
int keygen(const fs::path& name);

struct EmulateOptions {
  Events events;
  std::optional<u64> count;
  double rate_hz = 0;
  bool new_run = false;
  std::optional<u64> events_per_lumi;
  std::optional<std::size_t> budget_mib;
  std::vector<std::string> inject;
  double silence_s = 6;
  fs::path follow;
  fs::path out;
};
int emulate(const Common& common, const EmulateOptions& options);

struct TableOptions {
  std::string table;
  bool ids = false;
  std::vector<fs::path> paths;
  fs::path out;
};
int process(const Common& common, const TableOptions& options);
int dump(const TableOptions& options);

struct RecordOptions {
  fs::path out;
  bool raw = false;
  std::string group;
  std::optional<u64> events;
};
int record(const Common& common, const RecordOptions& options);

int inspect(const fs::path& file, std::optional<u64> event, std::optional<u32> fed);
int demo(const Common& common, double seconds, std::optional<double> scale);

struct ConditionsArguments {
  fs::path out;
  std::vector<std::string> detectors;
  double scale = 1;
  u64 seed = 1;
  std::vector<fs::path> files;
  std::string name;  ///< Of a tag, a module or a crystal.
  std::optional<u32> run;
  u32 lumi = 1;
  fs::path other_config;
  std::optional<u32> other_run;
  std::optional<u32> other_lumi;
};
int generate_conditions(const Common& common, const ConditionsArguments& arguments);
int list_conditions(const Common& common, const ConditionsArguments& arguments);
int decode_conditions(const Common& common, const ConditionsArguments& arguments);
int show_conditions(const Common& common, const ConditionsArguments& arguments);
int compare_conditions(const Common& common, const ConditionsArguments& arguments);
int export_conditions(const Common& common, const ConditionsArguments& arguments);
int find_pedestals(const Common& common, const ConditionsArguments& arguments);

struct BenchOptions {
  Events events;
  std::vector<std::string> detectors{"strips"};
  double seconds = 3;
  bool as_json = false;
  bool skip_limit = false;
  fs::path timeline;
  double rate_hz = 1000;
  std::size_t sources = 4;
  std::size_t consumers = 8;
  std::size_t nodes = 1;
  std::string etcd;
  std::optional<std::size_t> budget_mib;
  bool scrape = false;
  bool reload = false;
};
int bench_engine(const Common& common, const BenchOptions& options);
int bench_daemon(const Common& common, const BenchOptions& options);
int bench_latency(const Common& common, const BenchOptions& options);

}  // namespace trigfarm::cli
