#pragma once

#include <string>

#include "common/bytes.hpp"
#include "common/clock.hpp"

// What a process owes its surroundings: logs, signals, systemd and the terminal.
namespace trigfarm::cli {

void set_up_process();

/// These throw if standard output cannot be written.
void print(std::string_view text);
void flush_output();

/// A question mark in place of a control character, which could steer a terminal or start a line.
char harmless(char letter);

enum class Signal : u8 { none, stop, reload };

/// Takes SIGTERM, SIGINT and SIGHUP as calls. Make it before any thread, so that all inherit its mask.
class Signals {
 public:
  Signals();
  /// Also feeds systemd's watchdog, unless `alive` is false.
  Signal wait(Seconds timeout, bool alive = true);

 private:
  Clock::time_point fed_;
};

/// Such as READY=1. It does nothing outside systemd.
void notify_systemd(const std::string& state);

/// One line that is rewritten in place, if standard error is a terminal.
class Progress {
 public:
  explicit Progress(bool wanted = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `share` is how much of the whole is done, or 0 if that is unknown.
  void show(u64 events, double share);

 private:
  bool active_;
  bool shown_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_ = started_;
};

}  // namespace trigfarm::cli
