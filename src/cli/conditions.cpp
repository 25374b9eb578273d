#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <charconv>

#include "cli/runtime.hpp"
#include "cli/setup.hpp"
#include "common/text.hpp"
#include "conditions/listing.hpp"
#include "conditions/payload.hpp"
#include "emulator/synthetic.hpp"
#include "reco/hgcal/pedestals.hpp"

namespace trigfarm::cli {
namespace {

using Cells = Listing::Cells;

/// Tags and type codes are other people's text, and must stay text in a spreadsheet.
std::string csv_line(const Cells& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    const bool is_numeric = cell.find_first_not_of("0123456789+-.e ") == std::string::npos;
    const bool is_formula = !is_numeric && std::string_view{"=+-@\t\r"}.find(cell.front()) != std::string_view::npos;
    const bool needs_quotes = cell.find_first_of(",;\"\n\r") != std::string::npos;
    line += fmt::format("{}{}", needs_quotes ? "\"" : "", is_formula ? "'" : "");
    for (const char letter : cell) line.append(letter == '"' ? 2 : 1, harmless(letter));
    line += needs_quotes ? "\"," : ",";
  }
  line.back() = '\n';
  return line;
}

struct ListedTable {
  std::string name;  ///< DETECTOR/TABLE.
  Cells columns;
  std::size_t key_columns = 0;
};

/// Visits every row of the constants in force in a section. A table's start is a visit with no cells.
void for_each_row(const Config& config, std::optional<u32> run, u32 lumi,
                  const std::function<void(const ListedTable&, const Cells&)>& visit) {
  struct Visitor : Listing {
    void begin_table(const std::string& name, const Cells& columns, std::size_t key_columns) override {
      table = {detector + '/' + name, columns, key_columns};
      add_row({});
    }
    void add_row(const Cells& cells) override { take(table, cells); }
    std::function<void(const ListedTable&, const Cells&)> take;
    std::string detector;
    ListedTable table;
  } visitor;
  visitor.take = visit;

  ConditionsOptions options = config.conditions;
  if (run) options.first_run = options.last_run = *run;
  const ConditionsSet conditions{options};
  const auto is_covered = [](const auto& entry) { return entry.second->gaps().empty(); };
  const auto latest = std::find_if(conditions.intervals().rbegin(), conditions.intervals().rend(), is_covered);
  const Interval& interval =
      *(run || latest == conditions.intervals().rend() ? conditions.at({run.value_or(0), lumi}) : latest->second);
  if (!interval.gaps().empty()) fail("run {}, lumi {}: {}", run.value_or(0), lumi, interval.gaps());
  for (const DetectorSetup& setup : options.detectors) {
    visitor.detector = detectors()[setup.detector].name;
    interval.calibration(setup.detector)->list(visitor);
  }
}

void list_database(const fs::path& path) {
  const Database database{path};
  for (const std::string& name : database.tag_names()) {
    const Tag tag = database.tag(name);
    for (const auto& [since, hash] : tag.hashes) {
      const Payload payload = database.payload(hash);
      const bool by_lumi = tag.time_type == "Lumi";
      const std::string start = by_lumi ? fmt::format("{}:{}", since >> 32, bits<31, 0>(since))
                                        : std::to_string(tag.time_type == "Time" ? since >> 32 : since);
      print(csv_line({name, tag.time_type, std::to_string(since), start, payload.type, hash,
                      std::to_string(Archive{payload.data, name}.version()),
                      is_supported_payload(payload.type) ? "yes" : "no"}));
    }
  }
}

}  // namespace

int generate_conditions(const Common& common, const ConditionsArguments& arguments) {
  if (common.config.empty() && arguments.out.empty()) fail("give a folder, or --config");
  const std::optional<Config> config = common.config.empty() ? std::nullopt : std::optional{load_config(common)};
  std::vector<std::string> names = arguments.detectors;
  for (std::size_t detector = 0; detector < detectors().size() && arguments.detectors.empty(); ++detector) {
    if (!config || config->has_detector(detector)) names.push_back(detectors()[detector].name);
  }
  if (names.empty()) fail("{}: has no detector, such as [strips]", common.config.string());
  const fs::path folder = arguments.out.empty() && config ? config->conditions_path : arguments.out;
  emulator::generate_conditions(folder, names, arguments.scale, arguments.seed);
  spdlog::info("wrote made-up conditions for {} to {}", joined(names), folder.string());
  return 0;
}

int list_conditions(const Common& common, const ConditionsArguments& arguments) {
  if (common.config.empty() == arguments.files.empty()) fail("give either CondDB files or --config");
  if (common.config.empty()) {
    print("tag,time_type,since,start,class,hash,archive_version,decodable\n");
    for (const fs::path& path : arguments.files) list_database(path);
    return 0;
  }
  const ConditionsSet conditions{load_config(common).conditions};
  print("run,lumi,digest,gap\n");
  for (const auto& [start, interval] : conditions.intervals()) {
    print(csv_line({std::to_string(start.run), std::to_string(start.lumi), interval->digest(), interval->gaps()}));
  }
  return 0;
}

int decode_conditions(const Common& /*common*/, const ConditionsArguments& arguments) {
  const Database database{arguments.files.front()};
  if (std::ranges::count(database.tag_names(), arguments.name) == 0) {
    fail("{}: has no tag {}; the nearest is {}", database.path().string(), quote(arguments.name),
         quote(nearest(arguments.name, database.tag_names())));
  }
  for (const auto& [since, hash] : database.tag(arguments.name).hashes) {
    const Payload payload = database.payload(hash);
    Archive archive{payload.data, Version{.database = &database, .tag = arguments.name}.name()};
    decode_payload(payload.type, archive, [start = since](std::string_view table, const Cells& cells) {
      print(fmt::format("{},{},{}\n", start, table, fmt::join(cells, ",")));
    });
  }
  return 0;
}

int show_conditions(const Common& common, const ConditionsArguments& arguments) {
  std::string wanted = arguments.name;
  if (u32 id = 0; lower_case(wanted).starts_with("0x")) {
    std::from_chars(wanted.data() + 2, wanted.data() + wanted.size(), id, 16);
    wanted = std::to_string(id);
  }
  std::string shown;
  for_each_row(load_config(common), arguments.run, arguments.lumi, [&](const ListedTable& table, const Cells& cells) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (cells[column] != wanted || (table.columns[column] != "det_id" && table.columns[column] != "typecode"))
        continue;
      if (std::exchange(shown, table.name) != table.name) print("# " + table.name + '\n' + csv_line(table.columns));
      print(csv_line(cells));
    }
  });
  if (shown.empty()) fail("no cabled module or crystal is {}", quote(arguments.name));
  return 0;
}

int compare_conditions(const Common& common, const ConditionsArguments& arguments) {
  const auto key_of = [](const ListedTable& table, const Cells& cells) {
    return fmt::format("{},{}", table.name, fmt::join(std::span{cells}.first(table.key_columns), ","));
  };
  std::map<std::string, std::string> first_rows;
  for_each_row(load_config(common), arguments.run, arguments.lumi, [&](const ListedTable& table, const Cells& cells) {
    if (!cells.empty()) first_rows[key_of(table, cells)] = table.name + ',' + csv_line(cells);
  });
  std::size_t differences = 0;
  const Config other =
      arguments.other_config.empty() ? load_config(common) : trigfarm::load_config(arguments.other_config);
  for_each_row(other, arguments.other_run ? arguments.other_run : arguments.run,
               arguments.other_lumi.value_or(arguments.lumi), [&](const ListedTable& table, const Cells& cells) {
                 if (cells.empty()) return;
                 const std::string row = table.name + ',' + csv_line(cells);
                 const auto first = first_rows.extract(key_of(table, cells));
                 if (first && first.mapped() == row) return;
                 ++differences;
                 print((first ? "first," + first.mapped() : "") + "second," + row);
               });
  for (const auto& [key, row] : first_rows) print("first," + row);
  differences += first_rows.size();
  spdlog::info("{} row(s) differ", differences);
  return differences == 0 ? 0 : 1;
}

int export_conditions(const Common& common, const ConditionsArguments& arguments) {
  std::map<fs::path, std::string> files;
  std::string* text = nullptr;
  for_each_row(load_config(common), arguments.run, arguments.lumi, [&](const ListedTable& table, const Cells& cells) {
    if (cells.empty()) text = &files[arguments.out / (table.name + ".csv")];
    *text += csv_line(cells.empty() ? table.columns : cells);
  });
  for (const auto& [path, content] : files) {
    if (fs::exists(path)) fail("{}: exists already", path.string());
  }
  for (const auto& [path, content] : files) write_file(path, bytes_of(content));
  spdlog::info("wrote {} tables to {}", files.size(), arguments.out.string());
  return 0;
}

int find_pedestals(const Common& common, const ConditionsArguments& arguments) {
  Config config = load_config(common);
  config.engine.publication = {};
  const std::size_t detector = config.engine.publication.add("hgcal_digis", true).value_or(0);
  if (!config.has_detector(detector)) fail("{}: pedestals need the table [hgcal]", config.path.string());
  if (fs::exists(arguments.out)) fail("{}: exists already", arguments.out.string());

  const auto conditions = std::make_shared<const ConditionsSet>(config.conditions);
  const Calibration* calibration = nullptr;
  std::optional<hgcal::PedestalFinder> finder;
  process_files(config, conditions, common.backend, arguments.files, true, [&](Result result) {
    const Calibration* own = result.interval->calibration(detector);
    if (own == nullptr) return;
    if (!finder) finder.emplace(*(calibration = own));
    if (own != calibration) fail("the events lie in more than one interval of HGCal's conditions");
    finder->add(BatchReader{std::move(result.batch)});
  });
  const std::size_t measured = finder ? finder->measured_channels() : 0;
  if (!finder || measured == 0)
    fail("no channel has the {} digis that a pedestal needs", hgcal::PedestalFinder::least_digis);
  write_file(arguments.out, bytes_of(finder->to_json()));
  spdlog::info("measured {} channels, and wrote {}", measured, arguments.out.string());
  return 0;
}

}  // namespace trigfarm::cli
