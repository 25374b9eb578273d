#pragma once

#include "readout/raw_file.hpp"

// What test stands write in place of FRD files.
namespace trigfarm {

bool starts_with_dth_block(Bytes bytes);
std::unique_ptr<RawFile> open_dth_file(MappedFile file);

bool starts_with_rocket_header(Bytes bytes);
bool starts_with_legacy_header(Bytes bytes);
/// Consecutive fragments with one id, and no FED twice, make an event. The run is the number after "run" in the file's
/// name, or else 1.
std::unique_ptr<RawFile> open_fragment_file(MappedFile file);

}  // namespace trigfarm
