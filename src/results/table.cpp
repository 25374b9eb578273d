#include "results/table.hpp"

namespace trigfarm {
namespace {

void write_event(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  out.row(prefix, batch.column<u64>("events.l1_id")[row], batch.column<u16>("events.bx")[row],
          batch.column<u64>("events.orbit")[row], batch.column<u16>("events.trigger_type")[row],
          batch.column<u64>("events.tcds_event")[row]);
}

void write_timing(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  out.row(prefix, batch.column<u64>("events.latency_ns")[row], batch.column<u64>("events.source_time_ns")[row]);
}

void write_faults(const BatchReader& batch, std::size_t row, std::string_view prefix, CsvWriter& out) {
  for (const FaultRow& fault : batch.faults(row)) out.row(prefix, fault.fed, fault.name);
}

}  // namespace

std::vector<Table> generic_tables() {
  return {{"events", "l1_id,bx,orbit,trigger_type,tcds_event", write_event},
          {"timing", "latency_ns,source_time_ns", write_timing},
          {"faults", "fed,fault", write_faults}};
}

}  // namespace trigfarm
