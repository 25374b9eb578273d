#include "recording/recorder.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/error.hpp"

namespace trigfarm {

Recorder::Recorder(const fs::path& folder, std::optional<u16> raw_slices) : results_{folder} {
  for (const fs::path& path : find_result_files({folder})) {
    try {
      ResultFileReader reader{MappedFile{path}, ResultFileReader::Verify::unsafe_end};
      // Its events are about to be acknowledged as repeats, and its writer may have died before flushing them.
      if (!reader.was_closed()) File{path, O_RDONLY}.sync();
      while (const auto batch = reader.next()) events_found_ += filter_.admit(*batch).size();
    } catch (const Error& error) {
      spdlog::error("{}; the events after that place count as not recorded", error.what());
    }
  }
  if (raw_slices) raw_.emplace(folder, *raw_slices);
}

std::vector<std::size_t> Recorder::admit(const BatchReader& batch) {
  if (raw_ && batch.find("raw.bytes") == nullptr) fail("--raw needs \"raw\" among the node's [results] tables");
  std::vector<std::size_t> rows = filter_.admit(batch);
  repeats_ += batch.events() - rows.size();
  return rows;
}

bool Recorder::store_raw(const BatchReader& batch) {
  const auto loses_bytes = [](const FaultRow& fault) {
    return fault.name == "missing_source" || fault.name == "bad_event_checksum" || fault.name == "event_too_large" ||
           fault.name == "event_quarantined";
  };
  bool all_whole = true;
  for (std::size_t row = 0; row < batch.events() && raw_; ++row) {
    const bool whole = std::ranges::none_of(batch.faults(row), loses_bytes);
    all_whole = all_whole && whole;
    if (whole) raw_->add(make_record(batch.key(row), batch.lumi(row), batch.column<u8>("raw.bytes", row)));
    // A part may have a damaged key, so it says nothing of how far its slice has come.
    if (whole && row + 1 == batch.events()) raw_->advance(batch.header().slice, {batch.key(row).run, batch.lumi(row)});
  }
  if (const auto run = batch.header().run_ended; run && raw_)
    raw_->advance(batch.header().slice, {*run, RawFolder::run_over});
  return raw_ && all_whole;
}

void Recorder::store(const BatchReader& batch, const std::vector<std::size_t>& rows) {
  const bool raw_is_elsewhere = store_raw(batch);
  if (rows.empty()) return;
  const bool as_it_is = rows.size() == batch.events() && !raw_is_elsewhere;
  results_.append(as_it_is ? batch.batch() : select_events(batch, rows, !raw_is_elsewhere));
  events_stored_ += rows.size();
}

void Recorder::sync() {
  if (raw_) raw_->sync();
  results_.sync();
}

void Recorder::close() {
  if (raw_) raw_->close();
  results_.close();
}

}  // namespace trigfarm
