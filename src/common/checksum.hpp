#pragma once

#include <string>

#include "common/bytes.hpp"

namespace trigfarm {

/// Each continues the sum `before`, so data can be fed in pieces.
u32 crc32c(Bytes bytes, u32 before = 0);
u32 adler32(Bytes bytes, u32 before = 1);

/// Polynomial 0x04C11DB7, from 0, top bit first, and not inverted.
u32 plain_crc32(Bytes bytes);

/// In lower-case hexadecimal.
std::string sha256(Bytes bytes);
std::string sha1(Bytes bytes);

}  // namespace trigfarm
