#pragma once

#include "reco/ecal/hit.hpp"

namespace trigfarm::ecal {

struct Fed {
  u32 first_slot;
  u32 slots;  ///< One for each channel up to the highest that is mapped.
};

struct Constants {
  static constexpr u16 unmapped = 0xFFFF;

  Parameters parameters;
  std::span<const Scale> scale;  ///< One row.
  std::span<const Fed> feds;
  std::span<const u16> slots;         ///< A crystal's position, or `unmapped`.
  std::span<const Crystal> crystals;  ///< In readout order, as are the laser factors of a lumi section.

  void for_each_table(auto visit) { visit(scale), visit(feds), visit(slots), visit(crystals); }
};

/// A work item is a channel of the fragment.
struct Detector {
  using Constants = ecal::Constants;
  using Located = PayloadHeader;
  using Schema = ecal::Schema;

  static constexpr std::string_view name = "ecal";
  static constexpr FragmentKind kind = FragmentKind::rocket;
  static constexpr u32 team_size = 128;
  static constexpr bool items_span_fragments = false;
  static constexpr auto fault_names = std::to_array<std::string_view>(
      {"ecal_bad_header", "ecal_bad_length", "ecal_channel_order", "ecal_unknown_channel", "ecal_bad_samples"});

  static Loader configure(Settings& settings);
  static std::vector<Table> tables();
  static std::string describe(Bytes fragment);

  static u32 count_items(const Constants& /*constants*/, u32 /*unit*/, Bytes fragment) {
    const Bytes payload = rocket_payload(fragment);
    return payload_fault(payload) == 0 ? load<PayloadHeader>(payload, 0).channels : 0;
  }

  TRIGFARM_HD static void locate(const Work<Detector>& work, u32 fragment, Team team) {
    const Bytes payload = rocket_payload(work.fragments.bytes(fragment));
    u32 faults = payload_fault(payload);
    if (faults == 0) {
      const auto header = load_aligned<PayloadHeader>(payload, 0);
      if (team.rank == 0) work.located[fragment] = header;
      for (u32 entry = team.rank + 1; entry < header.channels; entry += team.size) {
        if (channel_of(payload, header, entry) <= channel_of(payload, header, entry - 1))
          faults = mask_of(Fault::channel_order);
      }
    }
    work.fragments.raise(fragment, faults);
  }

  template <typename Rows>
  TRIGFARM_HD static void process(const Work<Detector>& work, u32 fragment, u32 item, Rows& rows) {
    if ((work.fragments.faults[fragment] & mask_of(Fault::channel_order)) != 0) return;
    const auto drop = [&](Fault fault) { work.fragments.raise(fragment, mask_of(fault)); };
    const Constants& constants = work.constants;
    const Bytes payload = rocket_payload(work.fragments.bytes(fragment));
    const PayloadHeader header = work.located[fragment];
    const Fed fed = constants.feds[work.fragments.entries[fragment].unit];
    const u32 channel = channel_of(payload, header, item);
    const u32 position = channel < fed.slots ? constants.slots[fed.first_slot + channel] : Constants::unmapped;
    if (position == Constants::unmapped) {
      drop(Fault::unknown_channel);
      return;
    }

    Digi digi;
    if (!unpack(payload, header, item, digi)) {
      drop(Fault::bad_samples);
      return;
    }
    const Crystal crystal = constants.crystals[position];
    if (rows.template wants<Sample>()) {
      rows.append(DigiId{crystal.det_id});
      TRIGFARM_UNROLL
      for (const u32 sample : digi.samples) rows.append(Sample{static_cast<u16>(sample)});
    }
    if (crystal.excluded != 0) return;
    const Parameters& parameters = constants.parameters;
    const Hit hit = reconstruct(digi, parameters, constants.scale[0], crystal, work.section_constants[position]);
    if (parameters.has_min_energy && hit.energy < parameters.min_energy) return;
    rows.append(HitId{crystal.det_id}, Amplitude{hit.amplitude}, Energy{hit.energy}, Time{hit.time}, Flags{hit.flags});
  }
};

}  // namespace trigfarm::ecal
