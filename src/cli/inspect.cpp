#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/runtime.hpp"
#include "common/error.hpp"
#include "readout/fragments.hpp"
#include "readout/raw_file.hpp"
#include "reco/catalogue.hpp"

namespace trigfarm::cli {
namespace {

std::string fault_line(DaqFault fault) {
  return fmt::format("  fault: {}\n", daq_fault_names[static_cast<std::size_t>(fault)]);
}

/// `aligned` is a copy of the fragment's bytes.
std::string summary_of(const Fragment& fragment, Bytes aligned) {
  const bool legacy = fragment.kind == FragmentKind::legacy;
  const bool bad_crc = legacy && fed_crc(aligned) != fed_trailer(aligned).crc();
  return fmt::format("  FED {:4}  {:11}  {:7} bytes  L1 id {}  crossing {}{}{}\n", fragment.fed,
                     legacy ? "legacy" : "SLinkRocket", aligned.size(), fragment.l1_id,
                     trigger_info({&fragment, 1}).crossing, bad_crc ? "  bad_fed_crc" : "",
                     fragment.link_error ? "  fed_link_error" : "");
}

std::string content_of(FragmentKind kind, Bytes aligned) {
  for (const DetectorInfo& detector : detectors()) {
    if (std::string text = detector.kind == kind ? detector.describe(aligned) : ""; !text.empty()) return text;
  }
  std::string words;
  for (std::size_t offset = 0; offset < aligned.size(); offset += 8)
    words += fmt::format("{:8}: {:016x}\n", offset, load<u64>(aligned, offset));
  return words;
}

}  // namespace

int inspect(const fs::path& file, std::optional<u64> event_number, std::optional<u32> fed) {
  bool found = false;
  for (const auto raw = open_raw_file(file); const auto event = raw->next();) {
    if (event_number && event->key.event != event_number) continue;
    std::string faults;
    std::vector<Fragment> fragments;
    for (const EventFault& fault : event->faults) faults += fault_line(fault.fault);
    for (const Event::Part& part : event->parts) {
      if (!part.record.checksum_holds()) faults += fault_line(DaqFault::bad_event_checksum);
      if (const auto fault = walk_payload(part.record.payload, fragments).fault) faults += fault_line(*fault);
    }
    const std::string title =
        fmt::format("run {} lumi {} event {}: {} bytes, {} fragment(s)\n{}", event->key.run, event->lumi,
                    event->key.event, event->payload_bytes(), fragments.size(), faults);
    if (!fed) print(title);
    found = found || !fed;
    for (const Fragment& fragment : fragments) {
      if (fed && fragment.fed != fed) continue;
      const ByteVector aligned{fragment.bytes.begin(), fragment.bytes.end()};
      print(fed ? title + summary_of(fragment, aligned) + content_of(fragment.kind, aligned)
                : summary_of(fragment, aligned));
      if (fed) return 0;
    }
  }
  if (!found && (event_number || fed)) fail("{}: has no such {}", file.string(), fed ? "fragment" : "event");
  return 0;
}

}  // namespace trigfarm::cli
