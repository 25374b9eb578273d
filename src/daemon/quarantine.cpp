#include "daemon/quarantine.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "common/random_id.hpp"
#include "readout/raw_file.hpp"

namespace trigfarm {
namespace {

constexpr std::string_view unproven_prefix = "crash-";
constexpr std::string_view survived_prefix = "gpu-error-";

}  // namespace

fs::path save_events(const fs::path& folder, std::string_view prefix, std::span<const Event> events) {
  ByteVector bytes;
  for (const Event& event : events) {
    ByteVector payload;
    for (const Event::Part& part : event.parts) {
      if (part.record.checksum_holds()) append_bytes(payload, part.record.payload);
    }
    append_record(bytes, make_record(event.key, event.lumi, payload));
  }
  const EventKey first = events.empty() ? EventKey{} : events.front().key;
  fs::path path = folder / fmt::format("{}run{:06}-event{}-{:08x}.raw", prefix, first.run, first.event,
                                       static_cast<u32>(random_id()));
  write_file(path, bytes);
  File{path, O_RDONLY}.sync();
  return path;
}

Quarantine::Quarantine(fs::path folder) : folder_{std::move(folder)} {
  if (!fs::is_directory(folder_)) return;
  for (const auto& entry : fs::directory_iterator{folder_}) {
    const std::string name = entry.path().filename().string();
    if (!name.ends_with(".raw") || (!name.starts_with(unproven_prefix) && !name.starts_with(survived_prefix))) continue;
    const Verdict verdict = name.starts_with(unproven_prefix) ? Verdict::refused : Verdict::cpu_only;
    spdlog::warn("{}: if these events come again, they are {}; remove the file to end that", entry.path().string(),
                 verdict == Verdict::refused ? "refused" : "done on the CPU");
    try {
      const auto file = open_raw_file(entry.path());
      while (const auto event = file->next()) verdicts_[event->key] = std::max(verdicts_[event->key], verdict);
    } catch (const std::runtime_error& error) {
      spdlog::warn("{}", error.what());  // A file that a crash left unfinished must not prevent the restart.
    }
  }
}

Quarantine::Verdict Quarantine::verdict(EventKey key) const {
  const auto found = verdicts_.find(key);
  return found == verdicts_.end() ? Verdict::clear : found->second;
}

void Quarantine::save(std::span<const Event> events) {
  const std::scoped_lock lock{mutex_};
  try {
    unproven_.push_back(save_events(folder_, unproven_prefix, events));
  } catch (const std::system_error& error) {
    spdlog::error("cannot save the batch that failed: {}", error.what());
  }
}

void Quarantine::mark_survived() {
  const std::scoped_lock lock{mutex_};
  for (const fs::path& path : std::exchange(unproven_, {})) {
    const fs::path renamed =
        folder_ / (std::string{survived_prefix} + path.filename().string().substr(unproven_prefix.size()));
    fs::rename(path, renamed);
    spdlog::error("a batch that was on the GPU is saved as {}", renamed.string());
  }
}

}  // namespace trigfarm
