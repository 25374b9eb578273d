#include "cli/setup.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "cli/runtime.hpp"
#include "emulator/playlist.hpp"
#include "emulator/synthetic.hpp"
#include "engine/engine.hpp"
#include "gpu/backend.hpp"
#include "net/address.hpp"

namespace trigfarm::cli {

std::unique_ptr<Backend> choose_backend(const std::string& name, const Config::Resources& resources) {
  if (name == "cpu") return make_cpu_backend(resources.threads);
  try {
    auto backend = make_gpu_backend(resources.devices, resources.all_streams());
    if (name == "auto") spdlog::info("backend auto chose {}", backend->description());
    return backend;
  } catch (const NoDevice& error) {
    if (name == "gpu") fail("--backend gpu, but there is no usable GPU: {}", error.what());
    spdlog::warn("backend auto chose the CPU, for there is no usable GPU: {}", error.what());
    return make_cpu_backend(resources.threads);
  }
}

emulator::Model model_of(const Events& events) {
  return {events.seed, events.occupancy, events.feds.value_or(SIZE_MAX), events.lite_dtu, events.pedestals};
}

std::vector<Event> load_events(const Config& config, const Events& events) {
  if (!events.files.empty()) return emulator::read_events(events.files);
  if (config.conditions.detectors.empty())
    fail("{}: has no detector to make events for, such as [strips]", config.path.string());
  return emulator::make_events(ConditionsSet{config.conditions}, model_of(events), {events.run.value_or(1), 1},
                               events.distinct);
}

fs::path write_generated_setup(const fs::path& folder, const std::vector<std::string>& detector_names, double scale) {
  emulator::generate_conditions(folder / "conditions", detector_names, scale, 1);
  write_file(folder / "trigfarm.toml", bytes_of(fmt::format("[{}]\n", fmt::join(detector_names, "]\n["))));
  return folder / "trigfarm.toml";
}

std::vector<std::string> loopback_overrides(std::size_t sources) {
  const std::vector<u16> ports = free_ports(sources + 2);
  return {fmt::format("results.bind=tcp://127.0.0.1:{}", ports[0]), "results.tap=\"\"", "readout.slices=4",
          fmt::format("monitoring.listen=\"127.0.0.1:{}\"", ports[1]),
          fmt::format(R"(readout.sources=["tcp://127.0.0.1:{}"])",
                      fmt::join(std::span{ports}.subspan(2), R"(","tcp://127.0.0.1:)"))};
}

void process_files(const Config& config, std::shared_ptr<const ConditionsSet> conditions,
                   const std::string& backend_name, const std::vector<fs::path>& files, bool show_progress,
                   const std::function<void(Result)>& take) {
  double total_bytes = 0;
  for (const fs::path& path : files) total_bytes += static_cast<double>(MappedFile{path}.bytes().size());
  // Streams take time to set up, which a small file would not repay.
  Config::Resources resources = config.resources;
  resources.lanes = 1;
  resources.streams =
      std::min(resources.streams, 1 + (static_cast<std::size_t>(total_bytes) / config.engine.batch_bytes / 16));
  const auto backend = choose_backend(backend_name, resources);
  backend->upload(*conditions);
  const ResultPool pool{backend->allocate(resources.streams * config.engine.result_bytes())};
  Engine engine{{.options = &config.engine,
                 .backend = backend.get(),
                 .pool = &pool,
                 .streams = resources.streams,
                 .conditions = [&] { return conditions; }}};

  Progress progress{show_progress};
  u64 events = 0;
  double bytes = 0;
  std::vector<Event> pending;
  std::size_t pending_bytes = 0;
  const auto submit = [&] {
    if (pending.empty()) return;
    engine.wait_for_stream();
    engine.submit(
        {.events = std::exchange(pending, {}), .deliver = [&](Result result, auto, auto) { take(std::move(result)); }});
    bytes += static_cast<double>(std::exchange(pending_bytes, 0));
    progress.show(events, bytes / total_bytes);
  };
  const auto finish = [&] {
    submit();
    engine.wait_until_idle();
  };
  try {
    for (const fs::path& path : files) {
      for (const auto file = open_raw_file(path); auto event = file->next(); ++events) {
        if (pending_bytes + event->payload_bytes() > config.engine.batch_bytes ||
            pending.size() == config.engine.batch_events)
          submit();
        pending_bytes += event->payload_bytes();
        pending.push_back(std::move(*event));
      }
    }
  } catch (const std::exception&) {
    finish();
    throw;
  }
  finish();
}

}  // namespace trigfarm::cli
