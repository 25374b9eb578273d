#include "recording/raw_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <set>

namespace trigfarm {
namespace {

/// CMSSW's own files count their events in 16 bits.
constexpr u32 most_file_events = 65'535;
constexpr u64 full_file_bytes = 512 * mebibyte;

std::string file_name(Section section, u32 index) {
  return fmt::format("run{:06}_ls{:04}_index{:06}.raw", section.run, section.lumi, index);
}

std::string mark_name(Section section, std::string_view kind) {
  return fmt::format("run{:06}_ls{:04}_{}.jsn", section.run, section.lumi, kind);
}

}  // namespace

RawFolder::RawFolder(fs::path root, u16 slices) : root_{std::move(root)}, progress_(slices) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator{root_, fs::directory_options::skip_permission_denied}) {
    if (entry.path().extension() == ".raw") files.push_back(entry.path());
  }
  for (const fs::path& path : files) recover(path, path.parent_path().filename() == "open");
}

fs::path RawFolder::run_folder(u32 run) const { return root_ / fmt::format("run{:06}", run); }

void RawFolder::recover(const fs::path& path, bool was_open) {
  Section section;
  u32 index = 0;
  // NOLINTNEXTLINE(*-unchecked-string-to-number-conversion): the name is built again and compared.
  std::sscanf(path.filename().c_str(), "run%u_ls%u_index%u", &section.run, &section.lumi, &index);
  if (path != run_folder(section.run) / (was_open ? "open" : "") / file_name(section, index)) return;

  const MappedFile mapped{path};
  OpenFile found{File{path, was_open ? O_WRONLY : O_RDONLY}};
  while (found.size < mapped.bytes().size()) {
    const ParsedRecord parsed = parse_record(mapped.bytes().subspan(found.size));
    if (parsed.status != ParsedRecord::Status::whole || (was_open && !parsed.record.checksum_holds())) break;
    written_.admit(parsed.record.key, {});
    found.size += parsed.size;
    ++found.events;
  }
  Lumi& lumi = lumis_[section];
  lumi.next_index = std::max(lumi.next_index, index + 1);
  lumi.ended = fs::exists(run_folder(section.run) / mark_name(section, "EoLS"));
  if (was_open) {  // What follows the last sound event was never acknowledged.
    found.file.truncate(found.size);
    lumi.open.emplace(std::move(found));
    complete(section, lumi);
  } else {
    lumi.count(found);
  }
}

void RawFolder::add(const Record& record) {
  if (written_.has_whole(record.key)) return;
  const Section section{record.key.run, record.lumi};
  Lumi& lumi = lumis_[section];
  if (lumi.open && (lumi.open->events == most_file_events || lumi.open->size >= full_file_bytes))
    complete(section, lumi);
  if (!lumi.open) {
    const fs::path folder = run_folder(section.run) / "open";
    fs::create_directories(folder);
    lumi.open.emplace(File{folder / file_name(section, lumi.next_index), O_WRONLY | O_CREAT | O_EXCL});
    ++lumi.next_index;
    for (const fs::path& parent : {folder, run_folder(section.run), root_}) sync_folder(parent);
  }
  ByteVector bytes;
  append_record(bytes, record);
  lumi.open->file.write_at(lumi.open->size, bytes);
  lumi.open->size += bytes.size();
  ++lumi.open->events;
  lumi.ended = false;  // If it comes after its section's end mark, the mark is written anew.
  written_.admit(record.key, {});
}

void RawFolder::complete(Section section, Lumi& lumi) const {
  if (!lumi.open) return;
  const OpenFile& open = *lumi.open;
  if (open.events == 0) {
    fs::remove(open.file.path());
  } else {
    open.file.truncate(open.size);
    open.file.write_at(0, frd_file_header(section, open.events, open.size));
    open.file.sync();
    fs::rename(open.file.path(), run_folder(section.run) / open.file.path().filename());
    sync_folder(run_folder(section.run));
    lumi.count(open);
  }
  lumi.open.reset();
}

void RawFolder::write_mark(Section section, std::string_view kind, const std::vector<u64>& data) const {
  const fs::path draft = run_folder(section.run) / "open" / mark_name(section, kind);
  write_file(draft, bytes_of(fmt::format(R"({{"data": ["{}"], "definition": "", "source": "trigfarm"}})"
                                         "\n",
                                         fmt::join(data, R"(", ")"))));
  File{draft, O_RDONLY}.sync();
  fs::rename(draft, run_folder(section.run) / draft.filename());
}

void RawFolder::advance(u32 slice, Section section) {
  if (slice >= progress_.size()) return;
  // A batch that is delivered again does not take its slice back, but a later run may have a lower number.
  progress_[slice] = progress_[slice].run == section.run ? std::max(progress_[slice], section) : section;
  const Section reached = std::ranges::min(progress_);
  std::set<u32> changed_runs;
  for (auto& [own, lumi] : lumis_) {
    if (own >= reached) break;
    if (lumi.ended) continue;
    complete(own, lumi);
    write_mark(own, "EoLS", {lumi.events, lumi.files, lumi.events, 0, lumi.bytes});
    lumi.ended = true;
    changed_runs.insert(own.run);
  }
  if (section.lumi == run_over) changed_runs.insert(section.run);
  for (const u32 run : changed_runs) {
    if (Section{run, run_over} <= reached) end_run(run);
  }
}

void RawFolder::end_run(u32 run) {
  std::vector<u64> totals(4);  // Events, files, lumi sections, and the last of those.
  for (auto entry = lumis_.lower_bound({run, 0}); entry != lumis_.end() && entry->first.run == run; ++entry) {
    totals = {totals[0] + entry->second.events, totals[1] + entry->second.files, totals[2] + 1, entry->first.lumi};
  }
  if (totals[2] > 0) write_mark({run, 0}, "EoR", totals);
}

void RawFolder::sync() {
  for (const auto& [section, lumi] : lumis_) {
    if (lumi.open) lumi.open->file.sync();
  }
}

void RawFolder::close() {
  for (auto& [section, lumi] : lumis_) complete(section, lumi);
}

}  // namespace trigfarm
