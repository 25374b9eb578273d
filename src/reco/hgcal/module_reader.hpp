#pragma once

#include "reco/hgcal/signal.hpp"

namespace trigfarm::hgcal {

/// Turns one module's sound packet into digis and hits, in the order of its channels.
template <typename Rows>
class ModuleReader {
 public:
  TRIGFARM_HD ModuleReader(const Constants& constants, const Module& module, const Packet& packet, u32 fed, Rows& rows)
      : constants_{&constants},
        module_{module},
        board_{&constants.boards[module.board]},
        cells_{&constants.cells[board_->first_cell]},
        packet_{&packet},
        fed_{fed},
        match_cmssw_{constants.parameters.match_cmssw},
        rows_{&rows} {}

  TRIGFARM_HD void read() {
    const bool wants_digis = rows_->template wants<DigiAdc>();
    const bool makes_hits = module_.first_channel != Module::none;
    const u32 first_digi = rows_->position().rows[digi_rows];
    for (u32 erx = 0; erx < board_->erx_count; ++erx) {
      Part part = packet_->part(erx);
      const u64 merging = makes_hits ? merging_channels(erx) : 0;
      for (u64 left = part.channels | merging; left != 0; left &= left - 1) {
        const u32 channel = lowest_bit(left);
        const u32 index = (erx * channels_per_erx) + channel;
        const bool sent = bit(part.channels, channel);
        const Digi digi = sent ? packet_->take(part) : Digi{};
        if (sent && wants_digis) append_digi(index, digi, part.common_mode);
        if (makes_hits) make_hit(index, sent, digi, part.common_mode, bit(merging, channel));
      }
    }
    if (const u32 digis = rows_->position().rows[digi_rows] - first_digi; digis != 0) {
      rows_->append(PacketFed{fed_}, PacketBlock{module_.block}, PacketEcond{static_cast<u8>(module_.econd)},
                    PacketDigis{static_cast<u16>(digis)});
    }
  }

 private:
  [[nodiscard]] TRIGFARM_HD const ChannelConstants& constants_of(u32 index) const {
    return constants_->channels[module_.first_channel + index];
  }

  /// The cells of an eRx whose calibration cell was sent. That may lie in another eRx.
  [[nodiscard]] TRIGFARM_HD u64 merging_channels(u32 erx) const {
    u64 merging = 0;
    for (u64 left = board_->surrounding[erx]; left != 0; left &= left - 1) {
      const u32 inner = cells_[(erx * channels_per_erx) + lowest_bit(left)].calibration_cell;
      if (bit(packet_->part(inner / channels_per_erx).channels, inner % channels_per_erx))
        merging |= u64{1} << lowest_bit(left);
    }
    return merging;
  }

  [[nodiscard]] TRIGFARM_HD Signal signal_of(u32 index, const Digi& digi, u32 common_mode) const {
    const ChannelConstants& channel = constants_of(index);
    Signal signal{.amplitude = counts_of(digi, common_mode, channel, match_cmssw_) * channel.mips_scale,
                  .noise = channel.noise * channel.mips_scale,
                  .flags = good | (digi.tctp == 3 ? u32{from_tot} : 0U)};
    if (digi.toa != 0 || match_cmssw_) {
      const bool has_timing = module_.first_timing != Module::none;
      signal.time =
          time_of(digi.toa, match_cmssw_ ? signal.amplitude * module_.response.scale : signal.amplitude, channel,
                  has_timing ? &constants_->timings[module_.first_timing + index] : nullptr, match_cmssw_);
    }
    return signal;
  }

  TRIGFARM_HD void make_hit(u32 index, bool sent, const Digi& digi, u32 common_mode, bool may_merge) {
    const Cell cell = cells_[index];
    if (cell.kind != CellKind::normal && (cell.kind != CellKind::calibration || !match_cmssw_)) return;
    const ChannelConstants& channel = constants_of(index);
    bool has_hit = sent && is_usable(digi, channel, match_cmssw_);
    Signal signal = has_hit ? signal_of(index, digi, common_mode) : Signal{.noise = channel.noise * channel.mips_scale};
    if (may_merge) {
      const Part part = packet_->part(cell.calibration_cell / channels_per_erx);
      const Digi inner = packet_->find(part, cell.calibration_cell % channels_per_erx);
      if (is_usable(inner, constants_of(cell.calibration_cell), match_cmssw_)) {
        signal = merge(signal, signal_of(cell.calibration_cell, inner, part.common_mode), match_cmssw_);
        has_hit = true;
      }
    }
    if (has_hit)
      append_hit(fed_, module_.base_id + cell.id_part, signal, module_.response, constants_->parameters, *rows_);
  }

  TRIGFARM_HD void append_digi(u32 index, const Digi& digi, u32 common_mode) {
    const auto narrow = [](u32 value) { return static_cast<u16>(value); };
    rows_->append(DigiIndex{narrow(index)}, DigiTctp{static_cast<u8>(digi.tctp)}, DigiAdcm1{narrow(digi.adcm1)},
                  DigiAdc{narrow(digi.adc)}, DigiTot{narrow(digi.tot)}, DigiToa{narrow(digi.toa)},
                  DigiCm{narrow(common_mode)});
  }

  const Constants* constants_;
  Module module_;
  const Board* board_;
  const Cell* cells_;
  const Packet* packet_;
  u32 fed_;
  bool match_cmssw_;
  Rows* rows_;
};

}  // namespace trigfarm::hgcal
