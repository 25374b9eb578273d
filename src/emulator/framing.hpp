#pragma once

#include "readout/fed.hpp"

namespace trigfarm::emulator {

struct Trigger {
  u64 l1_id = 1;
  u32 crossing = 0;
  u32 orbit = 0;
};

/// Appends a legacy fragment with a right CRC. `payload` is padded to whole words.
void append_legacy_fragment(ByteVector& out, u32 fed, Trigger trigger, Bytes payload);
/// Appends an SLinkRocket fragment. `payload` is padded to 16 bytes.
void append_rocket_fragment(ByteVector& out, u32 fed, Trigger trigger, Bytes payload);

/// Writes fields most significant bit first.
class BitWriter {
 public:
  void put(u64 value, unsigned width) {
    while (width-- > 0) {
      if (size_ % 8 == 0) bytes_.push_back(0);
      bytes_.back() |= (bit(value, width) ? 0x80U : 0U) >> (size_++ % 8);
    }
  }
  void pad_to(unsigned multiple) { put(0, round_up(size_, multiple) - size_); }
  [[nodiscard]] const ByteVector& bytes() const { return bytes_; }

 private:
  ByteVector bytes_;
  std::size_t size_ = 0;
};

/// Appends `bytes`, padded to whole words, with byte i stored at i ^ swizzle.
void append_swizzled(ByteVector& out, Bytes bytes, unsigned swizzle);

}  // namespace trigfarm::emulator
