#include "readout/fragments.hpp"

#include <algorithm>
#include <map>
#include <variant>

namespace trigfarm {
namespace {

constexpr u32 first_tcds_fed = 1024;
constexpr u32 last_tcds_fed = 1099;
constexpr std::size_t tcds_fields_end = 104;

std::variant<Fragment, DaqFault> last_fragment(Bytes payload) {
  const std::size_t end = payload.size();
  if (payload.back() == RocketTrailer::marker && end >= sizeof(RocketTrailer)) {
    const auto trailer = load<RocketTrailer>(payload, end - sizeof(RocketTrailer));
    if (trailer.bytes() < rocket_framing_bytes || trailer.bytes() > end) return DaqFault::bad_fed_length;
    const Bytes bytes = payload.last(trailer.bytes());
    const auto header = load<RocketHeader>(bytes, 0);
    if (!header.has_marker()) return DaqFault::bad_fed_header;
    return Fragment{bytes,
                    end - bytes.size(),
                    header.fed,
                    bits<23, 0>(header.event_id()),
                    FragmentKind::rocket,
                    trailer.link_error()};
  }
  if (end < sizeof(FedTrailer)) return DaqFault::bad_fed_trailer;
  const auto trailer = load<FedTrailer>(payload, end - sizeof(FedTrailer));
  if (!trailer.has_marker()) return DaqFault::bad_fed_trailer;
  if (trailer.bytes() < 16 || trailer.bytes() > end) return DaqFault::bad_fed_length;
  const Bytes bytes = payload.last(trailer.bytes());
  const auto header = load<FedHeader>(bytes, 0);
  if (!header.has_marker()) return DaqFault::bad_fed_header;
  return Fragment{bytes, end - bytes.size(), header.fed(), header.l1_id(), FragmentKind::legacy, trailer.link_error()};
}

/// The most common id; on a tie, the one earliest in the payload.
u32 elected_l1_id(std::span<const Fragment> fragments) {
  const u32 guess = fragments.front().l1_id;
  if (2 * std::ranges::count(fragments, guess, &Fragment::l1_id) > std::ssize(fragments)) return guess;
  std::map<u32, std::size_t> votes;
  for (const Fragment& fragment : fragments) ++votes[fragment.l1_id];
  const auto rank = [&](const Fragment& fragment) {
    return std::pair{fragments.size() - votes[fragment.l1_id], fragment.position};
  };
  return std::ranges::min(fragments, {}, rank).l1_id;
}

}  // namespace

WalkResult walk_payload(Bytes payload, std::vector<Fragment>& out, std::size_t most) {
  const auto first = std::ssize(out);
  WalkResult result;
  while (!payload.empty()) {
    const auto found = out.size() < most ? last_fragment(payload) : DaqFault::event_too_large;
    if (const auto* fault = std::get_if<DaqFault>(&found)) {
      result = {*fault, payload.size()};
      break;
    }
    out.push_back(std::get<Fragment>(found));
    payload = payload.first(payload.size() - out.back().bytes.size());
  }
  std::reverse(out.begin() + first, out.end());
  return result;
}

TriggerInfo trigger_info(std::span<const Fragment> fragments) {
  if (fragments.empty()) return {};
  const auto tcds = std::ranges::find_if(fragments, [](const Fragment& fragment) {
    return fragment.kind == FragmentKind::legacy && fragment.fed >= first_tcds_fed && fragment.fed <= last_tcds_fed &&
           fragment.bytes.size() >= tcds_fields_end + sizeof(FedTrailer);
  });
  const Fragment& chosen = tcds == fragments.end() ? fragments.front() : *tcds;
  const Bytes bytes = chosen.bytes;
  if (chosen.kind == FragmentKind::rocket) {
    const auto header = load<RocketHeader>(bytes, 0);
    const auto trailer = load<RocketTrailer>(bytes, bytes.size() - sizeof(RocketTrailer));
    return {.l1_id = header.event_id(),
            .orbit = trailer.orbit,
            .crossing = static_cast<u16>(trailer.crossing()),
            .trigger_type = header.l1a_type};
  }
  const auto header = load<FedHeader>(bytes, 0);
  TriggerInfo info{.l1_id = header.l1_id(),
                   .crossing = static_cast<u16>(header.crossing()),
                   .trigger_type = static_cast<u16>(header.trigger_type())};
  if (tcds != fragments.end()) {
    info.crossing = load<u16>(bytes, 80);
    info.orbit = (u64{load<u32>(bytes, 84)} << 16) | load<u16>(bytes, 82);
    info.tcds_event = load<u64>(bytes, 96);
  }
  return info;
}

void check_fragments(std::vector<Fragment>& fragments, std::vector<EventFault>& faults) {
  if (fragments.empty()) return;
  const auto place = [](const Fragment& fragment) { return std::pair{fragment.fed, fragment.position}; };
  if (!std::ranges::is_sorted(fragments, {}, place)) std::ranges::sort(fragments, {}, place);

  std::size_t kept = 1;
  for (const Fragment& fragment : std::span{fragments}.subspan(1)) {
    const EventFault duplicate{fragment.fed, DaqFault::duplicate_fed};
    if (fragment.fed != fragments[kept - 1].fed) {
      fragments[kept++] = fragment;
    } else if (faults.empty() || faults.back() != duplicate) {
      faults.push_back(duplicate);
    }
  }
  fragments.resize(kept);

  const u32 l1_id = elected_l1_id(fragments);
  for (const Fragment& fragment : fragments) {
    if (fragment.link_error) faults.push_back({fragment.fed, DaqFault::fed_link_error});
    if (fragment.l1_id != l1_id) faults.push_back({fragment.fed, DaqFault::event_id_mismatch});
  }
}

}  // namespace trigfarm
