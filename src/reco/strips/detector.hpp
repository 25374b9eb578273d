#pragma once

#include "reco/strips/clusterizer.hpp"
#include "reco/strips/format.hpp"

namespace trigfarm::strips {

/// A work item is a module that has a channel on the fragment's FED.
struct Detector {
  using Constants = strips::Constants;
  using Located = strips::Located;
  using Schema = strips::Schema;

  static constexpr std::string_view name = "strips";
  static constexpr FragmentKind kind = FragmentKind::legacy;
  static constexpr u32 team_size = 1;
  static constexpr bool items_span_fragments = true;
  static constexpr auto fault_names =
      std::to_array<std::string_view>({"strip_bad_header", "strip_unsupported_mode", "strip_bad_channel_length",
                                       "strip_fe_overflow", "strip_fe_missing", "strip_apv_address_error",
                                       "strip_bad_channel_status", "strip_bad_channel_data", "strip_unordered"});

  static Loader configure(Settings& settings);
  static std::vector<Table> tables();
  static std::string describe(Bytes fragment);

  static u32 count_items(const Constants& constants, u32 unit, Bytes /*fragment*/) {
    return constants.feds[unit].modules;
  }

  TRIGFARM_HD static void locate(const Work<Detector>& work, u32 fragment, Team /*team*/) {
    const Bytes bytes = work.fragments.bytes(fragment);
    Located& located = work.located[fragment];
    located.readable = false;
    if (work.fragments.is_dropped(fragment) || fed_trailer(bytes).transmission_failed()) return;
    const Fed& fed = work.constants.feds[work.fragments.entries[fragment].unit];
    work.fragments.raise(fragment, locate_channels(bytes, fed, work.constants.parameters, located));
  }

  template <typename Rows>
  TRIGFARM_HD static void process(const Work<Detector>& work, u32 fragment, u32 item, Rows& rows) {
    const Constants& constants = work.constants;
    const u32 index = constants.fed_modules[constants.feds[work.fragments.entries[fragment].unit].first_module + item];
    const Module& module = constants.modules[index];
    const u32 first_digi = rows.position().rows[digi_rows];
    const bool wants_digis = rows.template wants<DigiAdc>();
    Clusterizer clusterizer{constants, index, rows};

    bool is_first_pair = true;
    for (u32 pair = 0; pair < pairs_per_module; ++pair) {
      clusterizer.prefetch_next_module(pair);
      const Link link = module.pairs[pair];
      const u32 holder = fragment_of(work.fragments.entries, fragment, link);
      if (holder == absent) continue;
      // A module on several FEDs is an item of each. The fragment with its first pair does the work.
      if (is_first_pair && holder != fragment) return;
      is_first_pair = false;
      const Located& located = work.located[holder];
      if (!located.readable || located.channels[link.channel].length == 0) continue;

      const Channel channel = open_channel(work.fragments.bytes(holder), located.channels[link.channel]);
      const auto take = [&](u32 channel_strip, u32 sample, u32 adc) {
        const u32 strip = (pair * strips_per_channel) + channel_strip;
        if (wants_digis) rows.append(DigiStrip{static_cast<u16>(strip)}, DigiAdc{static_cast<u16>(sample)});
        clusterizer.add(static_cast<int>(strip), static_cast<int>(adc));
      };
      const auto take_plain = [&](u32 strip, u32 sample) { take(strip, sample, sample); };
      const auto take_wide = [&](u32 strip, u32 sample) {
        take(strip, sample, constants.parameters.match_cmssw ? sample & 0xFF : saturate(sample));
      };
      const u32 fault = channel.packing.is_plain_byte() ? unpack_channel<true>(channel, take_plain)
                                                        : unpack_channel<false>(channel, take_wide);
      if (Rows::checks) work.fragments.raise(holder, fault);
    }
    clusterizer.finish();
    if (const u32 digis = rows.position().rows[digi_rows] - first_digi; digis != 0) {
      rows.append(DigiModuleId{module.det_id}, DigiCount{static_cast<u16>(digis)});
    }
  }

 private:
  static constexpr u32 absent = 0xFFFF'FFFF;

  /// The fragment that carries `link` in the event of `fragment`, or `absent`.
  TRIGFARM_HD static u32 fragment_of(std::span<const FragmentEntry> entries, u32 fragment, Link link) {
    if (link.unit == entries[fragment].unit) return fragment;
    if (link.unit == Link::unused) return absent;
    const auto order = [&](u32 index) { return (u32{entries[index].event} << 16) | entries[index].unit; };
    const u32 wanted = (u32{entries[fragment].event} << 16) | link.unit;
    const u32 found = last_where(static_cast<u32>(entries.size()), [&](u32 index) { return order(index) <= wanted; });
    return order(found) == wanted ? found : absent;
  }
};

}  // namespace trigfarm::strips
