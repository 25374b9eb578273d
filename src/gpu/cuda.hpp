#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "engine/backend.hpp"

// Owners of CUDA resources. Their deleters ignore the status: after a GPU fault, freeing fails too.
namespace trigfarm::cuda {

inline void check(cudaError_t status, std::string_view doing) {
  if (status != cudaSuccess) {
    throw DeviceError{
        fmt::format("CUDA error {} while {}: {}", static_cast<int>(status), doing, cudaGetErrorString(status))};
  }
}

using Stream = std::shared_ptr<CUstream_st>;
using Event = std::shared_ptr<CUevent_st>;
using DeviceMemory = std::shared_ptr<u8>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return {stream, cudaStreamDestroy};
}

inline Event make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return {event, cudaEventDestroy};
}

/// Slow: allocate at start-up. Every device can reach it.
inline HostMemory allocate_pinned(std::size_t size) {
  void* start = nullptr;
  check(cudaHostAlloc(&start, size, cudaHostAllocPortable | cudaHostAllocMapped), "allocating pinned memory");
  return {{static_cast<u8*>(start), cudaFreeHost}, size, true};
}

/// For start-up: freeing it waits for the whole device.
inline DeviceMemory allocate_device(std::size_t size) {
  void* start = nullptr;
  check(cudaMalloc(&start, size), "allocating device memory");
  return {static_cast<u8*>(start), cudaFree};
}

/// A copy on the device, valid in the order of `stream`. Neither making nor freeing it holds up other streams.
inline DeviceMemory copy_to_device(Bytes bytes, const Stream& stream) {
  void* start = nullptr;
  check(cudaMallocAsync(&start, std::max<std::size_t>(bytes.size(), 1), stream.get()),
        "allocating memory for constants");
  DeviceMemory memory{static_cast<u8*>(start), [stream](u8* own) { cudaFreeAsync(own, stream.get()); }};
  // In pieces, so that the copies of batches get their turn in between.
  for (std::size_t offset = 0; offset < bytes.size(); offset += mebibyte) {
    const std::size_t size = std::min(mebibyte, bytes.size() - offset);
    check(cudaMemcpyAsync(memory.get() + offset, bytes.data() + offset, size, cudaMemcpyHostToDevice, stream.get()),
          "uploading constants");
  }
  return memory;
}

}  // namespace trigfarm::cuda
