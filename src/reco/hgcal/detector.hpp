#pragma once

#include "reco/hgcal/capture_blocks.hpp"
#include "reco/hgcal/module_reader.hpp"
#include "reco/hgcal/uncalibrated.hpp"

namespace trigfarm::hgcal {

/// A work item is a module of the fragment's FED, or one uncalibrated hit.
struct Detector {
  using Constants = hgcal::Constants;
  using Located = hgcal::Located;
  using Schema = hgcal::Schema;

  static constexpr std::string_view name = "hgcal";
  static constexpr FragmentKind kind = FragmentKind::rocket;
  static constexpr u32 team_size = 1;
  static constexpr bool items_span_fragments = false;
  static constexpr auto fault_names = std::to_array<std::string_view>(
      {"hgcal_block_missing", "hgcal_bad_block", "econd_count_mismatch", "econd_absent", "econd_flagged",
       "econd_bad_length", "econd_bad_header", "econd_truncated", "econd_bad_crc", "econd_bad_quality",
       "econd_bad_payload", "hgcal_trailing_data", "hgcal_bad_payload", "hgcal_bad_hit"});

  static Loader configure(Settings& settings);
  static std::vector<Table> tables();
  static std::string describe(Bytes fragment);

  static u32 count_items(const Constants& constants, u32 unit, Bytes fragment) {
    if (!constants.parameters.takes_uncalibrated) return constants.feds[unit].modules;
    const Bytes payload = rocket_payload(fragment);
    return is_sound_uncalibrated(payload) ? load<UncalibratedHeader>(payload, 0).count : 0;
  }

  TRIGFARM_HD static void locate(const Work<Detector>& work, u32 fragment, Team /*team*/) {
    const Constants& constants = work.constants;
    const Bytes payload = rocket_payload(work.fragments.bytes(fragment));
    if (constants.parameters.takes_uncalibrated) {
      work.fragments.raise(fragment, is_sound_uncalibrated(payload) ? 0 : mask_of(Fault::bad_payload));
      return;
    }
    const Fed& fed = constants.feds[work.fragments.entries[fragment].unit];
    work.fragments.raise(fragment, BlockWalk{payload, fed, constants.modules, work.located[fragment]}.run());
  }

  template <typename Rows>
  TRIGFARM_HD static void process(const Work<Detector>& work, u32 fragment, u32 item, Rows& rows) {
    const Constants& constants = work.constants;
    const Bytes bytes = work.fragments.bytes(fragment);
    const auto fed = load_aligned<u32>(bytes, 0);
    u32 faults = 0;
    if (constants.parameters.takes_uncalibrated) {
      if (!read_uncalibrated(rocket_payload(bytes), item, fed, constants, rows)) faults = mask_of(Fault::bad_hit);
    } else if (const std::size_t start = work.located[fragment].packets[item]; start != 0) {
      const Module& module =
          constants.modules[constants.feds[work.fragments.entries[fragment].unit].first_module + item];
      Packet packet{rocket_payload(bytes).subspan(8 * start), module};
      if (Rows::checks) faults = packet.check(constants.crc_table[0], constants.parameters.require_match);
      if (faults == 0 && module.board != Module::none && !ModuleReader{constants, module, packet, fed, rows}.read())
        faults = mask_of(Fault::bad_econd_payload);
    }
    work.fragments.raise(fragment, faults);
  }
};

}  // namespace trigfarm::hgcal
