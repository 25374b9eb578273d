#pragma once

#include "common/thread_pool.hpp"
#include "results/table.hpp"

namespace trigfarm::cli {

/// Prints a table to standard output, in the order given. Events are turned into text on all cores.
class CsvOutput {
 public:
  CsvOutput(const Table& table, bool with_ids);

  void add(const std::shared_ptr<const BatchReader>& batch, std::size_t row);
  void add(ResultBatch batch);
  /// Call at the end. The header line goes out with the first call.
  void flush();

 private:
  struct Piece {
    std::vector<std::pair<std::shared_ptr<const BatchReader>, std::size_t>> events;
    std::size_t bytes = 0;
    CsvWriter text;
  };

  const Table* table_;
  bool with_ids_;
  std::string header_;
  ThreadPool pool_{available_cores()};
  std::vector<Piece> pieces_;
  std::size_t filling_ = 0;
};

}  // namespace trigfarm::cli
