#pragma once

#include "reco/hgcal/packet.hpp"

namespace trigfarm::hgcal {

/// For each module of a FED, the 64-bit word of the payload that its packet starts at, or 0 if there is none to read.
struct Located {
  std::array<u16, std::size_t{blocks_per_fed} * slots_per_block> packets;
};

struct BlockHeader {
  static constexpr u32 unused_slot = 7;

  [[nodiscard]] TRIGFARM_HD static constexpr bool has_packet(u32 status, bool passes_mismatches) {
    return status == 0 || status == 2 || status == 3 || (status == 5 && passes_mismatches);
  }

  u64 word;
  [[nodiscard]] TRIGFARM_HD constexpr u32 marker() const { return bits<63, 57>(word); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 status(u32 slot) const { return bits<2, 0>(word >> (3 * slot)); }
  [[nodiscard]] TRIGFARM_HD constexpr u32 active_slots() const {
    u32 mask = 0;
    for (u32 slot = 0; slot < slots_per_block; ++slot) mask |= status(slot) == unused_slot ? 0 : 1U << slot;
    return mask;
  }
};

/// Walks a fragment's capture blocks to find each module's packet. Blocks are counted, never searched for.
class BlockWalk {
 public:
  TRIGFARM_HD BlockWalk(Bytes payload, const Fed& fed, std::span<const Module> all_modules, Located& located)
      : payload_{payload},
        fed_{&fed},
        modules_{all_modules.subspan(fed.first_module, fed.modules)},
        located_{&located} {}

  /// Returns the mask of the faults.
  TRIGFARM_HD u32 run() {
    for (u32 module = 0; module < modules_.size(); ++module) located_->packets[module] = 0;
    u32 first_module = 0;
    for (u32 block = 0; block < fed_->blocks; ++block) {
      if (!walk_block(fed_->block_slots[block], first_module)) return faults_;
      first_module += count_bits(fed_->block_slots[block]);
    }
    return words_left() > position_ % 2 ? faults_ | mask_of(Fault::trailing_data) : faults_;
  }

 private:
  [[nodiscard]] TRIGFARM_HD u32 words_left() const { return static_cast<u32>(payload_.size() / 8) - position_; }
  [[nodiscard]] TRIGFARM_HD u64 word() const { return load_aligned<u64>(payload_, std::size_t{8} * position_); }

  TRIGFARM_HD bool give_up(Fault fault) {
    faults_ |= mask_of(fault);
    return false;
  }

  TRIGFARM_HD bool walk_block(u32 mapped_slots, u32 first_module) {
    if (words_left() == 0 || (words_left() == 1 && word() == 0)) return give_up(Fault::block_missing);
    const BlockHeader header{word()};
    if (header.marker() != fed_->block_marker) return give_up(Fault::bad_block);
    ++position_;

    const u32 active = header.active_slots();
    const bool counts_agree = count_bits(active) == count_bits(mapped_slots);
    if (!counts_agree) faults_ |= mask_of(Fault::count_mismatch);
    const u32 owned = counts_agree ? active : mapped_slots;
    for (u32 left = active; left != 0; left &= left - 1) {
      const u32 slot = lowest_bit(left);
      const u32 status = header.status(slot);
      const bool follows = BlockHeader::has_packet(status, fed_->passes_mismatches != 0);
      if (status != 0) faults_ |= mask_of(follows ? Fault::flagged : Fault::absent);
      const u32 module = bit(owned, slot) ? first_module + count_bits(owned & ((1U << slot) - 1)) : Module::none;
      if (follows && !step_over_packet(module)) return false;
    }
    return true;
  }

  TRIGFARM_HD bool step_over_packet(u32 module) {
    if (words_left() == 0) return give_up(Fault::bad_length);
    const PacketHeader header{bits<63, 32>(word())};
    if (module != Module::none && header.marker() != modules_[module].marker) return give_up(Fault::bad_header);
    if (header.length() > longest_packet || header.size() > words_left()) return give_up(Fault::bad_length);
    if (module != Module::none) located_->packets[module] = static_cast<u16>(position_);
    position_ += header.size();
    return true;
  }

  Bytes payload_;
  const Fed* fed_;
  std::span<const Module> modules_;
  Located* located_;
  u32 position_ = 0;
  u32 faults_ = 0;
};

}  // namespace trigfarm::hgcal
