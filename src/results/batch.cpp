#include "results/batch.hpp"

#include <nlohmann/json.hpp>

#include "common/error.hpp"

namespace trigfarm {

std::string to_json(const BatchHeader& header) {
  nlohmann::json head{{"version", result_format_version},
                      {"id", header.id},
                      {"node", header.node},
                      {"slice", header.slice},
                      {"backend", header.backend},
                      {"conditions", header.conditions},
                      {"fault_names", header.fault_names}};
  if (header.run_ended) head["run_ended"] = *header.run_ended;
  // The columns are most of the text, and a tree of them would cost more than a small batch's physics.
  std::string text = head.dump();
  text.back() = ',';
  text += R"("columns":[)";
  for (const ColumnInfo& column : header.columns) {
    text += fmt::format(R"({}{{"name":"{}","dtype":"{}","offset":{},"count":{}}})",
                        &column == header.columns.data() ? "" : ",", column.name, column.dtype, column.offset,
                        column.count);
  }
  return text + "]}";
}

BatchHeader parse_batch_header(std::string_view json) try {
  const auto head = nlohmann::json::parse(json);
  if (const auto version = head.at("version").get<i64>(); version != result_format_version) {
    fail("result format version {} is not {}; a newer trigfarm wrote it", version, result_format_version);
  }
  BatchHeader header;
  head.at("id").get_to(header.id);
  head.at("node").get_to(header.node);
  head.at("slice").get_to(header.slice);
  head.at("backend").get_to(header.backend);
  head.at("conditions").get_to(header.conditions);
  head.at("fault_names").get_to(header.fault_names);
  if (head.contains("run_ended")) header.run_ended = head.at("run_ended").get<u32>();
  // Names go into JSON and CSV text as they are.
  const auto require_plain = [](const std::string& name, std::string_view others) {
    const auto plain = [&](char letter) {
      return std::isalnum(static_cast<unsigned char>(letter)) != 0 || others.find(letter) != std::string_view::npos;
    };
    if (!std::ranges::all_of(name, plain))
      fail("a name in a batch header has characters other than letters and digits");
  };
  for (const std::string& name : header.fault_names) require_plain(name, "_");
  for (const auto& entry : head.at("columns")) {
    ColumnInfo& column = header.columns.emplace_back();
    entry.at("name").get_to(column.name);
    entry.at("dtype").get_to(column.dtype);
    entry.at("offset").get_to(column.offset);
    entry.at("count").get_to(column.count);
    require_plain(column.name, "_.");
    require_plain(column.dtype, "<|");
  }
  return header;
} catch (const nlohmann::json::exception& error) {
  fail("malformed batch header: {}", error.what());
}

}  // namespace trigfarm
