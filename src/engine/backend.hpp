#pragma once

#include "common/error.hpp"
#include "engine/input_batch.hpp"

namespace trigfarm {

/// The device has failed, and may stay unusable until the process ends.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// What a batch will give, known before any room is set aside for it.
struct Tally {
  std::span<const u32> fault_masks;  ///< One for each fragment, list after list.
  /// For each detector: the first row of each group for each event, and then the ends. Empty if it had no fragments.
  std::vector<std::span<const u32>> first_rows;

  [[nodiscard]] u32 first_row(std::size_t detector, std::size_t event, std::size_t group) const {
    return first_rows[detector].empty() ? 0
                                        : first_rows[detector][(event * detectors()[detector].groups.size()) + group];
  }
};

/// Where the detectors' rows of some events go.
struct Placement {
  std::size_t first_event = 0;
  std::size_t end_event = 0;
  std::span<u8> memory;
  std::vector<std::vector<std::size_t>> offsets;  ///< In `memory`, for each detector and published column.
};

/// When a step of a batch ran, in seconds on the backend's own clock.
struct TimeSpan {
  double start = 0;
  double end = 0;
  [[nodiscard]] double seconds() const { return end - start; }
};

struct DeviceTimes {
  TimeSpan copy_in;
  TimeSpan count;
  TimeSpan fill;
  TimeSpan copy_out;
};

/// Runs one batch at a time, on one thread. Both calls wait for the work, without using a core if it is on a GPU.
class Processor {
 public:
  virtual ~Processor() = default;
  /// The tally, and the batch, must stay as they are until the last fill().
  virtual const Tally& measure(const InputBatch& batch) = 0;
  /// May be called for several ranges of events. Returns the times of both steps.
  virtual DeviceTimes fill(const Placement& placement) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;
  /// "cpu" or "gpu", as results carry it.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::string description() const = 0;
  [[nodiscard]] virtual HostMemory allocate(std::size_t size) const = 0;
  /// Call once for a set, before any batch uses it.
  virtual void upload(const ConditionsSet& conditions) const = 0;
  /// Streams are dealt over the devices. `options` and the backend must outlive the processor.
  [[nodiscard]] virtual std::unique_ptr<Processor> make_processor(const EngineOptions& options,
                                                                  std::size_t stream) const = 0;
};

std::unique_ptr<Backend> make_cpu_backend(unsigned threads);

}  // namespace trigfarm
