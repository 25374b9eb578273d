#include <csignal>
#include <deque>

#include "child.hpp"
#include "common/random_id.hpp"
#include "common/worker.hpp"
#include "emulator/dealer.hpp"
#include "monitoring/http.hpp"
#include "relay.hpp"
#include "results/consumer.hpp"
#include "workload.hpp"

namespace trigfarm::bench {
namespace {

using namespace std::chrono_literals;

constexpr double warm_up_s = 1;
constexpr double longest_start_s = 120;

/// What one consumer received while the clock ran.
struct Received {
  u64 events = 0;
  u64 bytes = 0;
  u64 batches = 0;
  std::vector<double> node_latencies;
  std::vector<double> whole_latencies;
  std::vector<BatchReader> samples;

  void add(const BatchReader& batch, bool with_latencies) {
    events += batch.events();
    bytes += batch.batch().body.size();
    if (std::has_single_bit(++batches)) samples.push_back(batch);
    if (!with_latencies) return;
    const u64 now = unix_time_ns();
    for (const u64 latency : batch.column<u64>("events.latency_ns"))
      node_latencies.push_back(static_cast<double>(latency) / 1e6);
    for (const u64 time : batch.column<u64>("events.source_time_ns"))
      whole_latencies.push_back(static_cast<double>(now - time) / 1e6);
  }
};

std::vector<std::string> command_for(const std::string& name, const Config& config,
                                     const std::vector<std::string>& more) {
  std::vector<std::string> command{name, "--config", config.path};
  for (const std::string& override : config.overrides) command.insert(command.end(), {"--set", override});
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

fs::path write_events(const Workload& workload) {
  ByteVector bytes;
  emulator::Dealer dealer{0, 1};
  for (const Event& event : workload.events) append_record(bytes, dealer.share_of({&event, event.key, event.lumi}));
  write_file(workload.folder.path() / "events.raw", bytes);
  return workload.folder.path() / "events.raw";
}

void report_quantiles(const std::string& name, std::vector<double> values, Report& report) {
  std::ranges::sort(values);
  report[name + "_p50_ms"] = values[values.size() / 2];
  report[name + "_p99_ms"] = values[values.size() * 99 / 100];
  report[name + "_max_ms"] = values.back();
}

/// The first node has the addresses of `first`, and the others get free ones.
std::vector<Config> node_configs(const Config& first, const cli::BenchOptions& options) {
  // The ports that `first` names are not bound yet, so they could be handed out again.
  std::vector<std::string> named = first.readout.sources;
  named.insert(named.end(), {first.results.bind, first.monitoring.listen});
  std::vector<u16> ports = free_ports((2 * options.nodes) + named.size());
  for (const std::string& address : named) {
    if (!address.starts_with("ipc://")) std::erase(ports, parse_host_and_port(address).port);
  }
  const u64 farm = random_id();
  std::vector<Config> configs;
  for (std::size_t index = 0; index < options.nodes; ++index) {
    std::vector<std::string> overrides = first.overrides;
    if (index > 0) {
      overrides.push_back(fmt::format("results.bind=tcp://127.0.0.1:{}", ports[2 * index]));
      overrides.push_back(fmt::format("monitoring.listen='127.0.0.1:{}'", ports[(2 * index) + 1]));
    }
    if (!options.etcd.empty()) {
      overrides.insert(overrides.end(),
                       {fmt::format("farm.etcd=['{}']", options.etcd), fmt::format("farm.name=bench-{:x}", farm),
                        fmt::format("farm.node=node-{}", index)});
    }
    configs.push_back(load_config(first.path, overrides));
  }
  return configs;
}

struct NodeProcess : Child {
  NodeProcess(const Config& config, const std::string& backend)
      : Child{command_for("serve", config, {"--backend", backend})},
        http{parse_host_and_port(config.monitoring.listen)},
        results{config.results.bind} {}

  /// Empty if the node does not answer.
  [[nodiscard]] std::string fetch(const std::string& path) const {
    try {
      return http_request(http, path, "", Seconds{3}).body;
    } catch (const Error&) {
      return "";
    }
  }

  HostAndPort http;
  std::string results;
};

/// The emulator and the nodes as processes, and the consumers as threads of this one.
class Rig {
 public:
  Rig(const Workload& workload, const cli::Common& common, const cli::BenchOptions& options, double rate_hz)
      : workload_{&workload}, with_latencies_{rate_hz > 0}, received_(options.consumers) {
    for (const Config& config : node_configs(workload.config, options)) nodes_.emplace_back(config, common.backend);
    wait_until([this] { return slices_are_dealt(); });
    for (Received& own : received_) {
      consumers_.emplace_back([this, &own](const std::stop_token& stop) { consume(own, stop); });
      std::this_thread::sleep_for(10ms);  // ZeroMQ would put connections that come at once on one thread.
    }
    std::vector<std::string> arguments{"--rate", std::to_string(rate_hz), "--events", "4000000000",
                                       write_events(workload)};
    if (options.budget_mib) arguments.insert(arguments.end(), {"--budget-mib", std::to_string(*options.budget_mib)});
    emulator_.emplace(command_for("emulate", workload.config, arguments));
    wait_until([this] { return arrived_ > 0; });
  }

  Report measure(const cli::BenchOptions& options) {
    const NodeProcess& first = nodes_.front();
    std::this_thread::sleep_for(Seconds{warm_up_s});
    const double cpu_before = cpu_seconds();
    const auto start = Clock::now();
    timing_ = true;
    // Throughput drifts by more than scraping costs, so halves of a second with and without a scrape alternate.
    std::array<double, 2> rates{};
    for (int half = 0; seconds_since(start) < options.seconds || (options.scrape && half % 2 == 1); ++half) {
      const auto half_start = Clock::now();
      const u64 before = arrived_;
      if (options.reload && half % 2 == 0) first.signal(SIGHUP);
      for (const char* path : {"/metrics", "/status", "/plots"}) {
        if (options.scrape && half % 2 == 0 && first.fetch(path).empty()) fail("the node did not answer {}", path);
      }
      std::this_thread::sleep_until(half_start + clock_duration(Seconds{std::min(options.seconds, 0.5)}));
      rates.at(half % 2) += static_cast<double>(arrived_ - before) / seconds_since(half_start);
    }
    wait_until([this] { return timed_ > 0; });  // A short run can fall between two large batches.
    timing_ = false;
    const double seconds = seconds_since(start);
    const double cores = (cpu_seconds() - cpu_before) / seconds;
    const Report status = Report::parse(first.fetch("/status"));
    wait_until([] { return true; });
    consumers_.clear();

    Received all;
    u64 verified = 0;
    for (const Received& own : received_) {
      all.events += own.events;
      all.bytes += own.bytes;
      all.batches += own.batches;
      all.node_latencies.insert(all.node_latencies.end(), own.node_latencies.begin(), own.node_latencies.end());
      all.whole_latencies.insert(all.whole_latencies.end(), own.whole_latencies.begin(), own.whole_latencies.end());
      for (const BatchReader& sample : own.samples) workload_->verify(sample);
      for (const BatchReader& sample : own.samples) verified += sample.events();
    }
    const auto events = static_cast<double>(all.events);
    Report report{{"benchmark", with_latencies_ ? "latency" : "daemon"},
                  {"device", status.at("device")},
                  {"events_per_s", events / seconds},
                  {"bytes_in_per_event", workload_->bytes_in()},
                  {"bytes_out_per_event", static_cast<double>(all.bytes) / events},
                  {"verified_events", verified},
                  {"events_per_batch", events / static_cast<double>(all.batches)},
                  {"node_cores", cores},
                  {"node_peak_memory_mib", first.peak_memory_mib()}};
    for (const auto& [stage, values] : status.at("latency").at("stages").items())
      report[stage + "_p50_ms"] = 1e3 * values.at("p50_s").get<double>();
    if (options.scrape) report["share_lost_to_scraping"] = (1 - rates[0] / rates[1]) / 2;
    if (options.reload) report["reloads"] = status.at("conditions").at("reloads");
    if (with_latencies_) {
      report_quantiles("in_node", std::move(all.node_latencies), report);
      report_quantiles("source_to_consumer", std::move(all.whole_latencies), report);
    }
    return report;
  }

 private:
  [[nodiscard]] bool slices_are_dealt() const {
    std::size_t owned = 0;
    for (const NodeProcess& node : nodes_) {
      const std::string text = node.fetch("/status");
      if (text.empty()) return false;
      const Report status = Report::parse(text);
      if (nodes_.size() > 1 && status.at("farm_nodes").size() != nodes_.size()) return false;
      owned += status.at("slices").size();
    }
    return owned == workload_->config.readout.slices;
  }

  [[nodiscard]] double cpu_seconds() const {
    double total = 0;
    for (const NodeProcess& node : nodes_) total += node.cpu_seconds();
    return total;
  }

  void wait_until(const std::function<bool()>& holds) {
    for (const auto start = Clock::now();; std::this_thread::sleep_for(20ms)) {
      for (NodeProcess& node : nodes_) node.require_running();
      if (emulator_) emulator_->require_running();
      for (const Worker& consumer : consumers_) consumer.rethrow_failure();
      if (holds()) return;
      if (seconds_since(start) > longest_start_s) fail("no events flow after {} s", longest_start_s);
    }
  }

  void consume(Received& received, const std::stop_token& stop) {
    const Config& config = workload_->config;
    Consumer consumer{{.group = config.results.groups.front(), .security = config.security}};
    for (const NodeProcess& node : nodes_) consumer.connect(node.results);
    while (!stop.stop_requested()) {
      const auto delivery = consumer.receive(50ms);
      if (!delivery) continue;
      arrived_ += delivery->batch.events();
      if (timing_) {
        received.add(delivery->batch, with_latencies_);
        timed_ += delivery->batch.events();
      }
      consumer.acknowledge(*delivery);
    }
  }

  const Workload* workload_;
  bool with_latencies_;
  std::atomic<u64> arrived_{0};
  std::atomic<u64> timed_{0};
  std::atomic<bool> timing_{false};
  std::vector<Received> received_;
  std::deque<NodeProcess> nodes_;
  std::optional<Child> emulator_;
  std::deque<Worker> consumers_;
};

Report run_rig(const cli::Common& common, const cli::BenchOptions& options, double rate_hz) {
  const Workload workload{common, options, cli::loopback_overrides(options.sources)};
  if (!workload.config.farm.etcd.empty())
    fail("{}: a benchmark must not join a farm; leave out [farm]", common.config.string());
  Report report = Rig{workload, common, options, rate_hz}.measure(options);
  if (rate_hz > 0 || options.skip_limit) return report;
  const double limit = best_relay_rate(report.at("bytes_in_per_event"), report.at("bytes_out_per_event"),
                                       workload.config.security, options.seconds);
  report["bare_relay_events_per_s"] = limit;
  report["share_of_bare_relay"] = report.at("events_per_s").get<double>() / limit;
  return report;
}

}  // namespace
}  // namespace trigfarm::bench

int trigfarm::cli::bench_daemon(const Common& common, const BenchOptions& options) {
  bench::print_report(bench::run_rig(common, options, 0), options.as_json);
  return 0;
}

int trigfarm::cli::bench_latency(const Common& common, const BenchOptions& options) {
  bench::print_report(bench::run_rig(common, options, options.rate_hz), options.as_json);
  return 0;
}
