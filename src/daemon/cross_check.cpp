#include "daemon/cross_check.hpp"

#include <spdlog/spdlog.h>

#include "daemon/quarantine.hpp"
#include "results/compare.hpp"

namespace trigfarm {
namespace {

using namespace std::chrono_literals;

/// Of a batch, the first event is checked, and further ones up to this size.
constexpr std::size_t sample_bytes = mebibyte;
constexpr std::size_t most_saved = 20;

}  // namespace

CrossCheck::CrossCheck(const Config& config, Metrics& metrics)
    : config_{&config}, metrics_{&metrics}, worker_{[this](const std::stop_token& stop) { serve(stop); }} {}

void CrossCheck::offer(const Result& result, std::span<const Event> events) {
  if (events.empty() || !wanted_.load(std::memory_order_relaxed) || !wanted_.exchange(false)) return;
  Sample sample{result.batch, result.interval};
  std::size_t bytes = 0;
  for (const Event& event : events) {
    bytes += event.payload_bytes();
    if (!sample.events.empty() && bytes > sample_bytes) break;
    sample.events.push_back(event);
  }
  sample_.put(std::move(sample));
}

void CrossCheck::serve(const std::stop_token& stop) {
  const EngineOptions& options = config_->engine;
  const auto backend = make_cpu_backend(1);
  const auto processor = backend->make_processor(options, 0);
  const ResultPool pool{allocate_pageable(4 * mebibyte)};
  InputBatch batch{backend->allocate(InputBatch::capacity(options)), options};
  const auto check = [&](const Sample& sample) {
    const BatchReader from_device{sample.batch};
    for (std::size_t row = 0; row < sample.events.size(); ++row) {
      const Event& event = sample.events[row];
      batch.reset(sample.interval, event.section());
      batch.add(event);
      batch.seal();
      reconstruct(batch, *processor, options, pool, [&](Result result) {
        if (const auto difference = first_difference(from_device, row, BatchReader{std::move(result.batch)}, 0))
          report(event, *difference);
      });
      metrics_->cross_checked.Increment();
    }
    batch.reset(nullptr, {});
  };
  while (!stop.stop_requested()) {
    if (const auto sample = sample_.take(stop, Clock::now() + 1h)) {
      check(*sample);
    } else {
      continue;
    }
    wanted_ = sleep_for(stop, clock_duration(config_->resources.cross_check_period));
  }
}

void CrossCheck::report(const Event& event, const std::string& difference) {
  if (saved_++ < most_saved) {
    try {
      const fs::path path = save_events(config_->resources.save_path, "cross-check-", {&event, 1});
      spdlog::error("the GPU and the CPU disagree on an event ({}); it is saved as {}", difference, path.string());
    } catch (const std::system_error& error) {
      spdlog::error("the GPU and the CPU disagree on an event ({}), and it cannot be saved: {}", difference,
                    error.what());
    }
  }
  metrics_->cross_check_differences.Increment();
}

}  // namespace trigfarm
