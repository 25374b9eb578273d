#include <fmt/format.h>

#include "reco/fault_list.hpp"
#include "reco/strips/detector.hpp"

namespace trigfarm::strips {

std::string Detector::describe(Bytes fragment) {
  const u32 id = load<FedHeader>(fragment, 0).fed();
  if (id < first_fed || id > last_fed) return "";
  std::string text = "silicon strips\n";
  const SpecialHeader header{load<u64>(fragment, 8)};
  if (fragment.size() >= framing_bytes) {
    text += fmt::format("mode 0x{:X}, {} header, {} words; units enabled {:08b}, missing {:08b}, overflowed {:08b}\n",
                        header.mode(), header.is_full_debug() ? "full debug" : "APV error",
                        header.is_swapped() ? "swapped" : "plain", header.enabled_units(), header.missing_units(),
                        header.overflowed_units());
  }
  Fed all_in_use{};
  all_in_use.in_use.fill(0xFFF);
  Located located{};
  text += fault_lines<Detector>(
      locate_channels(fragment, all_in_use, {.apv_emulator_check = true, .match_cmssw = true}, located));
  for (u32 channel = 0; channel < channels_per_fed && located.readable; ++channel) {
    if (located.channels[channel].length == 0) continue;
    std::string samples;
    u32 next = strips_per_channel;
    const u32 fault =
        unpack_channel<false>(open_channel(fragment, located.channels[channel]), [&](u32 strip, u32 sample) {
          samples += strip == next ? fmt::format(" {}", sample) : fmt::format("  strip {}: {}", strip, sample);
          next = strip + 1;
        });
    if (!samples.empty() || fault != 0)
      text += fmt::format("channel {:2}{}\n{}", channel, samples, fault_lines<Detector>(fault));
  }
  return text;
}

}  // namespace trigfarm::strips
