#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "cli/runtime.hpp"
#include "cli/setup.hpp"
#include "emulator/dealer.hpp"
#include "emulator/emulator.hpp"

namespace trigfarm::cli {
namespace {

constexpr double lumi_section_s = 23.31;
constexpr u64 unthrottled_events_per_lumi = 1'000'000;
constexpr double last_acks_s = 5;

emulator::Playlist make_playlist(const Config& config, const EmulateOptions& options) {
  if (!options.follow.empty()) return emulator::follow_folder(options.follow);
  Events events = options.events;
  if (options.new_run) events.run = static_cast<u32>(std::time(nullptr));
  emulator::Numbering numbering{options.count, events.run, options.events_per_lumi.value_or(0)};
  if (events.files.empty()) {
    if (options.out.empty()) numbering.events = options.count.value_or(UINT64_MAX);
    events.distinct = std::min<u64>(events.distinct, numbering.events.value_or(UINT64_MAX));
    const u64 usual = options.rate_hz > 0 ? static_cast<u64>(std::ceil(options.rate_hz * lumi_section_s))
                                          : unthrottled_events_per_lumi;
    numbering.events_per_lumi = options.events_per_lumi.value_or(usual);
  }
  std::vector<Event> loaded = load_events(config, events);
  if (loaded.empty() && options.count != 0) fail("the files hold no events");
  return emulator::loop_over(std::move(loaded), numbering);
}

int write_events(const emulator::Playlist& playlist, const fs::path& path) {
  const File file{path, O_WRONLY | O_CREAT | O_EXCL};
  const emulator::Feed feed = playlist();
  emulator::Dealer dealer{0, 1};
  Progress progress;
  std::optional<Section> first;
  u64 size = frd_file_header_bytes;
  u32 events = 0;
  ByteVector bytes;
  for (emulator::Cue cue = feed(); !cue.is_end; cue = feed()) {
    if (!first) first = {cue.key.run, cue.lumi};
    bytes.clear();
    append_record(bytes, dealer.share_of(cue));
    file.write_at(size, bytes);
    size += bytes.size();
    progress.show(++events, 0);
  }
  file.write_at(0, frd_file_header(first.value_or(Section{}), events, size));
  return 0;
}

}  // namespace

int emulate(const Common& common, const EmulateOptions& options) {
  const Config config = load_config(common);
  if (!options.out.empty()) return write_events(make_playlist(config, options), options.out);
  if (config.readout.sources.empty()) fail("{}: [readout] sources is missing or empty", config.path.string());
  emulator::Emulator::Options settings{.addresses = config.readout.sources,
                                       .slices = config.readout.slices,
                                       .rate_hz = options.rate_hz,
                                       .faults = emulator::parse_fault_rates(options.inject),
                                       .seed = options.events.seed,
                                       .security = config.security};
  settings.faults.silence_time = Seconds{options.silence_s};
  Signals signals;
  const emulator::Playlist playlist = make_playlist(config, options);
  // Enough for four slices to gather full batches, with a few messages for each source.
  const emulator::Feed preview = playlist();
  const Event* const first = preview().event;
  const std::size_t under_way = std::max(320 * mebibyte, first != nullptr ? 96 * first->payload_bytes() : 0);
  settings.budget_bytes =
      options.budget_mib ? *options.budget_mib * mebibyte : under_way + (settings.addresses.size() * mebibyte / 2);
  emulator::Emulator sources{settings, playlist};
  spdlog::info("{} source(s) are waiting for a node", config.readout.sources.size());
  notify_systemd("READY=1");

  std::optional<Clock::time_point> stopping_since;
  for (Progress progress; !sources.wait_until_done(Seconds{0.05});) {
    const u64 sent = sources.sent();
    progress.show(sent, options.count.value_or(0) > 0
                            ? static_cast<double>(sent) / static_cast<double>(options.count.value_or(1))
                            : 0);
    const bool told_to_stop = signals.wait(Seconds{0}) == Signal::stop;
    if (stopping_since && (told_to_stop || seconds_since(*stopping_since) > last_acks_s)) {
      spdlog::warn("stopped after {} events, and the last of them were not acknowledged", sent);
      return 0;
    }
    if (!told_to_stop) continue;
    notify_systemd("STOPPING=1");
    sources.finish_early();
    stopping_since = Clock::now();
  }
  spdlog::info("{} events were sent and acknowledged", sources.sent());
  return 0;
}

}  // namespace trigfarm::cli
