#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <set>

#include "readout/raw_file.hpp"

namespace trigfarm::emulator {

/// An event to send, under the numbers to send it with.
struct Cue {
  const Event* event = nullptr;  ///< Null if there is none now. Valid until the next cue.
  EventKey key;
  u32 lumi = 0;
  bool recurs = false;  ///< The same event, at the same address, comes again.
  bool is_end = false;
};

/// Gives cues with ascending keys. Each source has its own, and all give the same.
using Feed = std::function<Cue()>;
using Playlist = std::function<Feed()>;

struct Numbering {
  std::optional<u64> events;  ///< By default, each event once.
  std::optional<u32> run;     ///< By default, the events' own.
  u64 events_per_lumi = 0;    ///< 0 keeps the events' own lumi sections.
};

/// Plays events in the order of their keys. Each keeps its number unless it is a repeat, or is looped to reach the
/// count; then it gets the next free one. Each run is looped in its turn.
Playlist loop_over(std::vector<Event> events, Numbering numbering);

/// The events of some files. Throws an Error for one that is cut short, for a source cannot send that.
std::vector<Event> read_events(const std::vector<fs::path>& files);

/// Plays the .raw files that are in a folder, and then those that appear, until an EoR file does.
Playlist follow_folder(const fs::path& folder);

}  // namespace trigfarm::emulator
