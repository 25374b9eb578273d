#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <string>
#include <vector>

#include "common/bytes.hpp"

namespace trigfarm {

enum class Stage : u8 { build, queue, pack, copy_in, kernels, copy_out, publish };
inline constexpr std::array stage_names{"build", "queue", "pack", "copy_in", "kernels", "copy_out", "publish"};

enum class SourceState : u8 { disconnected, connected, awaited, absent, refused, masked };
inline constexpr std::array source_state_names{"disconnected", "connected", "awaited", "absent", "refused", "masked"};

/// Every series that /metrics serves. Any thread may update them.
class Metrics {
  prometheus::Registry registry_;

 public:
  using Counter = prometheus::Counter;
  using Gauge = prometheus::Gauge;
  using Histogram = prometheus::Histogram;

  Metrics(const std::vector<std::string>& fault_names, std::size_t sources, const std::vector<std::string>& groups);

  /// In the Prometheus text format.
  [[nodiscard]] std::string text() const;
  /// Replaces the labels of trigfarm_info. For one thread at a time.
  void set_info(const prometheus::Labels& labels);
  Histogram& stage(Stage which) { return *stages[static_cast<std::size_t>(which)]; }

  Counter& events_built = counter("events_built_total", "Events built and handed to the engine.");
  Counter& events_published = counter("events_published_total", "Events whose results were sent to every group.");
  Counter& events_acknowledged = counter("events_acknowledged_total", "Events whose results every group acknowledged.");
  Counter& received_bytes = counter("received_bytes_total", "Bytes read from the sources.");
  Counter& published_bytes = counter("published_bytes_total", "Bytes of results sent, repeats included.");
  Counter& messages = counter("messages_total", "Data messages taken from the sources.");
  Counter& malformed_messages =
      counter("malformed_messages_total", "Messages from sources or consumers that were malformed or refused.");
  Counter& repeated_messages = counter("repeated_messages_total", "Data messages that had been taken before.");
  Counter& skipped_messages =
      counter("skipped_messages_total", "Messages that another node finished, or a plain publisher dropped.");
  Counter& resend_requests = counter("resend_requests_total", "Requests to a source to send again.");
  Counter& redelivered_batches = counter("redelivered_batches_total", "Batches sent to a further consumer of a group.");
  Counter& refused_clients = counter("refused_clients_total", "Connections refused for an unlisted key.");
  Counter& reloads = counter("reloads_total", "Reloads that took effect.");
  Counter& failed_reloads =
      counter("failed_reloads_total", "Reloads that were refused, and left the old conditions in force.");
  Counter& cross_checked = counter("cross_checked_events_total", "Events that were done again on the CPU.");
  Counter& cross_check_differences =
      counter("cross_check_differences_total", "Events on which the GPU and the CPU disagreed.");
  Counter& device_errors = counter("gpu_errors_total", "Batches that failed on the GPU.");
  Gauge& last_reload_failed = gauge("last_reload_failed", "1 if the latest reload was refused.");
  Gauge& events_in_flight = gauge("events_in_flight", "Events built and not yet acknowledged.");
  Gauge& input_buffer_bytes = gauge("input_buffer_used_bytes", "Raw data waiting to be built or processed.");
  Gauge& input_buffer_limit = gauge("input_buffer_limit_bytes", "The budget for waiting raw data.");
  Gauge& result_pool_bytes = gauge("result_pool_used_bytes", "Results waiting to be sent or acknowledged.");
  Gauge& result_pool_limit = gauge("result_pool_limit_bytes", "The size of the pool for results.");
  Gauge& slices_owned = gauge("slices_owned", "Slices that this node reads.");
  Gauge& etcd_down = gauge("etcd_down", "1 while a farm's etcd cannot be reached.");
  Gauge& silent_feds = gauge("silent_feds", "FEDs that are cabled but sent nothing in recent events.");
  Histogram& latency;
  Histogram& batch_events;
  std::vector<Histogram*> stages;
  std::vector<Counter*> faults;                    ///< By fault code.
  std::vector<std::vector<Gauge*>> source_states;  ///< By source, and then by SourceState.
  std::vector<Gauge*> consumers;                   ///< By group.

 private:
  Counter& counter(const std::string& name, const std::string& help);
  Gauge& gauge(const std::string& name, const std::string& help);

  prometheus::Family<Gauge>& info_family_;
  Gauge* info_ = nullptr;
};

/// The quantiles of what a histogram has gained between two readings.
class RecentQuantiles {
 public:
  struct Values {
    double p50 = 0;
    double p99 = 0;
  };

  /// Interpolated within the buckets; 0 if there was nothing.
  Values advance(const Metrics::Histogram& histogram);

 private:
  std::vector<u64> before_;
};

}  // namespace trigfarm
