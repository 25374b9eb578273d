#pragma once

#include <cuda_runtime_api.h>

#include "conditions/calibration.hpp"
#include "reco/work.hpp"

namespace trigfarm::cuda {

/// One detector's share of a batch. Pointers are the device's, unless they are named for the host.
struct Launch {
  std::size_t detector = 0;  ///< One beyond the last for the fragments that none reads.
  int device = 0;
  u32 roomy_threads = 0;  ///< So many can run, beside the other batches, without slowing each other much.
  cudaStream_t stream = nullptr;
  const Calibration* calibration = nullptr;  ///< Null for the fragments that no detector reads.
  Fragments fragments{};
  bool needs_crc = false;
  void* located = nullptr;
  std::span<const float> section_constants;
  u32 items = 0;
  u32 groups = 0;
  u32* counts = nullptr;             ///< For each item and group, and then the totals.
  std::span<const u32> first_items;  ///< Of each event, and then the end.
  u64 published_columns = 0;
  bool has_extras = false;
  u32* host_fault_masks = nullptr;
  u32* host_first_rows = nullptr;
};

/// The scratch memory that the prefix sums need.
cudaError_t scan_bytes(std::size_t most_items, std::size_t& bytes);

/// Checks CRCs, locates the fragments, counts each item's rows, sums them up and reports to the host.
cudaError_t launch_count(const Launch& launch, std::span<u8> scan_memory);

/// Writes the rows of some items. `columns` has one pointer for each, for the first item's first row; null if
/// unpublished.
cudaError_t launch_fill(const Launch& launch, u32 first_item, u32 end_item, std::span<u8* const> columns);

/// Loads the kernels now, rather than at the first event, and shows whether they were built for this device.
cudaError_t load_kernels();

}  // namespace trigfarm::cuda
