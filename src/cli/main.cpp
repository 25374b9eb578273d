#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/runtime.hpp"

namespace trigfarm::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", TRIGFARM_VERSION);
    app_.require_subcommand(1);
    add_daemon_commands();
    add_emulate();
    add_file_commands();
    add_conditions();
    add_bench();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    return action_();
  }

 private:
  enum class Config : u8 { none, optional, required };

  CLI::App& command(CLI::App& parent, const std::string& name, const std::string& about, Config config,
                    std::function<int()> action) {
    CLI::App& own = *parent.add_subcommand(name, about);
    own.callback([this, action = std::move(action)] { action_ = action; });
    if (config == Config::none) return own;
    own.add_option("-c,--config", common_.config, "The configuration file")->required(config == Config::required);
    own.add_option("--set", common_.overrides, "Overrides a key of the configuration: TABLE.KEY=VALUE")
        ->allow_extra_args(false);
    return own;
  }

  CLI::App& with_backend(CLI::App& own) {
    own.add_option("--backend", common_.backend, "Where the physics runs")
        ->check(CLI::IsMember({"auto", "cpu", "gpu"}))
        ->capture_default_str();
    return own;
  }

  static CLI::Validator at_least(i64 low) { return CLI::Range(low, i64{1} << 62).description(""); }

  static void add_events(CLI::App& own, Events& events) {
    own.add_option("files", events.files, ".raw files; without any, events are synthetic");
    own.add_option("--run", events.run, "The run number (default: the files' own, or 1)");
    own.add_option("--seed", events.seed, "Of synthetic events and injected faults");
    own.add_option("--occupancy", events.occupancy, "Times the usual number of hits")->check(CLI::Range(0.0, 100.0));
    own.add_option("--feds", events.feds, "Only this many FEDs of each detector send")->check(at_least(0));
    own.add_option("--distinct", events.distinct, "How many synthetic events to make and loop")
        ->check(CLI::Range(1, 1'000'000))
        ->capture_default_str();
    own.add_flag("--lite-dtu", events.lite_dtu, "ECAL sends LiTE-DTU words, not packed samples");
    own.add_flag("--pedestals", events.pedestals, "No particles, and every HGCal channel sent");
  }

  void add_daemon_commands() {
    with_backend(command(app_, "serve", "Runs the daemon", Config::required, [this] { return serve(common_); }));
    with_backend(command(app_, "check", "Validates configuration, conditions, GPU and memory; binds nothing",
                         Config::required, [this] { return check(common_); }));
    command(app_, "status", "Shows a node's state on one screen", Config::required, [this] {
      return status(common_, as_json_);
    }).add_flag("--json", as_json_, "As /status gives it");

    CLI::App& tailing = command(app_, "tail", "Watches a node's tap", Config::required,
                                [this] { return tail(common_, tables_.table, count_); });
    tailing.add_option("--table", tables_.table, "Prints this table of the sampled batches, as CSV");
    tailing.add_option("--count", count_, "Ends after this many messages")->check(at_least(1));

    CLI::App& recording = command(app_, "record", "Writes results to disk, each event once", Config::required,
                                  [this] { return record(common_, record_); });
    recording.add_option("--out", record_.out, "The folder")->required();
    recording.add_flag("--raw", record_.raw, "Also writes whole events as FRD files");
    recording.add_option("--group", record_.group, "Of consumers (default: the first of [results] groups)");
    recording.add_option("--events", record_.events, "Ends once the folder holds this many")->check(at_least(1));

    CLI::App& showing =
        with_backend(command(app_, "demo", "Runs emulator, daemon and consumer on generated conditions", Config::none,
                             [this] { return demo(common_, demo_seconds_, demo_scale_); }));
    showing.add_option("--seconds", demo_seconds_, "How long")->check(CLI::Range(0.1, 1e6))->capture_default_str();
    showing.add_option("--scale", demo_scale_, "The share of each detector (default: to suit the machine)")
        ->check(CLI::Range(0.001, 1.0));

    command(app_, "keygen", "Writes a CURVE key pair, NAME.key and NAME.pub", Config::none,
            [this] { return keygen(path_); })
        .add_option("name,--out", path_, "The files' name, without an ending")
        ->required();
  }

  void add_emulate() {
    CLI::App& own = command(app_, "emulate", "Plays the sources of [readout]", Config::required,
                            [this] { return emulate(common_, emulate_); });
    add_events(own, emulate_.events);
    own.add_option("--rate", emulate_.rate_hz, "Events a second (default: as fast as they are taken)")
        ->check(CLI::Range(0.0, 1e9));
    own.add_option("--events", emulate_.count, "How many (default: files once, synthetic ones without end)")
        ->check(at_least(0));
    own.add_flag("--new-run", emulate_.new_run, "Takes the run number from the clock")->excludes("--run");
    own.add_option("--events-per-lumi", emulate_.events_per_lumi, "The length of a lumi section")->check(at_least(1));
    own.add_option("--budget-mib", emulate_.budget_mib,
                   "Unacknowledged data that the sources keep (default: 320 MiB or 96 events, and 0.5 MiB a source)")
        ->check(CLI::Range(1, 1 << 20));
    own.add_option("--inject", emulate_.inject, "KIND=CHANCE,...: corrupt, missing, late, duplicate, burst, silence")
        ->delimiter(',')
        ->allow_extra_args(false);
    own.add_option("--silence-s", emulate_.silence_s, "The length of an injected silence")
        ->check(CLI::Range(0.0, 3600.0))
        ->capture_default_str();
    own.add_option("--follow", emulate_.follow, "Streams a run folder while it grows")
        ->check(CLI::ExistingDirectory)
        ->excludes("files", "--events", "--run", "--new-run");
    own.add_option("--out", emulate_.out, "Writes the events to this .raw file, and sends nothing")
        ->excludes("--follow", "--inject");
  }

  void add_file_commands() {
    CLI::App& processing = with_backend(command(app_, "process", "Reconstructs .raw files", Config::required,
                                                [this] { return process(common_, tables_); }));
    CLI::App& dumping =
        command(app_, "dump", "Prints recorded results as CSV", Config::none, [this] { return dump(tables_); });
    for (CLI::App* own : {&processing, &dumping}) {
      own->add_option("--table", tables_.table, "The table to print as CSV")->required(own == &dumping);
      own->add_flag("--ids", tables_.ids, "Puts run and lumi before each row");
      own->add_option("files", tables_.paths, own == &dumping ? "Result files, or folders of them" : ".raw files")
          ->required();
    }
    processing.add_option("--out", tables_.out, "Writes result files to this folder");

    CLI::App& inspecting = command(app_, "inspect", "Lists a .raw file's events and fragments, or decodes one",
                                   Config::none, [this] { return inspect(path_, count_, fed_); });
    inspecting.add_option("file", path_, "The .raw file")->required();
    inspecting.add_option("--event", count_, "Only this event");
    inspecting.add_option("--fed", fed_, "Decodes this FED's fragment, in the first event that has one");
  }

  void add_conditions() {
    CLI::App& parent = *app_.add_subcommand("conditions", "Makes, lists, shows, compares and exports constants")
                            ->require_subcommand(1);
    ConditionsArguments& arguments = conditions_;
    const auto add = [&](const char* name, const char* about, Config config, auto action) -> CLI::App& {
      return command(parent, name, about, config, [this, action] { return action(common_, conditions_); });
    };
    const auto with_section = [&](CLI::App& own) -> CLI::App& {
      own.add_option("--run", arguments.run, "The run (default: the latest interval)");
      own.add_option("--lumi", arguments.lumi, "The lumi section")->capture_default_str();
      return own;
    };
    CLI::App& generating = add("generate", "Writes made-up conditions", Config::optional, generate_conditions);
    generating.add_option("folder,--out", arguments.out, "Where (default: [conditions] path)");
    generating.add_option("--detectors", arguments.detectors, "Which (default: those configured, or all)")
        ->delimiter(',')
        ->allow_extra_args(false);
    generating.add_option("--scale", arguments.scale, "The share of each detector")->check(CLI::Range(0.0001, 1.0));
    generating.add_option("--seed", arguments.seed, "Of the constants");

    add("list", "Lists the tags of CondDB files, or the intervals of a configuration", Config::optional,
        list_conditions)
        .add_option("files", arguments.files, "CondDB files");
    CLI::App& decoding = add("decode", "Prints every payload of a tag as CSV", Config::none, decode_conditions);
    decoding.add_option("file", arguments.files, "A CondDB file")->required()->expected(1)->allow_extra_args(false);
    decoding.add_option("tag", arguments.name, "The tag")->required();
    with_section(add("show", "Shows the constants of a module or crystal", Config::required, show_conditions))
        .add_option("id", arguments.name, "A det_id, or an HGCal type code")
        ->required();
    CLI::App& comparing = with_section(add("compare", "Prints the rows in which two sets differ; exits with 1 if any",
                                           Config::required, compare_conditions));
    comparing.add_option("--with", arguments.other_config, "The other configuration (default: the same)");
    comparing.add_option("--with-run", arguments.other_run, "The other run (default: the same)");
    comparing.add_option("--with-lumi", arguments.other_lumi, "The other lumi section (default: the same)");
    with_section(*add("export", "Writes the constants in force as CSV tables", Config::required, export_conditions)
                      .alias("import"))
        .add_option("--out", arguments.out, "The folder")
        ->required();
    CLI::App& finding = with_backend(
        add("pedestals", "Turns an HGCal pedestal run into a calibration file", Config::required, find_pedestals));
    finding.add_option("--out", arguments.out, "The JSON file")->required();
    finding.add_option("files", arguments.files, ".raw files")->required();
  }

  void add_bench() {
    CLI::App& parent = *app_.add_subcommand("bench", "Measures speed, beside its limit")->require_subcommand(1);
    const auto add = [&](const char* name, const char* about, auto action) -> CLI::App& {
      CLI::App& own = with_backend(
          command(parent, name, about, Config::optional, [this, action] { return action(common_, bench_); }));
      add_events(own, bench_.events);
      own.add_option("--detectors", bench_.detectors,
                     "Without --config: generates conditions for these (default: strips)")
          ->delimiter(',')
          ->allow_extra_args(false);
      own.add_option("--seconds", bench_.seconds, "How long to measure")
          ->check(CLI::Range(0.05, 86'400.0))
          ->capture_default_str();
      own.add_flag("--json", bench_.as_json, "Prints one JSON object");
      own.add_flag("--no-limit", bench_.skip_limit, "Does not measure the limit");
      return own;
    };
    add("engine", "From a pinned batch to pinned results", bench_engine)
        .add_option("--timeline", bench_.timeline, "Writes each batch's steps to this CSV file");
    CLI::App& daemon = add("daemon", "From emulator to consumer, as processes on loopback TCP", bench_daemon);
    CLI::App& latency = add("latency", "The same at a fixed rate", bench_latency);
    latency.add_option("--rate", bench_.rate_hz, "Events a second")->check(CLI::Range(0.1, 1e9))->capture_default_str();
    for (CLI::App* own : {&daemon, &latency}) {
      own->add_option("--sources", bench_.sources, "How many")->check(CLI::Range(1, 1024))->capture_default_str();
      own->add_option("--consumers", bench_.consumers, "How many")->check(CLI::Range(1, 64))->capture_default_str();
      CLI::Option* etcd = own->add_option("--etcd", bench_.etcd, "The nodes form a farm of their own on this server");
      own->add_option("--nodes", bench_.nodes, "How many")->check(CLI::Range(1, 4))->needs(etcd);
      own->add_option("--budget-mib", bench_.budget_mib, "As for emulate")->check(CLI::Range(1, 1 << 20));
      own->add_flag("--reload", bench_.reload, "Reloads the conditions every second");
      own->add_flag("--scrape", bench_.scrape, "Reads /metrics, and what the status page does, every second");
    }
  }

  CLI::App app_{"A trigger-farm daemon for CMS-style detectors", "trigfarm"};
  std::function<int()> action_;
  Common common_;
  EmulateOptions emulate_;
  TableOptions tables_;
  RecordOptions record_;
  ConditionsArguments conditions_;
  BenchOptions bench_;
  fs::path path_;
  std::optional<u64> count_;
  std::optional<u32> fed_;
  bool as_json_ = false;
  double demo_seconds_ = 10;
  std::optional<double> demo_scale_;
};

}  // namespace
}  // namespace trigfarm::cli

int main(int argc, char** argv) {
  try {
    trigfarm::cli::set_up_process();
    const int status = trigfarm::cli::CommandLine{}.run(argc, argv);
    trigfarm::cli::flush_output();
    return status;
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return 1;
  }
}
