#include <algorithm>
#include <bit>

#include <cub/device/device_scan.cuh>

#include "gpu/kernels.hpp"
#include "reco/detectors.hpp"

// The kernels only share out work. They are the same for every detector.
namespace trigfarm::cuda {
namespace {

constexpr u32 warp_size = 32;
constexpr u32 block_size = 64;
constexpr u32 locating_block_size = 256;

template <typename Detector>
constexpr u32 fragments_per_block = locating_block_size / std::max(Detector::team_size, warp_size);

u32 blocks_for(std::size_t count, u32 per_block = block_size) {
  return static_cast<u32>((count + per_block - 1) / per_block);
}

__device__ u32 thread_index() { return (blockIdx.x * block_size) + threadIdx.x; }

template <typename Detector>
using Counts = CountsOf<typename Detector::Schema>;

template <typename Detector>
struct Items {
  Work<Detector> work;
  Counts<Detector>* counts;
  u32 first;
  u32 end;
  u32 spacing;  ///< Threads for each item.
  ColumnPointers<typename Detector::Schema> columns;
  Counts<Detector> group_masks;  ///< All ones for a group that is published.

  template <bool Usual, typename Rows>
  __device__ void process(u32 item, Rows& rows) const {
    const std::span<const FragmentEntry> entries = work.fragments.entries;
    const u32 fragment = last_where(entries.size(), [&](u32 index) { return entries[index].first_item <= item; });
    Detector::process(Usual ? work.made_usual() : work, fragment, item - entries[fragment].first_item, rows);
  }
};

/// Clears a fragment's faults, and checks its CRC, which also fills the cache. For a whole warp.
__device__ void check_fragment(const Fragments& fragments, u32 fragment, bool needs_crc) {
  const u32 lane = threadIdx.x % warp_size;
  if (lane == 0) fragments.faults[fragment] = 0;
  if (!needs_crc) return;
  FedCrc sum = FedCrc::share<warp_size>(fragments.bytes(fragment), lane);
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
    sum.remainder ^= __shfl_xor_sync(~0U, sum.remainder, distance);
    sum.all_words ^= __shfl_xor_sync(~0U, sum.all_words, distance);
  }
  if (lane == 0) fragments.check_crc(fragment, sum);
}

__global__ void check_unread(const __grid_constant__ Fragments fragments, bool needs_crc) {
  check_fragment(fragments, blockIdx.x, needs_crc);
}

/// A warp checks each of the block's fragments. Their teams then lie side by side, so teams of one share a warp.
template <typename Detector>
__global__ void __launch_bounds__(locating_block_size)
    locate(const __grid_constant__ Work<Detector> work, bool needs_crc) {
  const u32 first = blockIdx.x * fragments_per_block<Detector>;
  const u32 count = min(fragments_per_block<Detector>, static_cast<u32>(work.fragments.entries.size()) - first);
  if (const u32 warp = threadIdx.x / warp_size; warp < count) check_fragment(work.fragments, first + warp, needs_crc);
  __syncthreads();
  if (const u32 team = threadIdx.x / Detector::team_size; team < count)
    Detector::locate(work, first + team, {threadIdx.x % Detector::team_size, Detector::team_size});
}

template <typename Detector, bool Usual>
__global__ void __launch_bounds__(block_size) count(const __grid_constant__ Items<Detector> items) {
  const u32 item = thread_index() / items.spacing;
  if (item > items.end || thread_index() % items.spacing != 0) return;
  RowWriter<typename Detector::Schema, Pass::count, !Usual> rows{items.columns, {}, {}};
  if (item < items.end) items.template process<Usual>(item, rows);
  items.counts[item] = rows.position();
}

template <typename Detector, bool Usual>
__global__ void __launch_bounds__(block_size) fill(const __grid_constant__ Items<Detector> items) {
  const u32 item = items.first + (thread_index() / items.spacing);
  if (item >= items.end || thread_index() % items.spacing != 0) return;
  const Counts<Detector> begin = items.counts[item] - items.counts[items.first];
  Counts<Detector> end = items.counts[item + 1] - items.counts[items.first];
  if (begin == end) return;  // This covers every item that failed its checks.
  for (std::size_t group = 0; group < end.rows.size(); ++group) end.rows[group] &= items.group_masks.rows[group];
  RowWriter<typename Detector::Schema, Pass::fill, !Usual> rows{items.columns, begin, end};
  items.template process<Usual>(item, rows);
}

/// Writes straight to the host: a copy this small would queue behind the other streams' results.
__global__ void report(Launch launch) {
  const u32 groups = launch.groups;
  const u32 index = thread_index();
  if (index < launch.fragments.entries.size()) launch.host_fault_masks[index] = launch.fragments.faults[index];
  if (index < launch.first_items.size() * groups) {
    launch.host_first_rows[index] =
        launch.counts[(std::size_t{launch.first_items[index / groups]} * groups) + (index % groups)];
  }
}

/// A batch lasts as long as its slowest warp, and a warp takes every path that one of its items takes. So while the
/// GPU has room, each item gets 2^n threads, of which one works.
u32 spacing_for(u32 items, u32 roomy_threads) {
  return std::bit_floor(std::clamp(roomy_threads / items, 1U, warp_size));
}

template <typename Detector>
Items<Detector> items_of(const Launch& launch) {
  auto constants = std::any_cast<typename Detector::Constants>(launch.calibration->constants);
  constants.for_each_table([&]<typename T>(std::span<const T>& rows) {
    for (const auto& table : launch.calibration->tables) {
      if (rows.empty() || table->bytes.data() != bytes_of(rows).data()) continue;
      rows = {static_cast<const T*>(table->device_copies.at(launch.device).get()), rows.size()};
      return;
    }
  });
  return {.work = {launch.fragments, static_cast<typename Detector::Located*>(launch.located), constants,
                   launch.section_constants},
          .counts = reinterpret_cast<Counts<Detector>*>(launch.counts),
          .end = launch.items,
          .spacing = spacing_for(launch.items + 1, launch.roomy_threads)};
}

template <typename Detector>
cudaError_t scan(void* memory, std::size_t& bytes, Counts<Detector>* counts, std::size_t size, cudaStream_t stream) {
  return cub::DeviceScan::ExclusiveScan(memory, bytes, counts, ::cuda::std::plus<>{}, Counts<Detector>{},
                                        static_cast<int>(size), stream);
}

/// Calls `step` for each detector until one fails.
template <typename Step>
cudaError_t until_error(Step step) {
  cudaError_t status = cudaSuccess;
  for_each_detector([&](auto detector, std::size_t index) {
    if (status == cudaSuccess) status = step(detector, index);
  });
  return status;
}

template <typename Detector>
cudaError_t count_with(const Launch& launch, std::span<u8> scan_memory) {
  Items<Detector> items = items_of<Detector>(launch);
  for (std::size_t column = 0; column < items.columns.size(); ++column) {
    if (bit(launch.published_columns, column))
      items.columns[column] = scan_memory.data();  // Not null, and never written.
  }
  const u32 blocks = blocks_for(launch.fragments.entries.size(), fragments_per_block<Detector>);
  std::size_t scan_size = scan_memory.size();
  locate<<<blocks, locating_block_size, 0, launch.stream>>>(items.work, launch.needs_crc);
  const auto kernel = items.work.is_usual(launch.has_extras) ? count<Detector, true> : count<Detector, false>;
  kernel<<<blocks_for((items.end + 1) * items.spacing), block_size, 0, launch.stream>>>(items);
  return scan<Detector>(scan_memory.data(), scan_size, items.counts, items.end + 1, launch.stream);
}

template <typename Detector>
cudaError_t fill_with(const Launch& launch, u32 first_item, u32 end_item, std::span<u8* const> columns) {
  Items<Detector> items = items_of<Detector>(launch);
  items.first = first_item;
  items.end = end_item;
  std::ranges::copy(columns, items.columns.begin());
  std::size_t column = 0;
  std::apply(
      [&](auto... cells) { ((items.group_masks.rows[cells.group] |= columns[column++] != nullptr ? ~0U : 0U), ...); },
      typename Detector::Schema::Columns{});
  const auto kernel = items.work.is_usual(launch.has_extras) ? fill<Detector, true> : fill<Detector, false>;
  kernel<<<blocks_for((end_item - first_item) * items.spacing), block_size, 0, launch.stream>>>(items);
  return cudaGetLastError();
}

template <typename Detector>
cudaError_t load_with() {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, locate<Detector>);
  for (const auto kernel : {count<Detector, true>, count<Detector, false>, fill<Detector, true>, fill<Detector, false>})
    cudaFuncGetAttributes(&attributes, kernel);
  return cudaGetLastError();
}

}  // namespace

cudaError_t scan_bytes(std::size_t most_items, std::size_t& bytes) {
  bytes = 0;
  return until_error([&](auto detector, std::size_t) {
    std::size_t own = 0;
    const cudaError_t status = scan<decltype(detector)>(nullptr, own, nullptr, most_items + 1, nullptr);
    bytes = std::max(bytes, own);
    return status;
  });
}

cudaError_t launch_count(const Launch& launch, std::span<u8> scan_memory) {
  const std::size_t fragments = launch.fragments.entries.size();
  if (launch.calibration == nullptr)
    check_unread<<<fragments, warp_size, 0, launch.stream>>>(launch.fragments, launch.needs_crc);
  const cudaError_t status = until_error([&](auto detector, std::size_t index) {
    return index == launch.detector ? count_with<decltype(detector)>(launch, scan_memory) : cudaSuccess;
  });
  report<<<blocks_for(std::max(fragments, launch.first_items.size() * launch.groups)), block_size, 0, launch.stream>>>(
      launch);
  return status != cudaSuccess ? status : cudaGetLastError();
}

cudaError_t launch_fill(const Launch& launch, u32 first_item, u32 end_item, std::span<u8* const> columns) {
  return until_error([&](auto detector, std::size_t index) {
    return index == launch.detector ? fill_with<decltype(detector)>(launch, first_item, end_item, columns)
                                    : cudaSuccess;
  });
}

cudaError_t load_kernels() {
  return until_error([](auto detector, std::size_t) { return load_with<decltype(detector)>(); });
}

}  // namespace trigfarm::cuda
