#pragma once

#include <condition_variable>

#include "emulator/injector.hpp"
#include "emulator/playlist.hpp"

namespace trigfarm::emulator {

/// Plays a playlist from several sources, each on a thread. Sending starts when a node first subscribes.
class Emulator {
 public:
  struct Options {
    std::vector<std::string> addresses;
    u16 slices = 1;
    double rate_hz = 0;                         ///< 0 is as fast as the nodes take them.
    std::size_t budget_bytes = 256 * mebibyte;  ///< For all sources together.
    FaultRates faults;
    u64 seed = 1;
    Security security;
  };

  Emulator(Options options, const Playlist& playlist);
  /// Gives up whatever is unacknowledged.
  ~Emulator();

  /// All sources stop after the same event, and end the run.
  void finish_early();
  /// Whether all has been sent and acknowledged. Rethrows whatever stopped a source.
  bool wait_until_done(Seconds timeout);
  /// Events that all sources have sent.
  [[nodiscard]] u64 sent() const;

 private:
  struct Unit;
  void play(Unit& unit, const std::stop_token& stop);
  void wait_for_turn(Unit& unit, const std::stop_token& stop);
  [[nodiscard]] bool claim_next(Unit& unit);

  Options options_;
  Network network_;
  std::vector<std::unique_ptr<Unit>> units_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::size_t running_ = 0;
  std::exception_ptr failure_;
  std::optional<Clock::time_point> start_;
  std::atomic<u64> last_event_{UINT64_MAX};  ///< How many events to send, once finish_early() has decided.
  std::vector<std::jthread> threads_;
};

}  // namespace trigfarm::emulator
