#include "workload.hpp"

#include "cli/runtime.hpp"
#include "results/compare.hpp"

namespace trigfarm::bench {
namespace {

constexpr std::size_t most_events = 64;

}  // namespace

Workload::Workload(const cli::Common& common, const cli::BenchOptions& options,
                   const std::vector<std::string>& first_overrides) {
  std::vector<std::string> overrides = first_overrides;
  overrides.insert(overrides.end(), common.overrides.begin(), common.overrides.end());
  if (common.config.empty() && !options.events.files.empty())
    fail("files need the --config that names their conditions");
  config = load_config(
      common.config.empty() ? cli::write_generated_setup(folder.path(), options.detectors, 1) : common.config,
      overrides);
  conditions = std::make_shared<const ConditionsSet>(config.conditions);
  events = cli::load_events(config, options.events);
  if (events.empty()) fail("the files hold no events");
  // A batch lies in one lumi section.
  std::erase_if(events,
                [section = events.front().section()](const Event& event) { return event.section() != section; });
  events.resize(std::min(events.size(), most_events));

  const auto backend = make_cpu_backend(config.resources.threads);
  const auto processor = backend->make_processor(config.engine, 0);
  const ResultPool pool{allocate_pageable(mebibyte)};
  InputBatch batch{allocate_pageable(InputBatch::capacity(config.engine)), config.engine};
  for (const Event& event : events) {
    batch.reset(conditions->at(event.section()), event.section());
    batch.add(event);
    batch.seal();
    reconstruct(batch, *processor, config.engine, pool,
                [&](Result result) { references_.emplace_back(std::move(result.batch)); });
  }
}

void Workload::verify(const BatchReader& batch) const {
  for (std::size_t row = 0; row < batch.events(); ++row) {
    if (std::ranges::all_of(references_, [&](const BatchReader& reference) {
          return first_difference(reference, 0, batch, row).has_value();
        })) {
      fail("event {} has wrong results: {}", batch.key(row).event,
           first_difference(references_.front(), 0, batch, row).value_or(""));
    }
  }
}

double Workload::bytes_in() const {
  double total = 0;
  for (const Event& event : events) total += static_cast<double>(event.payload_bytes());
  return total / static_cast<double>(events.size());
}

void print_report(const Report& report, bool as_json) {
  if (as_json) {
    cli::print(report.dump() + '\n');
    return;
  }
  for (const auto& [name, value] : report.items()) {
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (value.is_number_float())
      text = fmt::format(fmt::runtime(value > 1000 ? "{:.0f}" : "{:.4g}"), value.get<double>());
    cli::print(fmt::format("{:<34}{}\n", name, text));
  }
}

}  // namespace trigfarm::bench
