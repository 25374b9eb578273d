#pragma once

#include "reco/hgcal/signal.hpp"

namespace trigfarm::hgcal {

/// Turns one module's packet into digis and hits, in the order of its channels.
template <typename Rows>
class ModuleReader {
 public:
  TRIGFARM_HD ModuleReader(const Constants& constants, const Module& module, Packet& packet, u32 fed, Rows& rows)
      : constants_{&constants},
        module_{module},
        board_{&constants.boards[module.board]},
        cells_{&constants.cells[board_->first_cell]},
        channels_{module.first_channel == Module::none ? nullptr : &constants.channels[module.first_channel]},
        packet_{&packet},
        fed_{fed},
        match_cmssw_{constants.parameters.match_cmssw},
        rows_{&rows} {}

  /// Returns false, and leaves no rows, if the parts do not fill the packet exactly.
  TRIGFARM_HD bool read() {
    if (board_->merges_across_erx != 0 && !packet_->find_parts()) return false;
    const auto start = rows_->position();
    const bool may_be_plain =
        makes_hits() && !match_cmssw_ && packet_->is_suppressed() && !rows_->template wants<DigiAdc>();
    const u64 if_plain = may_be_plain ? ~u64{0} : 0;
    Part part;
    for (u32 erx = 0; erx < board_->erx_count; ++erx) {
      part = packet_->next_part(erx, part);
      const u64 merging = merging_channels(part);
      read_part(part, merging, board_->erx[erx].normal & if_plain & ~merging);
    }
    if (!packet_->ends_with(part)) {
      rows_->rewind(start);
      return false;
    }
    if (const u32 digis = rows_->position().rows[digi_rows] - start.rows[digi_rows]; digis != 0) {
      rows_->append(PacketFed{fed_}, PacketBlock{module_.block}, PacketEcond{static_cast<u8>(module_.econd)},
                    PacketDigis{static_cast<u16>(digis)});
    }
    return true;
  }

 private:
  [[nodiscard]] TRIGFARM_HD bool makes_hits() const { return channels_ != nullptr; }

  TRIGFARM_HD void read_part(Part& part, u64 merging, u64 lone_cells) {
    const float common_mode = part.mean_common_mode();
    for (u64 left = part.channels | merging; left != 0; left &= left - 1) {
      const u32 channel = lowest_bit(left);
      const u32 index = (part.erx * channels_per_erx) + channel;
      // Nine digis in ten are plain. A GPU would gain nothing, for its warps would take both paths.
      if (Rows::on_cpu && bit(lone_cells, channel) && packet_->next_is_plain(part)) [[likely]] {
        make_plain_hit(index, packet_->take_plain(part), common_mode);
        continue;
      }
      const bool sent = bit(part.channels, channel);
      const Digi digi = sent ? packet_->take(part) : Digi{};
      if (sent && rows_->template wants<DigiAdc>()) append_digi(index, digi, part.common_mode);
      if (makes_hits()) make_hit(index, sent, digi, common_mode, bit(merging, channel));
    }
  }

  /// The cells of an eRx whose calibration cell was sent. That may lie in another eRx.
  [[nodiscard]] TRIGFARM_HD u64 merging_channels(const Part& part) const {
    const ErxCells& cells = board_->erx[part.erx];
    if (((part.channels | ErxCells::in_another_erx) & cells.surrounded) == 0) return 0;
    if ((cells.surrounded & ~part.channels) == 0) return cells.surrounding;
    u64 merging = 0;
    for (u64 left = cells.surrounding; left != 0; left &= left - 1) {
      const u32 inner = cells_[(part.erx * channels_per_erx) + lowest_bit(left)].calibration_cell;
      if (bit(packet_->part(inner / channels_per_erx).channels, inner % channels_per_erx))
        merging |= u64{1} << lowest_bit(left);
    }
    return merging;
  }

  [[nodiscard]] TRIGFARM_HD Signal signal_of(u32 index, const Digi& digi, float common_mode, bool match_cmssw) const {
    const ChannelConstants& channel = channels_[index];
    Signal signal{.amplitude = counts_of(digi, common_mode, channel, match_cmssw) * channel.mips_scale,
                  .noise = channel.noise * channel.mips_scale,
                  .flags = good | (digi.tctp == 3 ? u32{from_tot} : 0U)};
    if (digi.toa != 0 || match_cmssw) {
      const bool has_timing = module_.first_timing != Module::none;
      signal.time =
          time_of(digi.toa, match_cmssw ? signal.amplitude * module_.response.scale : signal.amplitude, channel,
                  has_timing ? &constants_->timings[module_.first_timing + index] : nullptr, match_cmssw);
    }
    return signal;
  }

  TRIGFARM_HD void make_plain_hit(u32 index, const Digi& digi, float common_mode) {
    add_hit(index, signal_of(index, digi, common_mode, false), is_usable(digi, channels_[index], false));
  }

  TRIGFARM_HD void add_hit(u32 index, const Signal& signal, bool is_used = true) {
    append_hit(fed_, module_.base_id + cells_[index].id_part, signal, module_.response, constants_->parameters, *rows_,
               is_used);
  }

  TRIGFARM_HD void make_hit(u32 index, bool sent, const Digi& digi, float common_mode, bool may_merge) {
    const Cell cell = cells_[index];
    if (cell.kind != CellKind::normal && (cell.kind != CellKind::calibration || !match_cmssw_)) return;
    const ChannelConstants& channel = channels_[index];
    bool has_hit = sent && is_usable(digi, channel, match_cmssw_);
    Signal signal = has_hit ? signal_of(index, digi, common_mode, match_cmssw_)
                            : Signal{.noise = channel.noise * channel.mips_scale};
    if (may_merge) {
      const Part part = packet_->part(cell.calibration_cell / channels_per_erx);
      const Digi inner = packet_->find(part, cell.calibration_cell % channels_per_erx);
      if (is_usable(inner, channels_[cell.calibration_cell], match_cmssw_)) {
        signal =
            merge(signal, signal_of(cell.calibration_cell, inner, part.mean_common_mode(), match_cmssw_), match_cmssw_);
        has_hit = true;
      }
    }
    if (has_hit) add_hit(index, signal);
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
  const ChannelConstants* channels_;  ///< Null if the module gives digis alone.
  Packet* packet_;
  u32 fed_;
  bool match_cmssw_;
  Rows* rows_;
};

}  // namespace trigfarm::hgcal
