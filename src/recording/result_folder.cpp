#include "recording/result_folder.hpp"

#include <fmt/chrono.h>

#include "common/random_id.hpp"

namespace trigfarm {
namespace {

constexpr u64 full_file_bytes = 1024 * mebibyte;

}  // namespace

ResultFolder::ResultFolder(fs::path folder) : folder_{std::move(folder)} {
  if (fs::create_directories(folder_)) sync_folder(fs::absolute(folder_ / ".."));
}

void ResultFolder::append(const ResultBatch& batch) {
  if (file_ && file_->size() >= full_file_bytes) close();
  if (!file_) {
    const std::tm now = fmt::gmtime(std::time(nullptr));
    file_.emplace(folder_ / fmt::format("results-{:%Y%m%dT%H%M%SZ}-{:08x}{}", now, static_cast<u32>(random_id()),
                                        result_file_ending));
  }
  file_->append(batch);
}

void ResultFolder::sync() {
  if (file_) file_->sync();
}

void ResultFolder::close() {
  if (file_) file_->close();
  file_.reset();
}

}  // namespace trigfarm
