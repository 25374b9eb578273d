#include "emulator/dealer.hpp"

#include "common/checksum.hpp"
#include "readout/fragments.hpp"

namespace trigfarm::emulator {
namespace {

/// For all sources together.
constexpr std::size_t most_remembered_bytes = 512 * mebibyte;

}  // namespace

void Dealer::deal(const Event& event, Share& share) const {
  share.payload.clear();
  bool damaged = false;
  std::vector<Fragment> fragments;
  for (const Event::Part& part : event.parts) {
    const Bytes payload = part.record.payload;
    fragments.clear();
    const bool sound = part.record.checksum_holds();
    const std::size_t unread = sound ? walk_payload(payload, fragments).unread : payload.size();
    if (source_ == 0) {
      append_bytes(share.payload, payload.first(unread));
      damaged = damaged || !sound;
    }
    for (const Fragment& fragment : fragments) {
      if (fragment.fed % sources_ == source_) append_bytes(share.payload, fragment.bytes);
    }
  }
  share.checksum = crc32c(share.payload) + (damaged ? 1 : 0);
}

Record Dealer::share_of(const Cue& cue) {
  const auto known = cue.recurs ? remembered_.find(cue.event) : remembered_.end();
  Share* share = known != remembered_.end() ? &known->second : &latest_;
  if (known == remembered_.end()) {
    if (cue.recurs && remembered_bytes_ < most_remembered_bytes / sources_) share = &remembered_[cue.event];
    deal(*cue.event, *share);
    if (share != &latest_) remembered_bytes_ += share->payload.size() + sizeof(Share);
  }
  return {.key = cue.key, .lumi = cue.lumi, .checksum = share->checksum, .payload = share->payload};
}

}  // namespace trigfarm::emulator
