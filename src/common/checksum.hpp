#pragma once

#include <string>

#include "common/bytes.hpp"

namespace trigfarm {

/// Each continues the sum `before`, so data can be fed in pieces.
u32 crc32c(Bytes bytes, u32 before = 0);
u32 adler32(Bytes bytes, u32 before = 1);

/// In lower-case hexadecimal.
std::string sha256(Bytes bytes);
std::string sha1(Bytes bytes);

}  // namespace trigfarm
