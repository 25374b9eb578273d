#include "engine/input_batch.hpp"

#ifdef __AVX__
#include <immintrin.h>
#endif

#include <algorithm>

namespace trigfarm {
namespace {

/// Each record's end is aligned to this. Fragments are walked from the end, so all of them are aligned too.
constexpr std::size_t record_alignment = 16;
/// Room for the alignment of an event's records.
constexpr std::size_t slack_bytes = mebibyte;
/// A record is summed piece by piece, while the copy has left the piece in cache.
constexpr std::size_t cache_piece = std::size_t{16} * 1024;
/// Copying less takes no longer than waking a helper.
constexpr std::size_t least_share_bytes = std::size_t{256} * 1024;

/// Only a GPU will read pinned memory, so there the stores go past the caches.
void copy_bytes(Bytes from, u8* to, [[maybe_unused]] bool is_pinned) {
  std::size_t done = 0;
#ifdef __AVX__
  constexpr std::size_t page = 4096;
  if (is_pinned && from.size() >= 16 * cache_line) {
    done = -reinterpret_cast<std::uintptr_t>(to) % cache_line;
    std::memcpy(to, from.data(), done);
    for (; done + cache_line <= from.size(); done += cache_line) {
      prefetch(&from[done], page);  // The hardware's own prefetcher stops at the end of each page.
      for (const std::size_t half : {done, done + sizeof(__m256i)}) {
        _mm256_stream_si256(reinterpret_cast<__m256i*>(to + half),
                            _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&from[half])));
      }
    }
  }
#endif
  std::memcpy(to + done, from.data() + done, from.size() - done);
}

/// Makes this thread's copies visible to the others, and to a GPU.
void finish_copies() {
#ifdef __AVX__
  _mm_sfence();
#endif
}

}  // namespace

std::size_t InputBatch::capacity(const EngineOptions& options) {
  const std::size_t index =
      (EngineOptions::most_fragments * sizeof(FragmentEntry)) +
      ((detectors().size() + 1) * ((EngineOptions::most_events * sizeof(u32)) + record_alignment));
  return options.event_bytes + slack_bytes + index;
}

InputBatch::InputBatch(HostMemory memory, const EngineOptions& options)
    : memory_{std::move(memory)}, options_{&options}, lists_(detectors().size() + 1) {
  for (std::size_t index = 0; index < lists_.size(); ++index) {
    const bool is_legacy = index == detectors().size() || detectors()[index].kind == FragmentKind::legacy;
    lists_[index].needs_crc = is_legacy && options.crc_policy != CrcPolicy::off;
  }
}

void InputBatch::reset(std::shared_ptr<const Interval> interval, Section section) {
  if (options_->poison_buffers) std::ranges::fill(memory_.bytes().first(size_), poison_byte);
  interval_ = std::move(interval);
  section_ = section;
  section_constants_ = interval_ ? interval_->section_constants(section) : std::vector<SectionConstants>{};
  routes_seen_.assign(interval_ ? interval_->routes().size() : 0, 0);
  size_ = 0;
  fragments_ = 0;
  rows_.clear();
  parts_.clear();
  faults_.clear();
  for (List& list : lists_) {
    list.entries.clear();
    list.feds.clear();
    list.first_items.resize(1);
    list.items = 0;
  }
}

bool InputBatch::add(const Event& event) {
  const std::size_t size_before = size_;
  const std::size_t limit = std::min(options_->batch_bytes, options_->event_bytes);
  if (!rows_.empty() && (rows_.size() >= options_->batch_events || size_ + event.payload_bytes() > limit)) return false;

  Row row{.event = event.key.event,
          .arrived = event.arrived,
          .source_time_ns = event.source_time_ns,
          .first_part = parts_.size()};
  found_faults_ = event.faults;
  if (!copy_and_walk(event, row) || !index_fragments()) {
    drop_from(row, size_before);
    if (!rows_.empty()) return false;
    row.payload_bytes = 0;
    found_faults_ = event.faults;
    found_faults_.push_back({no_fed, DaqFault::event_too_large});
  }
  if (!interval_->gaps().empty() && !event.parts.empty()) found_faults_.push_back({no_fed, DaqFault::no_conditions});

  for (const auto [fed, fault] : found_faults_)
    faults_.push_back({static_cast<u32>(rows_.size()), fed, static_cast<u16>(fault)});
  row.end_part = parts_.size();
  rows_.push_back(row);
  fragments_ = 0;
  for (List& list : lists_) {
    list.first_items.push_back(list.items);
    fragments_ += list.entries.size();
  }
  return true;
}

void InputBatch::copy_record(Copy& copy) const {
  const Record& record = *copy.record;
  u32 sum = record.empty_checksum();
  for (std::size_t done = 0; done < record.payload.size(); done += cache_piece) {
    const Bytes piece = record.payload.subspan(done, std::min(cache_piece, record.payload.size() - done));
    copy_bytes(piece, memory_.start.get() + copy.offset + done, memory_.is_pinned);
    if (options_->verify_checksum) sum = record.continue_checksum(piece, sum);
  }
  copy.is_sound = !options_->verify_checksum || sum == record.checksum;
}

bool InputBatch::copy_records(const Event& event) {
  const std::size_t bytes = event.payload_bytes();
  if (bytes > options_->event_bytes) return false;
  copies_.clear();
  for (const Event::Part& part : event.parts) {
    size_ = round_up(size_ + part.record.payload.size(), record_alignment);
    copies_.push_back({&part.record, size_ - part.record.payload.size()});
  }
  if (size_ > options_->event_bytes + slack_bytes) return false;

  const std::size_t shares =
      helpers_ == nullptr ? 1 : std::min({std::size_t{helpers_->threads()}, copies_.size(), bytes / least_share_bytes});
  if (shares <= 1) {
    for (Copy& copy : copies_) copy_record(copy);
    return true;
  }
  helpers_->for_each(shares, [&](std::size_t share) {
    for (std::size_t index = share * copies_.size() / shares; index < (share + 1) * copies_.size() / shares; ++index)
      copy_record(copies_[index]);
    finish_copies();
  });
  return true;
}

bool InputBatch::copy_and_walk(const Event& event, Row& row) {
  found_.clear();
  if (!copy_records(event)) return false;
  for (const auto& [record, offset, is_sound] : copies_) {
    if (!is_sound) {
      found_faults_.push_back({no_fed, DaqFault::bad_event_checksum});
      continue;
    }
    const Bytes payload = record->payload;
    parts_.emplace_back(memory_.start.get() + offset, payload.size());
    row.payload_bytes += payload.size();
    const std::size_t first = found_.size();
    const auto fault = walk_payload(payload, found_, EngineOptions::most_fragments - fragments_).fault;
    for (Fragment& fragment : std::span{found_}.subspan(first)) fragment.position += offset;
    if (fault == DaqFault::event_too_large) return false;
    if (fault) found_faults_.push_back({no_fed, *fault});
  }
  if (const std::set<u32>& masked = interval_->masked_feds(); !masked.empty()) {
    std::erase_if(found_, [&](const Fragment& fragment) { return masked.contains(fragment.fed); });
  }
  row.trigger = trigger_info(found_);
  check_fragments(found_, found_faults_);
  return true;
}

bool InputBatch::index_fragments() {
  const std::vector<DetectorInfo>& infos = detectors();
  const std::span<const Route> routes = interval_->routes();
  auto route = routes.begin();
  for (const Fragment& fragment : found_) {
    const auto is_behind = [&] { return route != routes.end() && route->fed < fragment.fed; };
    if (is_behind()) ++route;  // In a full event, the next route is the one.
    if (is_behind()) route = std::ranges::lower_bound(route, routes.end(), fragment.fed, {}, &Route::fed);
    const bool routed =
        route != routes.end() && route->fed == fragment.fed && infos[route->detector].kind == fragment.kind;
    if (routed) routes_seen_[route - routes.begin()] = 1;
    std::optional<std::size_t> detector = routed ? route->detector : interval_->other_feds_taker();
    if (detector && infos[*detector].kind != fragment.kind) detector.reset();
    if (!detector && fragment.kind != FragmentKind::legacy) continue;

    List& list = lists_[detector.value_or(infos.size())];
    const u16 unit = routed ? route->unit : 0;
    list.entries.push_back({.offset = static_cast<u32>(fragment.position),
                            .size = static_cast<u32>(fragment.bytes.size()),
                            .first_item = list.items,
                            .event = static_cast<u16>(rows_.size()),
                            .unit = unit});
    list.feds.push_back(fragment.fed);
    if (detector)
      list.items += infos[*detector].count_items(interval_->calibration(*detector)->constants, unit, fragment.bytes);
  }

  std::size_t items = 0;
  std::size_t scratch = 0;
  for (std::size_t detector = 0; detector < infos.size(); ++detector) {
    const List& list = lists_[detector];
    items += list.items;
    scratch += (list.entries.size() * infos[detector].located_bytes) +
               (list.items * infos[detector].groups.size() * sizeof(u32));
  }
  return items <= EngineOptions::most_items && scratch <= options_->scratch_bytes();
}

void InputBatch::drop_from(const Row& row, std::size_t size) {
  size_ = size;
  parts_.resize(row.first_part);
  for (List& list : lists_) {
    while (!list.entries.empty() && list.entries.back().event == rows_.size()) list.entries.pop_back();
    list.feds.resize(list.entries.size());
    list.items = list.first_items.back();
  }
}

void InputBatch::seal() {
  finish_copies();
  const auto append_array = [this](Bytes array) {
    const std::size_t offset = size_;
    std::ranges::copy(array, memory_.start.get() + offset);
    size_ = round_up(offset + array.size(), record_alignment);
    return offset;
  };
  std::size_t first_fragment = 0;
  for (List& list : lists_) {
    list.first_fragment = first_fragment;
    first_fragment += list.entries.size();
    if (list.entries.empty()) continue;
    list.entries_offset = append_array(bytes_of(std::span{list.entries}));
    list.first_items_offset = append_array(bytes_of(std::span{list.first_items}));
  }
}

}  // namespace trigfarm
