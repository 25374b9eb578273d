#include <fmt/format.h>

#include "reco/fault_list.hpp"
#include "reco/hgcal/detector.hpp"

namespace trigfarm::hgcal {
namespace {

std::string describe_uncalibrated(Bytes payload) {
  std::string text = "HGCal uncalibrated hits\n";
  for (std::size_t index = 0; index < load<UncalibratedHeader>(payload, 0).count; ++index) {
    const auto hit = load<UncalibratedHit>(payload, sizeof(UncalibratedHeader) + (index * sizeof(UncalibratedHit)));
    text += fmt::format("id 0x{:08X}: {} MIP, {} ns\n", hit.det_id, hit.amplitude, hit.jitter);
  }
  return text;
}

std::string describe_packet(Bytes bytes) {
  static constexpr CrcTable table = make_crc_table();
  const PacketHeader header{load<u32>(bytes, 4)};
  std::string text =
      fmt::format("  packet of {} words{}\n", header.length(), header.passes_through() ? ", passed through" : "");
  text += fault_lines<Detector>(Packet{bytes, {}}.check(table, true));
  // With no map, take the number of parts that fills the packet.
  for (u32 parts = 1; parts <= erx_per_module && !header.is_truncated(); ++parts) {
    Packet packet{bytes, {.enabled_erx = static_cast<u16>((1U << parts) - 1)}};
    if (!packet.find_parts()) continue;
    for (u32 erx = 0; erx < parts; ++erx) {
      Part part = packet.part(erx);
      for (u64 left = part.channels; left != 0; left &= left - 1) {
        const Digi digi = packet.take(part);
        text += fmt::format("    part {:2} channel {:2}: tctp {} adcm1 {} adc {} tot {} toa {} cm {}\n", erx,
                            lowest_bit(left), digi.tctp, digi.adcm1, digi.adc, digi.tot, digi.toa, part.common_mode);
      }
    }
    break;
  }
  return text;
}

}  // namespace

std::string Detector::describe(Bytes fragment) {
  Bytes rest = rocket_payload(fragment);
  if (is_sound_uncalibrated(rest)) return describe_uncalibrated(rest);
  std::string text;
  for (u32 block = 0; !rest.empty() && BlockHeader{load<u64>(rest, 0)}.marker() == 0x7F; ++block) {
    const BlockHeader header{load<u64>(rest, 0)};
    rest = rest.subspan(8);
    for (u32 left = header.active_slots(); left != 0; left &= left - 1) {
      text += fmt::format("block {} slot {}: status {}\n", block, lowest_bit(left), header.status(lowest_bit(left)));
      const PacketHeader packet{rest.empty() ? 0 : load<u32>(rest, 4)};
      if (!BlockHeader::has_packet(header.status(lowest_bit(left)), false) || rest.empty()) continue;
      if (packet.length() > longest_packet || 8 * std::size_t{packet.size()} > rest.size())
        return "HGCal\n" + text + fault_lines<Detector>(mask_of(Fault::bad_length));
      text += describe_packet(rest);
      rest = rest.subspan(8 * std::size_t{packet.size()});
    }
  }
  return text.empty() ? "" : "HGCal\n" + text;
}

}  // namespace trigfarm::hgcal
