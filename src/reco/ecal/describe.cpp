#include <fmt/format.h>

#include "reco/ecal/detector.hpp"
#include "reco/fault_list.hpp"

namespace trigfarm::ecal {

std::string Detector::describe(Bytes fragment) {
  const Bytes payload = rocket_payload(fragment);
  if (payload.empty() || load<u16>(payload, 0) != PayloadHeader::right_magic) return "";
  const auto header = load<PayloadHeader>(payload, 0);
  std::string text = fmt::format("ECAL barrel\n{} channels, {}; * marks low gain\n", header.channels,
                                 header.is_packed() ? "packed" : "LiTE-DTU");
  if (const u32 fault = payload_fault(payload); fault != 0) return text + fault_lines<Detector>(fault);
  for (u32 entry = 0; entry < header.channels; ++entry) {
    text += fmt::format("channel {:4}:", channel_of(payload, header, entry));
    Digi digi{};
    if (!unpack(payload, header, entry, digi)) {
      text += " " + fault_lines<Detector>(mask_of(Fault::bad_samples));
      continue;
    }
    for (const u32 sample : digi.samples)
      text += fmt::format(" {}{}", sample & count_mask, sample >= gain_bit ? "*" : "");
    text += '\n';
  }
  return text;
}

}  // namespace trigfarm::ecal
