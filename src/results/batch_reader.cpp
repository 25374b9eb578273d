#include "results/batch_reader.hpp"

#include <algorithm>
#include <numeric>

#include "common/error.hpp"

namespace trigfarm {

BatchReader::BatchReader(ResultBatch batch) : batch_{std::move(batch)} {
  const std::size_t size = batch_.body.size();
  for (const ColumnInfo& info : header().columns) {
    if (info.dtype.size() != 3 || std::string_view{"1248"}.find(info.dtype.back()) == std::string_view::npos) {
      fail("column {} has the unknown type {}", info.name, info.dtype);
    }
    if (info.offset % column_alignment != 0 || info.offset > size || info.count > (size - info.offset) / info.width()) {
      fail("column {} does not lie within its batch", info.name);
    }
  }
  runs_ = column<u32>("events.run");
  lumis_ = column<u32>("events.lumi");
  numbers_ = column<u64>("events.event");
  std::vector<u64>& event_rows = first_rows_["events"];
  event_rows.resize(events() + 1);
  std::iota(event_rows.begin(), event_rows.end(), 0);
  index_faults();
  for (const ColumnInfo& info : header().columns) index_group(info);
}

void BatchReader::index_faults() {
  const auto rows = column<u32>("faults.row");
  if (!std::ranges::is_sorted(rows) || (!rows.empty() && rows.back() >= events())) fail("faults.row is out of order");
  for (const u16 code : column<u16>("faults.code")) {
    if (code >= header().fault_names.size()) fail("fault code {} has no name", code);
  }
  std::vector<u64>& first = first_rows_["faults"];
  first.resize(events() + 1);
  for (const u32 row : rows) ++first[row + 1];
  std::partial_sum(first.begin(), first.end(), first.begin());
}

void BatchReader::index_group(const ColumnInfo& column) {
  auto group = first_rows_.find(column.group());
  if (group == first_rows_.end()) {
    const auto counts = this->column<u32>("events." + std::string{column.group()});
    if (counts.size() != events()) fail("events.{} does not have one row for each event", column.group());
    std::vector<u64> first(events() + 1);
    std::inclusive_scan(counts.begin(), counts.end(), first.begin() + 1, std::plus{}, u64{0});
    group = first_rows_.emplace(column.group(), std::move(first)).first;
  }
  if (column.count != group->second.back()) {
    fail("column {} has {} rows, not {}", column.name, column.count, group->second.back());
  }
}

const ColumnInfo* BatchReader::find(std::string_view name) const {
  const auto found = std::ranges::find(header().columns, name, &ColumnInfo::name);
  return found == header().columns.end() ? nullptr : &*found;
}

const ColumnInfo& BatchReader::require(std::string_view name, const std::string& dtype) const {
  const ColumnInfo* info = find(name);
  if (info == nullptr) fail("the results have no column {}; [results] tables chooses what is published", name);
  if (info->dtype != dtype) fail("column {} has the type {}, not {}", name, info->dtype, dtype);
  return *info;
}

Bytes BatchReader::bytes(const ColumnInfo& column, std::size_t row) const {
  const std::vector<u64>& first = first_rows_.find(column.group())->second;
  return batch_.body.subspan(column.offset + (first[row] * column.width()),
                             (first[row + 1] - first[row]) * column.width());
}

std::vector<FaultRow> BatchReader::faults(std::size_t row) const {
  const auto feds = column<i64>("faults.fed", row);
  const auto codes = column<u16>("faults.code", row);
  std::vector<FaultRow> rows(feds.size());
  for (std::size_t index = 0; index < rows.size(); ++index)
    rows[index] = {feds[index], header().fault_names[codes[index]]};
  std::ranges::sort(rows);
  return rows;
}

ResultBatch select_events(const BatchReader& reader, const std::vector<std::size_t>& rows, bool with_raw) {
  BatchHeader header = reader.header();
  if (!with_raw)
    std::erase_if(header.columns,
                  [](const ColumnInfo& column) { return column.group() == "raw" || column.name == "events.raw"; });
  const auto body = std::make_shared<ByteVector>();
  for (ColumnInfo& column : header.columns) {
    const std::size_t offset = body->size();
    for (u32 new_row = 0; new_row < rows.size(); ++new_row) {
      const Bytes bytes = reader.bytes(column, rows[new_row]);
      if (column.name != "faults.row") {
        append_bytes(*body, bytes);
        continue;
      }
      for (std::size_t fault = 0; fault < bytes.size() / sizeof new_row; ++fault) append(*body, new_row);
    }
    column.offset = offset;
    column.count = (body->size() - offset) / column.width();
    body->resize(round_up(body->size(), column_alignment));
  }
  return {std::move(header), *body, body};
}

}  // namespace trigfarm
