#pragma once

#include <optional>

#include "common/file.hpp"
#include "readout/event.hpp"

namespace trigfarm {

/// Reads the events of a raw-data file in file order, with no copy.
class RawFile {
 public:
  virtual ~RawFile() = default;
  /// An event that the file ends in comes last, with the fault truncated_event. Throws where the rest cannot be read.
  virtual std::optional<Event> next() = 0;
};

/// Tells the format from the first bytes: FRD, DTH orbit blocks or bare fragments.
std::unique_ptr<RawFile> open_raw_file(const fs::path& path);

}  // namespace trigfarm
