#include "readout/test_stand_files.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "common/checksum.hpp"
#include "common/error.hpp"
#include "common/text.hpp"
#include "readout/fragments.hpp"

namespace trigfarm {
namespace {

u32 lumi_of_orbit(u64 orbit) { return static_cast<u32>(orbit >> 18) + 1; }

Event truncated_event(u32 run) {
  return {.key = {run, 0}, .faults = {{no_fed, DaqFault::truncated_event}}, .arrived = Clock::now()};
}

struct DthHeader {
  static constexpr u16 right_marker = 0x4F48;
  u16 marker;
  u16 version;
  u32 source;
  u32 run;
  u32 orbit;
  u32 events;
  u32 length;  ///< In 128-bit words.
  u32 flags;
  u32 crc;
};

struct DthTrailer {
  static constexpr u16 right_marker = 0x4654;
  u16 marker;
  u16 flags;
  u32 length;  ///< Of the fragment, in 128-bit words.
  u64 word;
  [[nodiscard]] u64 event_id() const { return word & ((u64{1} << 44) - 1); }
};

class DthFile : public RawFile {
 public:
  explicit DthFile(MappedFile file) : file_{std::move(file)} {}

  std::optional<Event> next() override {
    while (events_.empty() && !ends_inside_block_ && offset_ < file_.bytes().size()) read_orbit();
    if (!events_.empty()) return std::move(events_.extract(events_.begin()).mapped());
    return std::exchange(ends_inside_block_, false) ? std::optional{truncated_event(run_)} : std::nullopt;
  }

 private:
  void read_orbit() {
    std::optional<DthHeader> first;
    std::vector<EventFault> shared_faults;
    for (Bytes rest = file_.bytes().subspan(offset_); !rest.empty(); rest = file_.bytes().subspan(offset_)) {
      const bool has_header = rest.size() >= sizeof(DthHeader);
      const auto header = has_header ? load<DthHeader>(rest, 0) : DthHeader{};
      const std::size_t size = std::size_t{16} * header.length;
      if (has_header && (!starts_with_dth_block(rest) || size < sizeof header)) {
        if (first) break;  // The events so far come first.
        fail("{}: byte {}: not the header of a DTH orbit block of version 1", file_.path().string(), offset_);
      }
      if (has_header && first && (header.orbit != first->orbit || header.run != first->run)) break;
      if (has_header) run_ = header.run;
      if (!has_header || size > rest.size()) {
        ends_inside_block_ = true;
        offset_ = file_.bytes().size();
        if (has_header) shared_faults.push_back({no_fed, DaqFault::truncated_event});
        break;
      }
      first = header;
      if (const auto fault = read_block(header, rest.first(size).subspan(sizeof header)))
        shared_faults.push_back({no_fed, *fault});
      offset_ += size;
    }
    // Which events a damaged block held is unknown, so its fault goes to all of the orbit.
    if (first && events_.empty() && !shared_faults.empty()) event_in(*first, 0);
    for (auto& [id, event] : events_)
      event.faults.insert(event.faults.end(), shared_faults.begin(), shared_faults.end());
  }

  Event& event_in(const DthHeader& header, u64 id) {
    Event& event = events_[id];
    event.key = {header.run, id};
    event.lumi = lumi_of_orbit(header.orbit);
    event.arrived = Clock::now();
    return event;
  }

  std::optional<DaqFault> read_block(const DthHeader& header, Bytes content) {
    const bool crc_holds = crc32c(content) == header.crc;
    while (!content.empty()) {
      const auto trailer = load<DthTrailer>(content, content.size() - sizeof(DthTrailer));
      content = content.first(content.size() - sizeof trailer);
      const std::size_t size = std::size_t{16} * trailer.length;
      if (trailer.marker != DthTrailer::right_marker) return DaqFault::bad_fed_trailer;
      if (size < rocket_framing_bytes || size > content.size()) return DaqFault::bad_fed_length;
      const Bytes fragment = content.last(size);
      content = content.first(content.size() - size);

      Event& event = event_in(header, trailer.event_id());
      if (trailer.flags != 0 || bit(header.flags, 0)) event.faults.push_back({header.source, DaqFault::fed_link_error});
      if (load<RocketTrailer>(fragment, size - sizeof(RocketTrailer)).bytes() != size) {
        event.faults.push_back({no_fed, DaqFault::bad_fed_length});
        continue;
      }
      Record record = make_record(event.key, event.lumi, fragment);
      if (!crc_holds) record.checksum = ~record.checksum;  // The block's checksum stands for that of each record.
      event.parts.push_back({record, file_.owner()});
    }
    return std::nullopt;
  }

  MappedFile file_;
  std::size_t offset_ = 0;
  u32 run_ = 0;
  bool ends_inside_block_ = false;
  std::map<u64, Event> events_;
};

class FragmentFile : public RawFile {
 public:
  explicit FragmentFile(MappedFile file) : file_{std::move(file)} {
    const std::string name = lower_case(file_.path().filename().string());
    if (const std::size_t at = name.find("run"); at != std::string::npos) {
      const std::size_t digits = std::min(name.find_first_not_of("_-", at + 3), name.size());
      std::from_chars(name.data() + digits, name.data() + name.size(), run_);
    }
  }

  std::optional<Event> next() override {
    const Bytes rest = file_.bytes().subspan(offset_);
    if (rest.empty()) return std::nullopt;
    std::vector<Fragment> fragments;
    std::set<u32> feds;
    std::size_t size = 0;
    while (const auto fragment = first_fragment(rest.subspan(size))) {
      if (!feds.insert(fragment->fed).second || (size > 0 && fragment->l1_id != fragments.front().l1_id)) break;
      fragments.push_back(*fragment);
      size += fragment->bytes.size();
    }
    if (fragments.empty()) return unreadable(rest);
    offset_ += size;
    const TriggerInfo trigger = trigger_info(fragments);
    return event_of(make_record({run_, trigger.l1_id}, lumi_of_orbit(trigger.orbit), rest.first(size)), file_.owner());
  }

 private:
  /// Only a trailer holds a length, so look for the first one that leads back to the start.
  static std::optional<Fragment> first_fragment(Bytes bytes) {
    std::vector<Fragment> found;
    for (std::size_t size = 16; size <= bytes.size(); size += 8) {
      const auto word = load<u64>(bytes, size - 8);
      const bool fits = bits<63, 56>(word) == RocketTrailer::marker ? RocketTrailer{.word = word}.bytes() == size
                                                                    : FedTrailer{word}.bytes() == size;
      if (fits && !walk_payload(bytes.first(size), found).fault) return found.front();
    }
    return std::nullopt;
  }

  Event unreadable(Bytes rest) {
    std::vector<Fragment> later;
    walk_payload(rest, later, 1);
    if (!later.empty()) fail("{}: byte {}: no whole fragment starts here", file_.path().string(), offset_);
    offset_ = file_.bytes().size();
    return truncated_event(run_);
  }

  MappedFile file_;
  std::size_t offset_ = 0;
  u32 run_ = 1;
};

}  // namespace

bool starts_with_dth_block(Bytes bytes) {
  return bytes.size() >= 4 && load<u16>(bytes, 0) == DthHeader::right_marker && load<u16>(bytes, 2) == 1;
}

bool starts_with_rocket_header(Bytes bytes) {
  return bytes.size() >= sizeof(RocketHeader) && load<RocketHeader>(bytes, 0).has_marker();
}

bool starts_with_legacy_header(Bytes bytes) {
  // A marker of four bits alone would take one junk file in sixteen for data.
  std::vector<Fragment> last;
  walk_payload(bytes, last, 1);
  const bool is_physics = bytes.size() >= 16 && load<FedHeader>(bytes, 0).trigger_type() == 1 && bytes[0] % 8 == 0;
  return (is_physics || !last.empty()) && load<FedHeader>(bytes, 0).has_marker();
}

std::unique_ptr<RawFile> open_dth_file(MappedFile file) { return std::make_unique<DthFile>(std::move(file)); }

std::unique_ptr<RawFile> open_fragment_file(MappedFile file) { return std::make_unique<FragmentFile>(std::move(file)); }

}  // namespace trigfarm
