#include "gpu/backend.hpp"

#include <cstdlib>
#include <numeric>

#include "common/text.hpp"
#include "gpu/kernels.hpp"
#include "gpu/processor.hpp"

namespace trigfarm {
namespace {

using cuda::check;
using cuda::Device;

class GpuBackend : public Backend {
 public:
  explicit GpuBackend(std::vector<int> numbers) {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorNoDevice || status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
      throw NoDevice{cudaGetErrorString(status)};
    }
    check(status, "looking for a GPU");
    if (numbers.empty()) {
      numbers.resize(count);
      std::iota(numbers.begin(), numbers.end(), 0);
    }
    for (const int number : numbers) {
      check(cudaSetDevice(number), fmt::format("opening GPU {}", number));
      check(cuda::load_kernels(), fmt::format("loading the kernels on GPU {}", number));
      cudaDeviceProp properties{};
      check(cudaGetDeviceProperties(&properties, number), "reading the GPU's name");
      const Device& device = devices_.emplace_back(Device{number, fmt::format("GPU {} ({})", number, properties.name),
                                                          static_cast<u32>(properties.multiProcessorCount)});
      check(cudaEventRecord(device.epoch.get(), device.uploads.get()), "recording an event");
      check(cudaEventSynchronize(device.epoch.get()), "recording an event");
    }
  }

  [[nodiscard]] std::string name() const override { return "gpu"; }

  [[nodiscard]] std::string description() const override {
    std::vector<std::string> names;
    names.reserve(devices_.size());
    for (const Device& device : devices_) names.push_back(device.name);
    return joined(names);
  }

  [[nodiscard]] HostMemory allocate(std::size_t size) const override {
    check(cudaSetDevice(devices_.front().number), "choosing the device");
    return cuda::allocate_pinned(size);
  }

  void upload(const ConditionsSet& conditions) const override {
    for (const Device& device : devices_) {
      check(cudaSetDevice(device.number), "choosing the device");
      for (const auto& table : conditions.tables()) {
        table->device_copies.resize(std::max<std::size_t>(table->device_copies.size(), device.number + 1));
        auto& copy = table->device_copies[device.number];
        if (!copy) copy = cuda::copy_to_device(table->bytes, device.uploads);
      }
      check(cudaStreamSynchronize(device.uploads.get()), "uploading constants");
    }
  }

  [[nodiscard]] std::unique_ptr<Processor> make_processor(const EngineOptions& options,
                                                          std::size_t stream) const override {
    return cuda::make_processor(options, devices_[stream % devices_.size()]);
  }

 private:
  std::vector<Device> devices_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(const std::vector<int>& devices, std::size_t streams) {
  // With CUDA's usual 8 queues, many streams would wait for each other. More queues make the start slower.
  if (streams > 2) ::setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  return std::make_unique<GpuBackend>(devices);
}

double time_bus_copies(std::size_t bytes_in, std::size_t bytes_out) {
  static constexpr std::size_t piece = 16 * mebibyte;
  static constexpr std::size_t pieces = 16;  // More than the host's caches hold.
  struct Direction {
    cudaMemcpyKind kind;
    std::size_t total;
    std::size_t sent = 0;
    HostMemory host = cuda::allocate_pinned(piece * pieces);
    cuda::DeviceMemory device = cuda::allocate_device(piece);
    cuda::Stream stream = cuda::make_stream();

    [[nodiscard]] double progress() const {
      return sent >= total ? 1 : static_cast<double>(sent) / static_cast<double>(total);
    }
    void copy_piece() {
      u8* const own = host.start.get() + (sent % host.size);
      const bool inwards = kind == cudaMemcpyHostToDevice;
      check(cudaMemcpyAsync(inwards ? device.get() : own, inwards ? own : device.get(), std::min(piece, total - sent),
                            kind, stream.get()),
            "copying");
      sent += piece;
    }
  };
  Direction in{cudaMemcpyHostToDevice, bytes_in};
  Direction out{cudaMemcpyDeviceToHost, bytes_out};
  std::ranges::fill(in.host.bytes(), poison_byte);
  const auto start = Clock::now();
  while (in.progress() < 1 || out.progress() < 1) (in.progress() <= out.progress() ? in : out).copy_piece();
  check(cudaDeviceSynchronize(), "copying");
  return seconds_since(start);
}

}  // namespace trigfarm
