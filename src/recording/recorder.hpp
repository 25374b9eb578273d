#pragma once

#include "recording/raw_folder.hpp"
#include "recording/result_folder.hpp"

namespace trigfarm {

/// Stores each event once, also across restarts.
class Recorder {
 public:
  /// With `raw_slices`, the number of slices, it also writes whole events as FRD files.
  Recorder(const fs::path& folder, std::optional<u16> raw_slices);

  /// The rows of the batch that are new. Call once for each batch, and then store() until that succeeds.
  [[nodiscard]] std::vector<std::size_t> admit(const BatchReader& batch);
  /// Throws std::system_error if the disk is full.
  void store(const BatchReader& batch, const std::vector<std::size_t>& rows);
  /// Once it returns, what was stored may be acknowledged.
  void sync();
  void close();

  [[nodiscard]] u64 events_found() const { return events_found_; }
  [[nodiscard]] u64 events_stored() const { return events_stored_; }
  [[nodiscard]] u64 repeats() const { return repeats_; }

 private:
  /// Returns whether the raw bytes of every event are now in an FRD file.
  bool store_raw(const BatchReader& batch);

  ResultFolder results_;
  std::optional<RawFolder> raw_;
  RepeatFilter filter_;
  u64 events_found_ = 0;
  u64 events_stored_ = 0;
  u64 repeats_ = 0;
};

}  // namespace trigfarm
