#include "daemon/intake.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/text.hpp"

namespace trigfarm {
namespace {

using namespace std::chrono_literals;

constexpr int messages_per_turn = 16;
/// A longer gap between two turns means that the node itself was frozen.
constexpr Clock::duration longest_turn = 150ms;
/// A shorter wait is the ordinary skew between sources.
constexpr auto noticeable_wait = 500ms;
/// An ack with no news waits this long for one with news to stand in for it.
constexpr auto ack_patience = 10ms;
/// And this long, if the source has nothing that waits for one.
constexpr auto idle_ack_patience = 400ms;
/// With no records for this long, a lane is idle.
constexpr auto idle_after = 1s;

}  // namespace

Intake::Intake(const Config& config, Network& network, Metrics& metrics, std::size_t lane)
    : readout_{&config.readout},
      metrics_{&metrics},
      half_budget_{config.readout.buffer_bytes / config.resources.lanes / 2},
      watches_(config.readout.sources.size()),
      absent_(watches_.size()) {
  for (std::size_t source = 0; source < watches_.size(); ++source)
    links_.emplace_back(network, config.readout, source, lane);
}

void Intake::set_slices(const std::set<u16>& slices) {
  const auto subscribe = [this](u16 slice, bool wanted) {
    for (SourceLink& link : links_) link.subscribe(slice, wanted);
  };
  for (auto entry = builders_.begin(); entry != builders_.end();) {
    if (!slices.contains(entry->first)) subscribe(entry->first, false);
    entry = slices.contains(entry->first) ? std::next(entry) : builders_.erase(entry);
  }
  for (const u16 slice : slices) {
    const auto [entry, added] = builders_.try_emplace(slice, slice, links_.size());
    if (!added) continue;
    for (std::size_t source = 0; source < links_.size(); ++source)
      entry->second.set_masked(source, watches_[source].masked);
    subscribe(slice, true);
  }
}

void Intake::set_masked(const std::set<std::size_t>& sources) {
  for (std::size_t source = 0; source < links_.size(); ++source) {
    const bool masked = sources.contains(source);
    if (std::exchange(watches_[source].masked, masked) == masked) continue;
    absent_[source] = false;
    for (auto& [slice, builder] : builders_) builder.set_masked(source, masked);
  }
}

bool Intake::is_awaited(std::size_t source) const {
  return std::ranges::any_of(builders_, [&](const auto& entry) { return entry.second.waits_for(source); });
}

bool Intake::is_far_ahead(std::size_t source) const {
  std::size_t waiting = 0;
  for (const auto& [slice, builder] : builders_) waiting += builder.waiting_cost(source);
  return waiting > half_budget_ / links_.size();
}

std::optional<std::size_t> Intake::sentinel() const {
  if (last_read_ - last_record_ < idle_after) return std::nullopt;
  for (std::size_t source = 0; source < links_.size(); ++source) {
    if (links_[source].is_connected() && !watches_[source].masked && !absent_[source]) return source;
  }
  return std::nullopt;
}

void Intake::read(int wakeup, std::chrono::milliseconds timeout, bool reading) {
  std::size_t ready = 0;
  for (const auto& [slice, builder] : builders_) ready += builder.ready_cost();
  const std::optional<std::size_t> only_waker = sentinel();
  std::vector<zmq::pollitem_t> items;
  std::vector<std::pair<std::size_t, bool>> polled;
  for (std::size_t source = 0; source < links_.size() && reading && ready < half_budget_; ++source) {
    const bool awaited = is_awaited(source);
    if (!awaited) watches_[source].awaited = {};
    if (!awaited && is_far_ahead(source)) continue;
    items.push_back(links_[source].poll_item());
    if (only_waker && source != *only_waker && !awaited) items.back().events = 0;
    polled.emplace_back(source, awaited);
    if (links_[source].may_have_input()) timeout = 0ms;
  }
  items.push_back({nullptr, wakeup, ZMQ_POLLIN, 0});
  if (answer_by_)
    timeout = std::clamp(std::chrono::ceil<std::chrono::milliseconds>(*answer_by_ - Clock::now()), 0ms, timeout);
  wait_for_input(items, timeout);

  const auto now = Clock::now();
  const Clock::duration elapsed = std::min(now - std::exchange(last_read_, now), longest_turn);
  for (std::size_t index = 0; index < polled.size(); ++index) {
    const auto [source, awaited] = polled[index];
    Watch& watch = watches_[source];
    watch.unheard = awaited ? watch.unheard + elapsed : Clock::duration{};
    if (awaited) watch.awaited += elapsed;
    const bool has_input = items[index].revents != 0 || items[index].events == 0 || links_[source].may_have_input();
    for (int taken = 0; taken < messages_per_turn && has_input && (taken == 0 || !is_far_ahead(source)); ++taken) {
      auto message = links_[source].receive();
      if (!message) break;
      take(source, std::move(message));
    }
    if (watch.unheard >= readout_->source_timeout && !absent_[source]) {
      absent_[source] = true;
      spdlog::warn("source {} ({}) is absent: events are built without it", source, quote(readout_->sources[source]));
    }
  }
}

void Intake::take(std::size_t source, std::shared_ptr<zmq::message_t> message) {
  const Bytes bytes = bytes_of(*message);
  Watch& watch = watches_[source];
  metrics_->received_bytes.Increment(static_cast<double>(bytes.size()));
  const auto header = wire::parse<wire::DataHeader>(bytes);
  if (!header || header->slices != readout_->slices) {
    metrics_->malformed_messages.Increment();
    if (header && watch.refusal.empty()) {
      watch.refusal = fmt::format("it deals {} slices, but [readout] slices is {}", header->slices, readout_->slices);
      spdlog::error("source {} ({}) is refused: {}", source, quote(readout_->sources[source]), watch.refusal);
    }
    return;
  }
  const bool was_absent = absent_[source];
  if (was_absent) spdlog::info("source {} is present again", source);
  absent_[source] = false;
  watch.unheard = {};
  watch.refusal.clear();
  const auto builder = builders_.find(header->slice);
  if (builder == builders_.end()) return;  // It was on its way when the slice was given up.

  const bool too_large = bytes.size() > readout_->max_message_bytes;
  if (too_large && !std::exchange(watch.warned_of_size, true)) {
    spdlog::error(
        "source {} sent {} bytes, beyond [readout] max_message_mib; such events get the fault event_too_large", source,
        bytes.size());
  }
  const bool is_data = bytes.size() > sizeof *header;
  const bool is_idle = !is_data && header->oldest == header->sequence && builder->second.knows(source);
  answer_by_ = std::min(answer_by_.value_or(Clock::time_point::max()),
                        last_read_ + (is_idle ? idle_ack_patience : ack_patience));
  // A source that is first heard after it was given up may be replaying what the others have long passed.
  if (was_absent && !builder->second.knows(source)) builder->second.forget_horizons();
  const auto outcome = builder->second.receive(
      source, {*header, bytes.subspan(sizeof *header), std::move(message), Clock::now(), too_large});
  using Kind = SliceBuilder::Outcome::Kind;
  if (outcome.records > 0) {
    watch.awaited = {};
    last_record_ = last_read_;
  }
  if (is_data && outcome.kind != Kind::ahead)
    (outcome.kind == Kind::taken ? metrics_->messages : metrics_->repeated_messages).Increment();
  if (outcome.malformed || too_large) metrics_->malformed_messages.Increment();
  if (outcome.skipped > 0) metrics_->skipped_messages.Increment(static_cast<double>(outcome.skipped));
  if (outcome.new_instance) {
    absent_.assign(absent_.size(), false);
    for (Watch& other : watches_) other.unheard = {};
  }
}

void Intake::build() {
  for (auto& [slice, builder] : builders_) builder.build(absent_);
}

void Intake::send_acks() {
  const bool only_news = answer_by_ && Clock::now() < *answer_by_;
  if (!only_news) answer_by_.reset();
  for (auto& [slice, builder] : builders_) {
    for (std::size_t source = 0; source < links_.size(); ++source) {
      const auto ack = builder.take_ack(source, only_news);
      if (!ack) continue;
      if (ack->flags != 0) metrics_->resend_requests.Increment();
      links_[source].send(*ack);
    }
  }
}

std::vector<SourceReport> Intake::keep_house() {
  std::vector<SourceReport> reports;
  for (std::size_t source = 0; source < links_.size(); ++source) {
    links_[source].keep_connected();
    const Watch& watch = watches_[source];
    SourceState state = links_[source].is_connected() ? SourceState::connected : SourceState::disconnected;
    if (watch.awaited >= noticeable_wait) state = SourceState::awaited;
    if (absent_[source]) state = SourceState::absent;
    if (!watch.refusal.empty()) state = SourceState::refused;
    reports.push_back({watch.masked ? SourceState::masked : state, Seconds{watch.awaited}.count(), watch.refusal});
  }
  return reports;
}

std::pair<u16, SliceBuilder*> Intake::oldest_ready() {
  std::pair<u16, SliceBuilder*> oldest{0, nullptr};
  for (auto& [slice, builder] : builders_) {
    const BuiltEvent* next = builder.next_ready();
    if (next != nullptr &&
        (oldest.second == nullptr || next->event.arrived < oldest.second->next_ready()->event.arrived)) {
      oldest = {slice, &builder};
    }
  }
  return oldest;
}

std::size_t Intake::buffered_bytes() const {
  std::size_t total = 0;
  for (const auto& [slice, builder] : builders_) {
    total += builder.ready_cost();
    for (std::size_t source = 0; source < links_.size(); ++source) total += builder.waiting_cost(source);
  }
  return total;
}

}  // namespace trigfarm
