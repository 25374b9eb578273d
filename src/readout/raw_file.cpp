#include "readout/raw_file.hpp"

#include "common/error.hpp"
#include "common/text.hpp"
#include "readout/test_stand_files.hpp"

namespace trigfarm {
namespace {

class FrdFile : public RawFile {
 public:
  explicit FrdFile(MappedFile file) : file_{std::move(file)} {
    const Bytes bytes = file_.bytes();
    if (!text_of(bytes).starts_with("RAW_")) return;
    constexpr std::size_t shortest_header = 24;
    offset_ = bytes.size() < shortest_header ? shortest_header : load<u16>(bytes, 8);
    if (offset_ > bytes.size()) fail("{}: byte {}: the file ends inside its header", name(), bytes.size());
    if (offset_ < shortest_header) fail("{}: byte 8: a file header cannot have {} bytes", name(), offset_);
  }

  std::optional<Event> next() override {
    const Bytes rest = file_.bytes().subspan(offset_);
    if (rest.empty()) return std::nullopt;
    const ParsedRecord parsed = parse_record(rest);
    if (parsed.status == ParsedRecord::Status::bad_version) {
      fail("{}: byte {}: FRD event version {} is not one of 3 to 6; the bytes there are {}", name(), offset_,
           parsed.record.version, quote(text_of(rest).substr(0, 8)));
    }
    Event event = event_of(parsed.record, file_.owner());
    if (parsed.status == ParsedRecord::Status::truncated) {
      event.parts.clear();
      event.faults.push_back({no_fed, DaqFault::truncated_event});
      offset_ = file_.bytes().size();
    } else {
      offset_ += parsed.size;
    }
    return event;
  }

 private:
  [[nodiscard]] std::string name() const { return file_.path().string(); }

  MappedFile file_;
  std::size_t offset_ = 0;
};

}  // namespace

std::unique_ptr<RawFile> open_raw_file(const fs::path& path) {
  MappedFile file{path};
  const Bytes bytes = file.bytes();
  if (text_of(bytes).starts_with("RAW_")) return std::make_unique<FrdFile>(std::move(file));
  if (starts_with_dth_block(bytes)) return open_dth_file(std::move(file));

  // An SLinkRocket header starts with its FED id, which may look like an FRD version; then the checksum decides.
  const ParsedRecord first = parse_record(bytes);
  const bool is_bare = starts_with_rocket_header(bytes)
                           ? first.status != ParsedRecord::Status::whole || !first.record.checksum_holds()
                           : first.status == ParsedRecord::Status::bad_version && starts_with_legacy_header(bytes);
  return is_bare ? open_fragment_file(std::move(file)) : std::make_unique<FrdFile>(std::move(file));
}

}  // namespace trigfarm
