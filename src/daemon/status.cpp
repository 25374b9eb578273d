#include "daemon/status.hpp"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "monitoring/page.hpp"

namespace trigfarm {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t history_seconds = 300;
constexpr double noticeable_s = 1;

u64 count_of(const Metrics::Counter& counter) { return static_cast<u64>(counter.Value()); }

Json json_of(RecentQuantiles::Values values) { return {{"p50_s", values.p50}, {"p99_s", values.p99}}; }

/// Paths and peers' names need not be UTF-8.
std::string text_from(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

std::string StatusBoard::sample(const NodeState& state) {
  const auto now = Clock::now();
  const double seconds = Seconds{now - std::exchange(sampled_, now)}.count();
  const auto rate = [&](const Metrics::Counter& counter) {
    const double total = counter.Value();
    return (total - std::exchange(counted_[&counter], total)) / seconds;
  };
  Sample sample{rate(metrics_->events_built),   rate(metrics_->events_published), rate(metrics_->events_acknowledged),
                rate(metrics_->received_bytes), rate(metrics_->published_bytes),  latency_.advance(metrics_->latency)};
  for (std::size_t stage = 0; stage < stages_.size(); ++stage)
    sample.stages[stage] = stages_[stage].advance(*metrics_->stages[stage]);
  {
    const std::scoped_lock lock{mutex_};
    history_.push_back(sample);
    if (history_.size() > history_seconds) history_.pop_front();
  }
  silent_feds_.set(books_->take_silent_feds());

  // The texts hold durations, so only the start and the end of a standstill are logged.
  const std::vector<std::string> found = obstacles(state);
  const bool stands_still = !found.empty() && sample.acknowledged_hz == 0 && books_->in_flight() > 0;
  if (std::exchange(stood_still_, stands_still) != stands_still) {
    spdlog::log(stands_still ? spdlog::level::warn : spdlog::level::info, "{}",
                stands_still ? "held up: " + found.front() : "events flow again");
  }
  return status_json(state, true);
}

StatusBoard::Sample StatusBoard::latest() const {
  const std::scoped_lock lock{mutex_};
  return history_.empty() ? Sample{} : history_.back();
}

std::vector<std::string> StatusBoard::obstacles(const NodeState& state) const {
  std::vector<std::string> found;
  if (state.stalled_s() >= hung_after_s)
    found.push_back(fmt::format("the node has made no progress for {:.0f} s", state.stalled_s()));
  for (std::size_t index = 0; index < state.publisher.groups.size(); ++index) {
    const auto& group = state.publisher.groups[index];
    const std::string name = quote(config_->results.groups[index]);
    if (group.consumers == 0) {
      found.push_back(fmt::format("the group {} has no consumer", name));
    } else if (group.oldest_s >= noticeable_s || (state.pool_is_full && group.open_batches > 0)) {
      found.push_back(fmt::format("the consumer of the group {} is slow: a batch has waited {:.1f} s for its ack", name,
                                  group.oldest_s));
    }
  }
  const std::vector<SourceReport> sources = state.sources();
  for (std::size_t source = 0; source < sources.size(); ++source) {
    const std::string name = fmt::format("source {} ({})", source, config_->readout.sources[source]);
    const SourceReport& report = sources[source];
    if (report.state == SourceState::awaited)
      found.push_back(fmt::format("events have waited {:.1f} s for {}", report.awaited_s, name));
    if (report.state == SourceState::refused) found.push_back(fmt::format("{} is refused: {}", name, report.refusal));
  }
  if (std::ranges::any_of(state.lanes,
                          [](const Lane::Report& lane) { return lane.engine_backlog_s >= noticeable_s; })) {
    found.push_back(
        fmt::format("the {} is at its limit: built events queue for it", state.backend == "cpu" ? "CPU" : "GPU"));
  }
  return found;
}

std::vector<std::string> StatusBoard::warnings(const NodeState& state) const {
  std::vector<std::string> found;
  const std::vector<SourceReport> sources = state.sources();
  for (std::size_t source = 0; source < sources.size(); ++source) {
    const SourceState own = sources[source].state;
    if (own != SourceState::absent && own != SourceState::disconnected) continue;
    found.push_back(fmt::format("source {} ({}) is {}", source, config_->readout.sources[source],
                                own == SourceState::absent ? "absent: events are built without it" : "not connected"));
  }
  if (!state.conditions.reload_error.empty())
    found.push_back("the last reload was refused: " + state.conditions.reload_error);
  if (state.conditions.needs_restart) found.emplace_back("the configuration has changes that only a restart applies");
  if (!state.farm.etcd_error.empty()) found.push_back(state.farm.etcd_error + "; the node keeps its slices");
  if (!state.farm.conflict.empty()) found.push_back(state.farm.conflict);
  if (const u64 events = count_of(metrics_->cross_check_differences); events > 0) {
    found.push_back(fmt::format("the GPU and the CPU have disagreed on {} event(s)", events));
  }
  if (count_of(metrics_->device_errors) > 0) found.emplace_back("the GPU has failed");
  return found;
}

std::string StatusBoard::summary(const NodeState& state) const {
  if (const auto found = obstacles(state); !found.empty()) return found.front();
  const double rate = latest().built_hz;
  return rate > 0 ? fmt::format("{:.0f} events/s, and nothing holds them up", rate) : "idle: no events are arriving";
}

std::string StatusBoard::status_json(const NodeState& state, bool brief) const {
  const Sample now = latest();
  Json status{{"node", config_->node},
              {"state", state.draining ? "draining" : "running"},
              {"summary", summary(state)},
              {"events",
               {{"received", count_of(metrics_->events_built)},
                {"published", count_of(metrics_->events_published)},
                {"acknowledged", count_of(metrics_->events_acknowledged)},
                {"in_flight", books_->in_flight()}}},
              {"rates",
               {{"built_hz", now.built_hz},
                {"published_hz", now.published_hz},
                {"acknowledged_hz", now.acknowledged_hz},
                {"received_bytes_per_s", now.received_bytes_per_s},
                {"published_bytes_per_s", now.published_bytes_per_s}}},
              {"latency", json_of(now.latency)}};
  for (std::size_t stage = 0; stage < stage_names.size(); ++stage)
    status["latency"]["stages"][stage_names[stage]] = json_of(now.stages[stage]);
  if (brief) return text_from(status);

  const Json list = Json::array();
  status.update(Json{{"held_up_by", obstacles(state)},
                     {"warnings", warnings(state)},
                     {"backend", state.backend},
                     {"device", state.device},
                     {"uptime_s", seconds_since(started_)},
                     {"slices", state.slices},
                     {"all_slices", config_->readout.slices},
                     {"farm_nodes", state.farm.nodes},
                     {"conditions",
                      {{"digest", state.conditions.digest},
                       {"intervals", state.conditions.intervals},
                       {"reloads", count_of(metrics_->reloads)},
                       {"failed_reloads", count_of(metrics_->failed_reloads)},
                       {"reload_error", state.conditions.reload_error}}},
                     {"sources", list},
                     {"groups", list},
                     {"faults", Json::object()},
                     {"worst_feds", list},
                     {"silent_feds", silent_feds_.get()},
                     {"sections", list}});
  for (const SourceReport& source : state.sources()) {
    Json& sources = status["sources"];
    sources.push_back({{"address", config_->readout.sources[sources.size()]},
                       {"state", source_state_names[static_cast<std::size_t>(source.state)]}});
  }
  for (const auto& group : state.publisher.groups) {
    Json& groups = status["groups"];
    groups.push_back({{"name", config_->results.groups[groups.size()]},
                      {"consumers", group.consumers},
                      {"unacknowledged_batches", group.open_batches}});
  }
  for (std::size_t code = 0; code < fault_names().size(); ++code) {
    if (const u64 count = count_of(*metrics_->faults[code]); count > 0) status["faults"][fault_names()[code]] = count;
  }
  for (const auto& [fed, fault, count] : books_->worst_feds(10))
    status["worst_feds"].push_back({{"fed", fed}, {"fault", fault}, {"count", count}});
  for (const auto& [section, counts] : books_->sections()) {
    status["sections"].push_back({{"run", section.run},
                                  {"lumi", section.lumi},
                                  {"built", counts.built},
                                  {"published", counts.published},
                                  {"acknowledged", counts.acknowledged}});
  }
  return text_from(status);
}

std::string StatusBoard::plots_json(const std::vector<Plot>& plots) const {
  Json json{{"history", Json::array()}, {"plots", Json::array()}};
  for (const Plot& plot : plots)
    json["plots"].push_back({{"title", plot.title}, {"low", plot.low}, {"high", plot.high}, {"counts", plot.counts}});
  const std::scoped_lock lock{mutex_};
  for (const Sample& sample : history_) {
    json["history"].push_back({{"built_hz", sample.built_hz},
                               {"acknowledged_hz", sample.acknowledged_hz},
                               {"received_bytes_per_s", sample.received_bytes_per_s},
                               {"published_bytes_per_s", sample.published_bytes_per_s},
                               {"p50_s", sample.latency.p50},
                               {"p99_s", sample.latency.p99}});
  }
  return text_from(json);
}

void StatusBoard::update_gauges(const NodeState& state) const {
  const auto set = [](Metrics::Gauge& gauge, std::size_t value) { gauge.Set(static_cast<double>(value)); };
  std::size_t buffered = 0;
  for (const Lane::Report& lane : state.lanes) buffered += lane.buffered_bytes;
  set(metrics_->input_buffer_bytes, buffered);
  set(metrics_->input_buffer_limit, config_->readout.buffer_bytes);
  set(metrics_->result_pool_bytes, state.pool_bytes);
  set(metrics_->result_pool_limit, config_->results.pool_bytes);
  set(metrics_->events_in_flight, books_->in_flight());
  set(metrics_->slices_owned, state.slices.size());
  set(metrics_->etcd_down, state.farm.etcd_error.empty() ? 0 : 1);
  set(metrics_->silent_feds, silent_feds_.get().size());
  metrics_->refused_clients.Increment(static_cast<double>(state.refused_clients) - metrics_->refused_clients.Value());
  const std::vector<SourceReport> sources = state.sources();
  for (std::size_t source = 0; source < sources.size(); ++source) {
    for (std::size_t own = 0; own < source_state_names.size(); ++own) {
      set(*metrics_->source_states[source][own], static_cast<SourceState>(own) == sources[source].state ? 1 : 0);
    }
  }
}

HttpReply StatusBoard::answer(std::string_view path, const NodeState& state, const Tap& tap) const {
  const bool hung = state.stalled_s() >= hung_after_s;
  if (path == "/healthz") return hung ? HttpReply{503, "hung\n"} : HttpReply{200, "ok\n"};
  if (path == "/readyz")
    return hung || state.draining ? HttpReply{503, hung ? "hung\n" : "draining\n"} : HttpReply{200, "ready\n"};
  if (path == "/status") return {200, status_json(state, false), "application/json"};
  if (path == "/plots") return {200, plots_json(tap.plots()), "application/json"};
  if (path == "/") return {200, std::string{status_page_html}, "text/html; charset=utf-8"};
  if (path == "/page.js") return {200, std::string{status_page_js}, "text/javascript; charset=utf-8"};
  if (path != "/metrics") return {404, "try /, /status, /metrics, /healthz or /readyz\n"};
  update_gauges(state);
  return {200, metrics_->text(), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace trigfarm
