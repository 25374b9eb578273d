#include "readout/slice_builder.hpp"

#include <algorithm>
#include <utility>

namespace trigfarm {
namespace {

/// What the bookkeeping of a record takes, so that empty records too count against a budget.
constexpr std::size_t record_overhead = 256;
constexpr std::size_t most_ending_runs = 1024;

}  // namespace

SliceBuilder::Outcome SliceBuilder::receive(std::size_t source, const Message& message) {
  const wire::DataHeader& header = message.header;
  Stream& stream = streams_[source];
  Outcome outcome;
  if (stream.instance != header.instance) {
    outcome.new_instance = stream.instance.has_value();
    if (outcome.new_instance) forget_horizons();
    stream = {
        .instance = header.instance, .highest_waiting = stream.highest_waiting, .waiting_cost = stream.waiting_cost};
  }
  stream.ack_due = true;
  // A request goes out with the round of the last message read, and one from an earlier round would be an echo.
  if (std::exchange(stream.round, header.round) != header.round) stream.ask_again = false;

  if (header.oldest > stream.next) {
    outcome.skipped = header.oldest - stream.next;
    stream.next = header.oldest;
  }
  if (header.sequence > stream.next) {
    stream.ask_again = true;
    outcome.kind = Outcome::Kind::ahead;
  } else if (header.sequence < stream.next) {
    outcome.kind = Outcome::Kind::repeat;
  } else {
    take_records(source, message, outcome);
  }
  return outcome;
}

void SliceBuilder::take_records(std::size_t source, const Message& message, Outcome& outcome) {
  parsed_.clear();
  for (Bytes rest = message.records; !rest.empty();) {
    const ParsedRecord parsed = parse_record(rest);
    outcome.malformed = parsed.status != ParsedRecord::Status::whole;
    if (outcome.malformed) break;
    parsed_.push_back(parsed.record);
    rest = rest.subspan(parsed.size);
  }
  outcome.records = parsed_.size();

  if (message.header.horizon() != EventKey{}) {
    move_horizon(source, message.header.horizon());
  } else if (!parsed_.empty()) {
    move_horizon(source, parsed_.back().key);
  }
  if (message.records.empty()) return;

  Stream& stream = streams_[source];
  if (masked_[source]) parsed_.clear();
  const auto debt = std::make_shared<MessageDebt>(MessageDebt{stream.next++, parsed_.size()});
  stream.debts.push_back(debt);
  for (Record record : parsed_) {
    if (message.too_large) record.payload = {};
    // Every record keeps the whole message alive, padding and damage included.
    const std::size_t share = message.too_large ? 0 : message.records.size() / parsed_.size();
    add({.source = source,
         .part = {record, message.too_large ? nullptr : message.owner},
         .debt = debt,
         .arrived = message.arrived,
         .source_time_ns = message.header.time_ns,
         .cost = share + record_overhead,
         .too_large = message.too_large});
  }
}

void SliceBuilder::move_horizon(std::size_t source, EventKey horizon) {
  Stream& stream = streams_[source];
  const auto end_run = [this](u32 run) {
    if (ending_runs_.size() < most_ending_runs && last_announced_ != run) ending_runs_.insert(run);
  };
  if (stream.horizon && stream.horizon->run < horizon.run) end_run(stream.horizon->run);
  if (horizon.event == wire::end_of_run) end_run(horizon.run);
  stream.horizon = horizon;

  if (stream.highest_waiting <= horizon) return;
  stream.highest_waiting = horizon;
  for (auto entry = waiting_.upper_bound(horizon); entry != waiting_.end();) {
    Records& records = entry->second;
    if (const auto own = std::ranges::find(records, source, &WaitingRecord::source); own != records.end()) {
      stream.waiting_cost -= own->cost;
      emit({own, 1});
      records.erase(own);
    }
    entry = records.empty() ? waiting_.erase(entry) : std::next(entry);
  }
}

void SliceBuilder::add(WaitingRecord record) {
  Stream& stream = streams_[record.source];
  const EventKey key = record.part.record.key;
  if (stream.horizon >= key) {
    Records& records = waiting_[key];
    if (!has_sent(record.source, key, records)) {
      stream.waiting_cost += record.cost;
      stream.highest_waiting = std::max(stream.highest_waiting, key);
      records.push_back(std::move(record));
      return;
    }
  }
  emit({&record, 1});  // Its key may be damaged, so nothing waits for it or behind it.
}

void SliceBuilder::emit(std::span<WaitingRecord> records) {
  BuiltEvent& built = ready_.emplace_back();
  Event& event = built.event;
  const Record& first = std::ranges::min_element(records, {}, &WaitingRecord::source)->part.record;
  event.key = first.key;
  event.lumi = first.lumi;
  event.parts.reserve(records.size());
  built.debts.reserve(records.size());
  const bool too_large = std::ranges::any_of(records, &WaitingRecord::too_large);
  if (too_large) event.faults.push_back({no_fed, DaqFault::event_too_large});

  for (WaitingRecord& record : records) by_source_[record.source] = &record;
  for (std::size_t source = 0; source < streams_.size(); ++source) {
    WaitingRecord* const record = std::exchange(by_source_[source], nullptr);
    if (record == nullptr) {
      if (!masked_[source]) event.faults.push_back({static_cast<i64>(source), DaqFault::missing_source});
      continue;
    }
    if (!record->too_large) event.parts.push_back(std::move(record->part));
    event.arrived = std::max(event.arrived, record->arrived);
    event.source_time_ns = std::max(event.source_time_ns, record->source_time_ns);
    built.debts.push_back(std::move(record->debt));
    built.cost += record->cost;
  }
  event.build_time = event.arrived - std::ranges::min_element(records, {}, &WaitingRecord::arrived)->arrived;
  ready_cost_ += built.cost;
}

bool SliceBuilder::has_sent(std::size_t source, EventKey key, const Records& records) const {
  return streams_[source].highest_waiting >= key &&
         std::ranges::find(records, source, &WaitingRecord::source) != records.end();
}

bool SliceBuilder::has_passed(std::size_t source, EventKey key, const Records& records) const {
  return masked_[source] || streams_[source].horizon >= key || has_sent(source, key, records);
}

bool SliceBuilder::waits_for(std::size_t source) const {
  return !waiting_.empty() && !has_passed(source, waiting_.begin()->first, waiting_.begin()->second);
}

void SliceBuilder::build(const std::vector<bool>& absent) {
  const auto lowest_is_complete = [&] {
    for (std::size_t source = 0; source < streams_.size(); ++source) {
      if (!absent[source] && waits_for(source)) return false;
    }
    return true;
  };
  while (!waiting_.empty() && lowest_is_complete()) {
    Records& records = waiting_.begin()->second;
    for (const WaitingRecord& record : records) streams_[record.source].waiting_cost -= record.cost;
    emit(records);
    waiting_.erase(waiting_.begin());
  }
  announce_ended_runs();
}

void SliceBuilder::announce_ended_runs() {
  while (!ending_runs_.empty()) {
    const EventKey end{*ending_runs_.begin(), wire::end_of_run};
    for (std::size_t source = 0; source < streams_.size(); ++source) {
      if (!has_passed(source, end, {})) return;
    }
    ready_.push_back({.cost = record_overhead, .run_ended = end.run});
    ready_cost_ += record_overhead;
    last_announced_ = end.run;
    ending_runs_.erase(ending_runs_.begin());
  }
}

void SliceBuilder::forget_horizons() {
  for (Stream& stream : streams_) stream.horizon.reset();
  ending_runs_.clear();
  last_announced_.reset();
}

BuiltEvent SliceBuilder::take_ready() {
  BuiltEvent built = std::move(ready_.front());
  ready_.pop_front();
  ready_cost_ -= built.cost;
  return built;
}

std::optional<wire::Ack> SliceBuilder::take_ack(std::size_t source, bool only_news) {
  Stream& stream = streams_[source];
  if (!stream.instance) return std::nullopt;
  while (!stream.debts.empty() && stream.debts.front()->records == 0) stream.debts.pop_front();
  const u64 done = stream.debts.empty() ? stream.next : stream.debts.front()->sequence;
  const bool has_news = done != stream.done_sent || stream.ask_again;
  if (!has_news && (only_news || !stream.ack_due)) return std::nullopt;
  stream.ack_due = false;
  stream.done_sent = done;
  return wire::Ack{.slice = slice_,
                   .flags = std::exchange(stream.ask_again, false) ? wire::Ack::send_again : u16{0},
                   .instance = *stream.instance,
                   .done = done,
                   .next = stream.next,
                   .round = stream.round};
}

}  // namespace trigfarm
