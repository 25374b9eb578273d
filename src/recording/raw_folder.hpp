#pragma once

#include <map>

#include "common/file.hpp"
#include "readout/frd.hpp"
#include "results/repeat_filter.hpp"

namespace trigfarm {

/// Writes events as FRD files, each once, in the folders and with the end marks that CMSSW expects.
class RawFolder {
 public:
  /// Completes the files that an earlier process left open, and notes which events are there.
  RawFolder(fs::path root, u16 slices);

  /// If it throws, as on a full disk, nothing has changed and the call may be repeated.
  void add(const Record& record);
  /// A lumi section is closed when every slice has gone beyond it. A lumi of `run_over` ends the run.
  void advance(u32 slice, Section section);
  void sync();
  /// Completes the open files, but ends no lumi section.
  void close();

  static constexpr u32 run_over = 0xFFFF'FFFF;

 private:
  struct OpenFile {
    File file;
    u64 size = frd_file_header_bytes;
    u32 events = 0;
  };

  struct Lumi {
    std::optional<OpenFile> open;
    u32 next_index = 0;
    u64 files = 0;
    u64 events = 0;
    u64 bytes = 0;
    bool ended = false;

    void count(const OpenFile& completed) {
      ++files;
      events += completed.events;
      bytes += completed.size;
    }
  };

  [[nodiscard]] fs::path run_folder(u32 run) const;
  void recover(const fs::path& path, bool was_open);
  void complete(Section section, Lumi& lumi) const;
  void write_mark(Section section, std::string_view kind, const std::vector<u64>& data) const;
  void end_run(u32 run);

  fs::path root_;
  std::vector<Section> progress_;
  std::map<Section, Lumi> lumis_;
  RepeatFilter written_;
};

}  // namespace trigfarm
