#include "monitoring/metrics.hpp"

#include <prometheus/text_serializer.h>

#include <cmath>

namespace trigfarm {
namespace {

constexpr auto prefix = "trigfarm_";

std::vector<double> time_buckets() {
  std::vector<double> bounds;
  for (int exponent = 1; exponent < 7; ++exponent) {
    for (const double step : {1.0, 1.5, 2.0, 3.0, 5.0, 7.0}) bounds.push_back(step * std::pow(10, exponent) / 1e6);
  }
  return bounds;
}

template <typename Builder>
auto& family(Builder builder, prometheus::Registry& registry, const std::string& name, const std::string& help) {
  return builder.Name(prefix + name).Help(help).Register(registry);
}

}  // namespace

Metrics::Metrics(const std::vector<std::string>& fault_names, std::size_t sources,
                 const std::vector<std::string>& groups)
    : latency{family(prometheus::BuildHistogram(), registry_, "event_latency_seconds",
                     "From the arrival of an event's last record to its results being ready to send.")
                  .Add({}, time_buckets())},
      batch_events{family(prometheus::BuildHistogram(), registry_, "batch_events", "Events in a batch.")
                       .Add({}, std::vector<double>{1, 2, 4, 8, 16, 64, 256, 1024, 4096})},
      info_family_{family(prometheus::BuildGauge(), registry_, "info",
                          "The node, its backend and the digest of its conditions.")} {
  auto& stage_family =
      family(prometheus::BuildHistogram(), registry_, "stage_seconds", "The time that a batch spends in each stage.");
  for (const char* name : stage_names) stages.push_back(&stage_family.Add({{"stage", name}}, time_buckets()));
  auto& fault_family = family(prometheus::BuildCounter(), registry_, "faults_total", "Rows of the table of faults.");
  for (const std::string& name : fault_names) faults.push_back(&fault_family.Add({{"fault", name}}));
  auto& state_family =
      family(prometheus::BuildGauge(), registry_, "source_state", "1 for the state that a source is in.");
  source_states.resize(sources);
  for (std::size_t source = 0; source < sources; ++source) {
    for (const char* state : source_state_names) {
      source_states[source].push_back(&state_family.Add({{"source", std::to_string(source)}, {"state", state}}));
    }
  }
  auto& consumer_family = family(prometheus::BuildGauge(), registry_, "consumers", "Live consumers in each group.");
  for (const std::string& group : groups) consumers.push_back(&consumer_family.Add({{"group", group}}));
}

Metrics::Counter& Metrics::counter(const std::string& name, const std::string& help) {
  return family(prometheus::BuildCounter(), registry_, name, help).Add({});
}

Metrics::Gauge& Metrics::gauge(const std::string& name, const std::string& help) {
  return family(prometheus::BuildGauge(), registry_, name, help).Add({});
}

void Metrics::set_info(const prometheus::Labels& labels) {
  Gauge* const current = &info_family_.Add(labels);
  current->Set(1);
  if (info_ != nullptr && info_ != current) info_family_.Remove(info_);
  info_ = current;
}

std::string Metrics::text() const { return prometheus::TextSerializer{}.Serialize(registry_.Collect()); }

RecentQuantiles::Values RecentQuantiles::advance(const Metrics::Histogram& histogram) {
  const auto buckets = histogram.Collect().histogram.bucket;
  before_.resize(buckets.size());
  std::vector<double> gained(buckets.size());
  for (std::size_t index = 0; index < buckets.size(); ++index) {
    gained[index] = static_cast<double>(buckets[index].cumulative_count - before_[index]);
    before_[index] = buckets[index].cumulative_count;
  }
  const auto quantile = [&](double share) {
    const double rank = share * gained.back();
    double low = 0;
    double below = 0;
    for (std::size_t index = 0; index + 1 < buckets.size() && rank > 0; ++index) {
      if (gained[index] >= rank)
        return low + ((buckets[index].upper_bound - low) * (rank - below) / (gained[index] - below));
      low = buckets[index].upper_bound;
      below = gained[index];
    }
    return low;
  };
  return {quantile(0.5), quantile(0.99)};
}

}  // namespace trigfarm
