#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/csv_output.hpp"
#include "cli/runtime.hpp"
#include "cli/setup.hpp"
#include "monitoring/http.hpp"
#include "results/message.hpp"

// The commands that watch a running node.
namespace trigfarm::cli {
namespace {

using Json = nlohmann::ordered_json;
using namespace std::chrono_literals;

/// A value for a terminal, which no text from the node can steer.
std::string shown(const Json& value) {
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  std::ranges::transform(text, text.begin(), harmless);
  return text;
}

std::string latency_of(const Json& quantiles) {
  return fmt::format("p50 {:.2f} ms, p99 {:.2f} ms", 1e3 * quantiles.at("p50_s").get<double>(),
                     1e3 * quantiles.at("p99_s").get<double>());
}

std::string rates_of(const Json& status) {
  const Json& rates = status.at("rates");
  return fmt::format("{:.0f} events/s, {:.1f} MB/s in, {:.1f} MB/s out; latency {}; {} in flight",
                     rates.at("built_hz").get<double>(), rates.at("received_bytes_per_s").get<double>() / 1e6,
                     rates.at("published_bytes_per_s").get<double>() / 1e6, latency_of(status.at("latency")),
                     shown(status.at("events").at("in_flight")));
}

std::string screen_of(const Json& status) {
  constexpr std::size_t most_items = 8;
  std::string text;
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<12}{}\n", label, value);
  };
  const auto lines = [&](std::string_view label, const Json& list, auto describe) {
    std::size_t count = 0;
    for (const auto& [key, value] : list.items()) {
      if (count < most_items) line(count == 0 ? label : "", describe(key, value));
      ++count;
    }
    if (count > most_items) line("", fmt::format("and {} more; --json has all", count - most_items));
  };
  const auto plain = [](const std::string&, const Json& value) { return shown(value); };
  const Json& events = status.at("events");
  line("node",
       fmt::format("{}, {} on {}", shown(status.at("node")), shown(status.at("state")), shown(status.at("device"))));
  if (status.at("held_up_by").empty()) line("flow", shown(status.at("summary")));
  lines("held up", status.at("held_up_by"), plain);
  lines("warning", status.at("warnings"), plain);
  line("now", rates_of(status));
  line("events", fmt::format("{} built, {} published, {} acknowledged", shown(events.at("received")),
                             shown(events.at("published")), shown(events.at("acknowledged"))));
  line("slices", fmt::format("{} of {}", status.at("slices").size(), shown(status.at("all_slices"))));
  line("conditions", shown(status.at("conditions").at("digest")));
  lines("sources", status.at("sources"), [](const std::string& key, const Json& source) {
    return fmt::format("{} {} {}", key, shown(source.at("address")), shown(source.at("state")));
  });
  lines("groups", status.at("groups"), [](const std::string&, const Json& group) {
    return fmt::format("{}: {} consumer(s)", shown(group.at("name")), shown(group.at("consumers")));
  });
  lines("faults", status.at("faults"),
        [](const std::string& key, const Json& count) { return fmt::format("{} {}", shown(key), shown(count)); });
  lines("worst FEDs", status.at("worst_feds"), [](const std::string&, const Json& fed) {
    return fmt::format("{}: {} {}", shown(fed.at("fed")), shown(fed.at("fault")), shown(fed.at("count")));
  });
  if (const Json& silent = status.at("silent_feds"); !silent.empty())
    line("silent FEDs", fmt::format("{}: {:.200}", silent.size(), shown(silent)));
  return text;
}

}  // namespace

int status(const Common& common, bool as_json) {
  const Config config = load_config(common);
  if (config.monitoring.listen.empty()) fail("{}: [monitoring] listen is off", config.path.string());
  const HttpReply reply =
      http_request(parse_host_and_port(local_address(config.monitoring.listen)), "/status", "", Seconds{3});
  if (reply.status != 200) fail("{} answered {}", config.monitoring.listen, reply.status);
  print(as_json ? reply.body + '\n' : screen_of(Json::parse(reply.body)));
  return 0;
}

int tail(const Common& common, const std::string& table, std::optional<u64> count) {
  Signals signals;
  const Config config = load_config(common);
  if (config.results.tap.empty()) fail("{}: [results] tap is off", config.path.string());
  std::optional<CsvOutput> csv;
  if (!table.empty()) csv.emplace(find_table(table), true);
  Network network{config.security, 1};
  zmq::socket_t socket = network.make_socket(zmq::socket_type::sub);
  socket.set(zmq::sockopt::rcvhwm, 4);
  socket.set(zmq::sockopt::subscribe, csv ? "results" : "");
  network.connect(socket, local_address(config.results.tap), config.results.node_key);

  for (u64 left = count.value_or(UINT64_MAX); left > 0 && signals.wait(Seconds{0}) == Signal::none;) {
    std::array items{zmq::pollitem_t{socket.handle(), 0, ZMQ_POLLIN, 0}};
    wait_for_input(items, 100ms);
    std::vector<zmq::message_t> frames = receive_frames(socket);
    if (frames.empty()) continue;
    --left;
    if (frames.size() == 2) {
      const Json metrics = Json::parse(frames[1].to_string_view());
      print(fmt::format("metrics: {}\n", rates_of(metrics)));
    } else if (const BatchReader batch = batch_from_frames(std::move(frames)); csv) {
      csv->add(batch.batch());
      csv->flush();
    } else if (batch.events() > 0) {
      print(fmt::format("results: run {} lumi {}, {} event(s) from {}, {} fault(s), {} bytes\n", batch.key(0).run,
                        batch.lumi(0), batch.events(), batch.key(0).event, batch.column<u32>("faults.row").size(),
                        batch.batch().body.size()));
    }
    flush_output();
  }
  return 0;
}

}  // namespace trigfarm::cli
