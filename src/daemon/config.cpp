#include "daemon/config.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/thread_pool.hpp"
#include "daemon/toml_file.hpp"
#include "net/address.hpp"

namespace trigfarm {
namespace {

constexpr i64 highest_u32 = 0xFFFF'FFFF;
constexpr std::size_t most_sources = 1024;

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::size_t mebibytes(Settings& settings, std::string_view key, i64 fallback, i64 low, i64 high) {
  return settings.integer(key, fallback, low, high) * mebibyte;
}

/// Runs `check`, and blames the key for the Error that it throws.
void blame(const Settings& settings, std::string_view key, const std::function<void()>& check) {
  try {
    check();
  } catch (const std::runtime_error& error) {
    settings.refuse(key, error.what());
  }
}

class ConfigReader {
 public:
  ConfigReader(const fs::path& path, const std::vector<std::string>& overrides)
      : file_{path, overrides}, folder_{fs::absolute(path).parent_path()} {
    config_.path = path;
    config_.overrides = overrides;
  }

  Config read() {
    read_readout();
    read_conditions();
    read_engine();
    read_results();
    read_farm();
    read_security();
    Settings& monitoring = file_.table("monitoring");
    config_.monitoring = {monitoring.text("listen", "127.0.0.1:5780"), monitoring.flag("allow_remote", false)};
    if (!config_.monitoring.listen.empty())
      blame(monitoring, "listen", [&] { parse_host_and_port(config_.monitoring.listen); });
    file_.refuse_unknown();

    std::vector<std::string> reloadable{"conditions", "readout.masked_feds", "readout.masked_sources"};
    for (const DetectorInfo& info : detectors()) reloadable.push_back(info.name);
    config_.fixed_settings = file_.text_without(reloadable);
    return std::move(config_);
  }

 private:
  /// Checks an address's form, and makes the path of an ipc:// one relative to the file.
  [[nodiscard]] std::string address(const Settings& settings, std::string_view key, const std::string& text) const {
    blame(settings, key, [&] { require_protected(text, {.trusted_network = true}); });
    return text.starts_with("ipc://") && !text.starts_with("ipc://@") ? "ipc://" + (folder_ / text.substr(6)).string()
                                                                      : text;
  }

  void read_readout() {
    Settings& settings = file_.table("readout");
    Config::Readout& readout = config_.readout;
    for (const std::string& source : settings.texts("sources", {}))
      readout.sources.push_back(address(settings, "sources", source));
    if (readout.sources.size() > most_sources)
      settings.refuse("sources", fmt::format("at most {} are allowed", most_sources));
    readout.slices = static_cast<u16>(settings.integer("slices", 1, 1, 4096));
    readout.source_timeout = Seconds{settings.number("source_timeout_s", 5, 0.05, 86'400)};
    readout.max_message_bytes = mebibytes(settings, "max_message_mib", 64, 1, 1024);
    readout.buffer_bytes = mebibytes(settings, "buffer_mib", 128, 1, 1 << 20);
    for (const i64 source : settings.integers("masked_sources", {}, 0, std::ssize(readout.sources) - 1))
      readout.masked_sources.insert(source);
    for (const i64 fed : settings.integers("masked_feds", {}, 0, highest_u32))
      config_.conditions.masked_feds.insert(static_cast<u32>(fed));
  }

  void read_conditions() {
    Settings& settings = file_.table("conditions");
    ConditionsOptions& options = config_.conditions;
    config_.conditions_path = folder_ / settings.text("path", "conditions");
    std::vector<fs::path> databases;
    for (const std::string& name : settings.texts("databases", {})) databases.push_back(folder_ / name);
    options.first_run = static_cast<u32>(settings.integer("first_run", 0, 0, highest_u32));
    options.last_run = static_cast<u32>(settings.integer("last_run", highest_u32, options.first_run, highest_u32));
    options.budget_bytes = mebibytes(settings, "max_mib", 2048, 1, 1 << 20);

    for (std::size_t detector = 0; detector < detectors().size(); ++detector) {
      const DetectorInfo& info = detectors()[detector];
      Settings& own = file_.table(info.name);
      DetectorSetup setup{
          detector, info.configure(own), {config_.conditions_path, info.name, databases}, own.fingerprint()};
      read_roles(file_.table("conditions." + info.name), setup);
      if (file_.has(info.name)) options.detectors.push_back(std::move(setup));
    }
  }

  void read_roles(Settings& settings, DetectorSetup& setup) const {
    for (const Input& input : setup.loader.inputs) {
      for (const std::string& role : {input.role, input.file_role}) {
        if (input.columns.empty() || role.empty()) continue;
        std::vector<std::string> names = settings.texts(role, {});
        if (names.size() > 1 && !input.combines) settings.refuse(role, "takes one tag or file");
        for (std::string& name : names) {
          if (names_a_table_file(name)) name = folder_ / name;
        }
        if (settings.has(role)) setup.location.roles[role] = names;
      }
    }
  }

  void read_engine() {
    Settings& daq = file_.table("daq");
    EngineOptions& engine = config_.engine;
    engine.crc_policy = static_cast<CrcPolicy>(daq.choice("fed_crc", {"report", "drop", "off"}));
    engine.verify_checksum = daq.flag("verify_checksum", true);

    Settings& settings = file_.table("engine");
    engine.event_bytes = mebibytes(settings, "max_event_mib", 32, 1, 1024);
    engine.batch_bytes = mebibytes(settings, "batch_mib", 16, 1, 1024);
    engine.batch_events = settings.integer("batch_events", EngineOptions::most_events, 1, EngineOptions::most_events);
    engine.poison_buffers = settings.flag("poison_buffers", false);

    Config::Resources& resources = config_.resources;
    const i64 cores = available_cores();
    for (const i64 device : settings.integers("devices", {}, 0, 63))
      resources.devices.push_back(static_cast<int>(device));
    const i64 lanes = std::max(std::clamp<i64>(cores / 4, 1, 4), std::ssize(resources.devices));
    resources.lanes = std::min<i64>(settings.integer("lanes", lanes, 1, 64), config_.readout.slices);
    resources.streams = settings.integer(
        "streams", std::clamp<i64>(std::min<i64>(cores, 8) / static_cast<i64>(resources.lanes), 2, 8), 1, 32);
    resources.threads = static_cast<unsigned>(settings.integer("threads", cores, 1, 4096));
    resources.io_threads = static_cast<int>(settings.integer("io_threads", std::min<i64>(cores, 16), 1, 64));
    resources.cross_check_period = Seconds{settings.number("cross_check_s", 1, 0, 86'400)};
    resources.save_path = folder_ / settings.text("save_path", "saved");
  }

  void read_results() {
    Settings& settings = file_.table("results");
    Config::Results& results = config_.results;
    results.bind = address(settings, "bind", settings.text("bind", "tcp://127.0.0.1:5700"));
    results.tap = settings.text("tap", "tcp://127.0.0.1:5701");
    if (!results.tap.empty()) results.tap = address(settings, "tap", results.tap);
    results.groups = settings.texts("groups", {"default"});
    if (results.groups.empty()) settings.refuse("groups", "with no group, nobody would get the results");
    results.redeliver_after = Seconds{settings.number("redeliver_s", 10, 0.05, 86'400)};
    results.drain_time = Seconds{settings.number("drain_s", 10, 0, 3600)};
    results.pool_bytes = mebibytes(settings, "pool_mib", 512, 1, 1 << 20);

    const bool all_columns = settings.flag("all_columns", false);
    Publication& publication = config_.engine.publication;
    for (const std::string& name : settings.texts("tables", {})) {
      std::optional<std::size_t> detector;
      blame(settings, "tables", [&] { detector = publication.add(name, all_columns); });
      if (detector && !config_.has_detector(*detector)) {
        settings.refuse("tables", fmt::format("{} needs the table [{}]", name, detectors()[*detector].name));
      }
    }
    if (settings.has("tables")) return;
    for (const DetectorSetup& setup : config_.conditions.detectors)
      publication.add_defaults(setup.detector, all_columns);
  }

  void read_farm() {
    Settings& settings = file_.table("farm");
    Config::Farm& farm = config_.farm;
    farm.etcd = settings.texts("etcd", {});
    if (farm.etcd.empty() && file_.has("farm")) settings.refuse("etcd", "a farm needs at least one address");
    for (const std::string& server : farm.etcd) {
      if (!server.starts_with("http://"))
        settings.refuse("etcd", fmt::format("{} must start with http://", quote(server)));
      blame(settings, "etcd", [&] { parse_host_and_port(server); });
    }
    config_.node = settings.text("node", host_name());
    farm.name = settings.text("name", "default");
    if (config_.node.empty()) settings.refuse("node", "is empty");
    if (farm.name.find('/') != std::string::npos) settings.refuse("name", "may not hold a slash");
    farm.weight = settings.number("weight", 1, 0, 1000);
    farm.lease_seconds = settings.integer("lease_s", 3, 2, 3600);
    const std::string& bind = config_.results.bind;
    const std::string reachable =
        local_address(bind) == bind ? bind : fmt::format("tcp://{}:{}", host_name(), parse_host_and_port(bind).port);
    farm.advertise = address(settings, "advertise", settings.text("advertise", reachable));
  }

  void read_security() {
    Settings& settings = file_.table("security");
    const auto key_from = [&](std::string_view key, const std::string& file, bool is_secret) {
      std::string text;
      if (!file.empty()) blame(settings, key, [&] { text = read_key_file(folder_ / file, is_secret); });
      if (!is_secret && !file.empty() && config_.security.secret_key.empty())
        settings.refuse(key, "has no effect without secret_key");
      return text;
    };
    Security& security = config_.security;
    security.trusted_network = settings.flag("trusted_network", false);
    security.secret_key = key_from("secret_key", settings.text("secret_key", ""), true);
    for (const std::string& file : settings.texts("allow", {}))
      security.allowed_keys.insert(key_from("allow", file, false));
    config_.results.node_key = key_from("node_key", settings.text("node_key", ""), false);

    std::vector<std::string>& keys = config_.readout.source_keys;
    for (const std::string& file : settings.texts("source_keys", {}, true))
      keys.push_back(key_from("source_keys", file, false));
    if (keys.size() > 1 && keys.size() != config_.readout.sources.size())
      settings.refuse("source_keys", "needs one key, or one for each source");
    keys.resize(config_.readout.sources.size(), keys.empty() ? "" : std::string{keys.front()});
  }

  TomlFile file_;
  fs::path folder_;
  Config config_;
};

}  // namespace

bool Config::has_detector(std::size_t detector) const {
  return std::ranges::count(conditions.detectors, detector, &DetectorSetup::detector) > 0;
}

void Config::require_servable() const {
  if (readout.sources.empty()) fail("{}: [readout] sources is missing or empty", path.string());
  for (const std::string& source : readout.sources) require_protected(source, security);
  require_protected(results.bind, security);
  if (!results.tap.empty()) require_protected(results.tap, security);
  if (!monitoring.listen.empty() && !monitoring.allow_remote &&
      !is_loopback_host(parse_host_and_port(monitoring.listen).host)) {
    fail(
        "{}: [monitoring] listen = {} is beyond loopback, and HTTP has no keys. Set [monitoring] allow_remote = true "
        "if everyone who can reach it may see the status",
        path.string(), quote(monitoring.listen));
  }
}

Config load_config(const fs::path& path, const std::vector<std::string>& overrides) {
  return ConfigReader{path, overrides}.read();
}

}  // namespace trigfarm
