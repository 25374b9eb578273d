#include "cli/csv_output.hpp"

#include <fmt/core.h>

#include <utility>

#include "cli/runtime.hpp"

namespace trigfarm::cli {
namespace {

/// Of results, for one task.
constexpr std::size_t piece_bytes = mebibyte / 4;

}  // namespace

CsvOutput::CsvOutput(const Table& table, bool with_ids)
    : table_{&table},
      with_ids_{with_ids},
      header_{fmt::format("{}event,{}\n", with_ids ? "run,lumi," : "", table.header)},
      pieces_(std::size_t{2} * pool_.threads()) {}

void CsvOutput::add(const std::shared_ptr<const BatchReader>& batch, std::size_t row) {
  Piece& piece = pieces_[filling_];
  piece.events.emplace_back(batch, row);
  piece.bytes += batch->batch().body.size() / batch->events();
  if (piece.bytes >= piece_bytes && ++filling_ == pieces_.size()) flush();
}

void CsvOutput::add(ResultBatch batch) {
  const auto reader = std::make_shared<const BatchReader>(std::move(batch));
  for (std::size_t row = 0; row < reader->events(); ++row) add(reader, row);
}

void CsvOutput::flush() {
  pool_.for_each(std::min(filling_ + 1, pieces_.size()), [&](std::size_t index) {
    Piece& piece = pieces_[index];
    piece.bytes = 0;
    for (const auto& [batch, row] : std::exchange(piece.events, {})) {
      const EventKey key = batch->key(row);
      const std::string prefix =
          with_ids_ ? fmt::format("{},{},{}", key.run, batch->lumi(row), key.event) : std::to_string(key.event);
      table_->write(*batch, row, prefix, piece.text);
    }
  });
  filling_ = 0;
  print(std::exchange(header_, {}));
  for (Piece& piece : pieces_) {
    print(piece.text.text());
    piece.text.clear();
  }
}

}  // namespace trigfarm::cli
