#include "conditions/history.hpp"

#include <algorithm>
#include <charconv>

#include "common/error.hpp"
#include "common/text.hpp"
#include "conditions/payload.hpp"
#include "conditions/table_file.hpp"

namespace trigfarm {
namespace {

constexpr u32 last_number = 0xFFFF'FFFF;

u64 packed(Section section) { return (u64{section.run} << 32) | section.lumi; }
Section unpacked(u64 since) { return {bits<63, 32>(since), bits<31, 0>(since)}; }

/// Takes `prefix` and the number after it off `text`.
std::optional<u32> take_number(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  u32 number = 0;
  const auto [end, error] = std::from_chars(text.data() + prefix.size(), text.data() + text.size(), number);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

/// The folders named like run400000 or run400000_ls12, by the section that they start at.
std::map<u64, fs::path> find_interval_folders(const fs::path& folder) {
  std::map<u64, fs::path> found;
  if (!fs::is_directory(folder)) return found;
  for (const auto& entry : fs::directory_iterator{folder}) {
    const std::string name = lower_case(entry.path().filename().string());
    if (!entry.is_directory() ||
        (!name.starts_with("run") && name.find_first_not_of("0123456789_-") != std::string::npos))
      continue;
    std::string_view rest = name;
    const auto run = take_number(rest, "run");
    const auto lumi = rest.empty() ? 0 : take_number(rest, "_ls");
    if (!run || !lumi || !rest.empty()) {
      fail("{}: an interval's folder must be named like run400000 or run400000_ls12", entry.path().string());
    }
    const auto [other, added] = found.emplace(packed({*run, *lumi}), entry.path());
    if (!added) fail("{} and {} name the same interval", other->second.string(), entry.path().string());
  }
  return found;
}

std::optional<fs::path> find_file(const fs::path& folder, const fs::path& name, bool is_table) {
  for (const char* ending : is_table ? std::vector{".csv", ".csv.gz"} : std::vector{""}) {
    // Not every folder on the way to ../x need exist. A dangling link counts, so that opening it gives the error.
    fs::path path = fs::weakly_canonical(folder) / (name.string() + ending);
    if (!fs::exists(folder)) path = path.lexically_normal();
    if (fs::exists(fs::symlink_status(path))) return path;
  }
  if (is_table && fs::is_directory(folder)) {  // Else a table saved as Gain.CSV would silently count as absent.
    for (const auto& entry : fs::directory_iterator{folder}) {
      const std::string other = lower_case(entry.path().filename().string());
      if (other == name.string() + ".csv" || other == name.string() + ".csv.gz") return entry.path();
    }
  }
  return std::nullopt;
}

}  // namespace

bool names_a_table_file(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower.ends_with(".csv") || lower.ends_with(".csv.gz");
}

std::string Version::name() const {
  return database == nullptr ? file.string() : fmt::format("{}: tag {}", database->path().string(), quote(tag));
}

std::string Snapshot::identity(const std::vector<Version>& versions) {
  std::string text;
  for (const Version& version : versions) text += version.file.string() + version.hash + '\n';
  return text + '\n';
}

std::string Snapshot::identity() const {
  std::string text;
  for (const auto& [input, versions] : versions_) text += identity(versions);
  return text;
}

const std::vector<Version>& Snapshot::versions(const Input& input) const {
  return versions_.at({input.role, input.file});
}

void Snapshot::read(const Input& input, const Version& version, const RowVisitor& visit) {
  if (version.database == nullptr) {
    read_table(version.file, input.columns, visit);
    return;
  }
  const Row::Origin origin{.name = version.name(), .columns = input.columns, .is_payload = true};
  const Payload payload = version.database->payload(version.hash);
  if (payload.type != input.payload_type) {
    fail("{} holds {}, but the role {} needs {}", origin.name, quote(payload.type), input.role, input.payload_type);
  }
  Archive archive{payload.data, origin.name};
  std::size_t rows = 0;
  decode_payload(payload.type, archive, [&](std::string_view table, const std::vector<std::string>& cells) {
    if (table == input.payload_table) visit(Row{origin, ++rows, cells});
  });
}

void Snapshot::read(const Input& input, const RowVisitor& visit) const {
  for (const Version& version : versions(input)) read(input, version, visit);
}

History::History(const ConditionsLocation& location, const std::vector<Input>& inputs) {
  const fs::path folder = location.root / location.detector;
  interval_folders_ = find_interval_folders(folder);
  for (const fs::path& path : location.databases) {
    databases_.push_back(std::make_unique<Database>(path));
  }
  for (const Input& input : inputs) {
    std::vector<Layer>& layers = layers_[{input.role, input.file}];
    auto named = location.roles.find(input.role);
    const bool names_a_tag = named != location.roles.end() && !std::ranges::all_of(named->second, names_a_table_file);
    if (!input.file_role.empty() && !names_a_tag) named = location.roles.find(input.file_role);
    if (named != location.roles.end()) {
      for (const std::string& name : named->second) {
        layers.push_back(names_a_table_file(name) ? Layer{.name = name, .versions = {{0, {.file = name}}}}
                                                  : tag_layer(name, input));
      }
    } else if (Layer layer = folder_layer(folder, input); !layer.versions.empty()) {
      layers.push_back(std::move(layer));
    }
    if (layers.empty() && input.required) {
      fail("{}{}: no such file, and [{}] needs it; for a trial, `trigfarm conditions generate` makes one up",
           (folder / input.file).lexically_normal().string(), input.columns.empty() ? "" : ".csv", location.detector);
    }
    for (const Layer& layer : layers) {
      if (layer.by_time && !run_times_) load_run_times(location.root);
    }
    files_.merge(files_of(input));
  }
  for (const auto& [since, interval] :
       interval_folders_) {  // Else a misnamed file would silently leave old constants in force.
    const auto lies_there = [own = fs::weakly_canonical(interval)](const fs::path& file) {
      return file.parent_path() == own;
    };
    if (std::ranges::none_of(files_, lies_there))
      fail("{}: holds no file that [{}] reads", interval.string(), location.detector);
  }
}

std::set<fs::path> History::files_of(const Input& input) const {
  std::set<fs::path> files;
  for (const Layer& layer : layers_.at({input.role, input.file})) {
    for (const auto& [since, version] : layer.versions) {
      files.insert(version.database == nullptr ? version.file : version.database->path());
    }
  }
  return files;
}

History::Layer History::folder_layer(const fs::path& folder, const Input& input) const {
  const bool is_table = !input.columns.empty();
  Layer layer{.name = input.file};
  if (const auto file = find_file(folder, input.file, is_table)) layer.versions[0] = {.file = *file};
  for (const auto& [since, interval] : interval_folders_) {
    const auto file = find_file(interval, fs::path{input.file}.filename(), is_table);
    if (file) layer.versions[since] = {.file = *file};
  }
  return layer;
}

History::Layer History::tag_layer(const std::string& name, const Input& input) const {
  if (input.payload_type.empty()) fail("the role {} takes CSV files only, and {} is none", input.role, quote(name));
  const Database* holder = nullptr;
  std::vector<std::string> known;
  for (const auto& database : databases_) {
    known.insert(known.end(), database->tag_names().begin(), database->tag_names().end());
    if (std::ranges::count(database->tag_names(), name) == 0) continue;
    if (holder != nullptr)
      fail("tag {} is in both {} and {}", quote(name), holder->path().string(), database->path().string());
    holder = database.get();
  }
  if (holder == nullptr) {
    fail("tag {} of the role {} is in none of [conditions] databases{}", quote(name), input.role,
         known.empty() ? "" : "; the nearest is " + quote(nearest(name, known)));
  }
  const Tag tag = holder->tag(name);
  if (tag.time_type != "Run" && tag.time_type != "Lumi" && tag.time_type != "Time") {
    fail("{}: tag {} has the time type {}, not Run, Lumi or Time", holder->path().string(), quote(name),
         quote(tag.time_type));
  }
  Layer layer{.name = "tag " + quote(name), .by_time = tag.time_type == "Time"};
  for (const auto& [since, hash] : tag.hashes) {
    if (tag.time_type == "Run" && since > last_number) break;
    layer.versions[tag.time_type == "Run" ? since << 32 : since] = {.database = holder, .tag = name, .hash = hash};
  }
  return layer;
}

void History::load_run_times(const fs::path& root) {
  const auto file = find_file(root / "ecal", "runs", true);
  if (!file) fail("{}: no such file, and tags of the time type Time need it", (root / "ecal/runs.csv").string());
  RunTimes runs;
  read_table(*file, {"run", "start_time"}, [&](const Row& row) { add_run_time(runs, row); });
  run_times_ = std::move(runs);
  files_.insert(*file);
}

History::Lookup History::look_up(const Layer& layer, Section section) const {
  Lookup found;
  const auto find = [&](u64 point) {
    const auto later = layer.versions.upper_bound(point);
    if (later != layer.versions.begin()) found.version = &std::prev(later)->second;
    return later;
  };
  if (!layer.by_time || !run_times_) {
    if (const auto later = find(packed(section)); later != layer.versions.end()) found.until = unpacked(later->first);
    return found;
  }
  const auto run = run_times_->lower_bound(section.run);
  if (run == run_times_->end()) return found;
  if (run->first != section.run) return {.until = Section{run->first, 0}};

  if (section.run != last_number) found.until = Section{section.run + 1, 0};
  const i64 now = std::min(section_time(run->second, section.lumi), latest_time);
  if (const auto later = find(static_cast<u64>(now) << 32); later != layer.versions.end()) {
    const i64 second = i64{bits<63, 32>(later->first)} + (bits<31, 0>(later->first) != 0 ? 1 : 0);
    const i64 lumi = 1 + ((100 * (second - run->second) + lumi_section_centiseconds - 1) / lumi_section_centiseconds);
    if (lumi > section.lumi) found.until = Section{section.run, static_cast<u32>(lumi)};
  }
  return found;
}

Snapshot History::at(Section section) {
  Snapshot snapshot;
  snapshot.memory_ = &memory_;
  for (const auto& [input, layers] : layers_) {
    std::vector<Version>& versions = snapshot.versions_[input];
    for (const Layer& layer : layers) {
      const Lookup found = look_up(layer, section);
      if (found.until) snapshot.until_ = std::min(snapshot.until_.value_or(*found.until), *found.until);
      if (found.version != nullptr) {
        versions.push_back(*found.version);
      } else {
        snapshot.gap_ = fmt::format("no interval of {}", layer.name);
      }
    }
  }
  return snapshot;
}

}  // namespace trigfarm
