#include "monitoring/books.hpp"

#include <algorithm>
#include <utility>

namespace trigfarm {
namespace {

constexpr std::size_t remembered_sections = 32;
/// Damaged headers can name any FED.
constexpr std::size_t most_fed_faults = 16'384;

}  // namespace

void Books::built(Section section, std::size_t events) {
  if (events == 0) return;
  metrics_->events_built.Increment(static_cast<double>(events));
  const std::scoped_lock lock{mutex_};
  sections_[section].built += events;
  in_flight_ += events;
}

void Books::processed(const Result& result) {
  if (result.events == 0) return;
  metrics_->batch_events.Observe(static_cast<double>(result.events));
  for (const u64 nanoseconds : result.latencies_ns) metrics_->latency.Observe(static_cast<double>(nanoseconds) / 1e9);

  const std::scoped_lock lock{mutex_};
  for (const BatchFault& fault : result.faults) {
    metrics_->faults[fault.code]->Increment();
    const std::pair key{fault.fed, fault.code};
    const bool names_a_fed = fault.fed != no_fed && fault.code != static_cast<u16>(DaqFault::missing_source);
    if (names_a_fed && (fed_faults_.size() < most_fed_faults || fed_faults_.contains(key))) ++fed_faults_[key];
  }
  if (watched_.lock() != result.interval) {
    watched_ = result.interval;
    watched_feds_.clear();
    for (const Route& route : result.interval->routes()) {
      watched_feds_.push_back(route.fed);
    }
    feds_seen_.assign(watched_feds_.size(), 0);
  }
  std::ranges::transform(feds_seen_, result.routes_seen, feds_seen_.begin(), std::bit_or{});
  saw_events_ = true;
}

void Books::published(Section section, std::size_t events) {
  if (events == 0) return;
  metrics_->events_published.Increment(static_cast<double>(events));
  const std::scoped_lock lock{mutex_};
  sections_[section].published += events;
}

void Books::acknowledged(Section section, std::size_t events) {
  if (events == 0) return;
  metrics_->events_acknowledged.Increment(static_cast<double>(events));
  const std::scoped_lock lock{mutex_};
  sections_[section].acknowledged += events;
  in_flight_ -= events;
  if (sections_.size() <= remembered_sections) return;
  const auto closed = std::ranges::find_if(sections_, [&](const auto& entry) {
    return entry.first != section && entry.second.built == entry.second.acknowledged;
  });
  if (closed != sections_.end()) sections_.erase(closed);
}

std::map<Section, Books::Counts> Books::sections() const {
  const std::scoped_lock lock{mutex_};
  return sections_;
}

u64 Books::in_flight() const {
  const std::scoped_lock lock{mutex_};
  return in_flight_;
}

std::vector<Books::FedFaults> Books::worst_feds(std::size_t most) const {
  std::vector<std::pair<std::pair<i64, u16>, u64>> top(most);
  {
    const std::scoped_lock lock{mutex_};
    const auto more = [](const auto& one, const auto& other) { return one.second > other.second; };
    top.erase(std::partial_sort_copy(fed_faults_.begin(), fed_faults_.end(), top.begin(), top.end(), more), top.end());
  }
  std::vector<FedFaults> worst;
  worst.reserve(top.size());
  for (const auto& [key, count] : top) worst.push_back({key.first, fault_names()[key.second], count});
  return worst;
}

std::vector<u32> Books::take_silent_feds() {
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(saw_events_, false)) return silent_feds_;
  const auto interval = watched_.lock();
  silent_feds_.clear();
  for (std::size_t index = 0; index < feds_seen_.size(); ++index) {
    const bool masked = interval && interval->masked_feds().contains(watched_feds_[index]);
    if (std::exchange(feds_seen_[index], 0) == 0 && !masked) silent_feds_.push_back(watched_feds_[index]);
  }
  return silent_feds_;
}

}  // namespace trigfarm
