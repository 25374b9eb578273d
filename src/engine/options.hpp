#pragma once

#include "reco/catalogue.hpp"
#include "reco/work.hpp"

namespace trigfarm {

struct EngineOptions {
  static constexpr std::size_t most_events = 4096;  ///< In a batch, as are the next two.
  static constexpr std::size_t most_fragments = 65'536;
  /// With this many, no count of rows can overflow 32 bits.
  static constexpr std::size_t most_items = std::size_t{1} << 21;

  std::size_t event_bytes = 32 * mebibyte;  ///< A larger event gets the fault event_too_large.
  std::size_t batch_bytes = 16 * mebibyte;  ///< A batch takes no further event beyond this.
  std::size_t batch_events = most_events;
  bool verify_checksum = true;
  CrcPolicy crc_policy = CrcPolicy::report;
  bool poison_buffers = false;  ///< Fills each reused buffer with junk first, to expose reads of stale data.
  Publication publication;

  /// For a batch's intermediate data.
  [[nodiscard]] std::size_t scratch_bytes() const { return std::max(event_bytes, 32 * mebibyte); }
  /// The results of one event, or of one batch before it is split, may not exceed this.
  [[nodiscard]] std::size_t result_bytes() const { return 2 * event_bytes; }
};

inline constexpr u8 poison_byte = 0xA5;

}  // namespace trigfarm
