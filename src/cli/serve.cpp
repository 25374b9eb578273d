#include <spdlog/spdlog.h>
#include <unistd.h>

#include "cli/runtime.hpp"
#include "cli/setup.hpp"
#include "daemon/node.hpp"

namespace trigfarm::cli {
namespace {

constexpr Seconds turn{0.25};
/// The watchdog is fed only while every thread and batch has moved within this time.
constexpr double watchdog_patience_s = 5;

double in_mebibytes(std::size_t bytes) { return static_cast<double>(bytes) / mebibyte; }

}  // namespace

int serve(const Common& common) {
  Signals signals;
  const Config config = load_config(common);
  config.require_servable();
  Node node{config, choose_backend(common.backend, config.resources)};
  spdlog::info("serving on {}: {} source(s), {} slice(s), {} lane(s) of {} streams; results at {}", node.state().device,
               config.readout.sources.size(), config.readout.slices, config.resources.lanes, config.resources.streams,
               config.results.bind);
  if (!config.monitoring.listen.empty()) spdlog::info("the status page is at http://{}/", config.monitoring.listen);
  notify_systemd("READY=1");

  bool reloading = false;
  std::string summary;
  for (Signal signal = Signal::none; signal != Signal::stop && !node.device_failed();) {
    signal = signals.wait(turn, node.state().stalled_s() < watchdog_patience_s);
    node.rethrow_failure();
    if (signal == Signal::reload) {
      notify_systemd("RELOADING=1");
      node.request_reload();
      reloading = true;
    } else if (reloading && !node.is_reloading()) {
      notify_systemd("READY=1");
      reloading = false;
    }
    if (std::exchange(summary, node.summary()) != summary) notify_systemd("STATUS=" + summary);
  }

  notify_systemd("STOPPING=1");
  spdlog::info("draining");
  const u64 unacknowledged = node.drain([&] { return signals.wait(Seconds{0.01}) != Signal::stop; });
  if (unacknowledged > 0)
    spdlog::warn("{} events were not acknowledged; their sources keep them for the next node", unacknowledged);
  spdlog::info("stopped after {:.0f} events", node.metrics().events_acknowledged.Value());
  if (node.state().stalled_s() >= hung_after_s) std::_Exit(1);  // A hung thread cannot be joined.
  return node.device_failed() ? 1 : 0;
}

int check(const Common& common) {
  const Config config = load_config(common);
  if (!config.readout.sources.empty()) config.require_servable();
  if (!config.farm.etcd.empty()) std::ignore = MemberList{config};
  print(fmt::format("configuration: {} source(s), {} slice(s), {} lane(s) of {} streams\n",
                    config.readout.sources.size(), config.readout.slices, config.resources.lanes,
                    config.resources.streams));
  const ConditionsSet conditions{config.conditions};
  print(fmt::format("conditions: {}, {} interval(s), {:.0f} MiB\n", conditions.digest(), conditions.intervals().size(),
                    in_mebibytes(conditions.bytes())));

  // The budgets are twice the conditions because of reloads.
  const std::size_t streams = config.resources.all_streams();
  const std::size_t host = (streams * InputBatch::capacity(config.engine)) + config.results.pool_bytes +
                           config.readout.buffer_bytes + (2 * conditions.bytes());
  const std::size_t machine = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  if (host > machine)
    fail("the budgets come to {:.0f} MiB, but the machine has {:.0f}", in_mebibytes(host), in_mebibytes(machine));

  const auto backend = choose_backend(common.backend, config.resources);
  backend->upload(conditions);
  std::vector<HostMemory> buffers{backend->allocate(config.results.pool_bytes)};
  std::vector<std::unique_ptr<Processor>> processors;
  for (std::size_t stream = 0; stream < streams; ++stream) {
    buffers.push_back(backend->allocate(InputBatch::capacity(config.engine)));
    processors.push_back(backend->make_processor(config.engine, stream));
  }
  print(fmt::format(
      "backend: {}\nmemory: budgets of {:.0f} MiB on the host, of {:.0f}; all buffers could be allocated\nok\n",
      backend->description(), in_mebibytes(host), in_mebibytes(machine)));
  return 0;
}

}  // namespace trigfarm::cli
