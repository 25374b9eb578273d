#include "cli/runtime.hpp"

#include <malloc.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/error.hpp"

// From libsystemd, whose conda package has no headers.
extern "C" int sd_notify(int unset_environment, const char* state);

namespace trigfarm::cli {
namespace {

using namespace std::chrono_literals;

/// A log line, in which no text can pass for another line or steer a terminal.
class LineFormatter : public spdlog::formatter {
 public:
  explicit LineFormatter(bool to_journal) : to_journal_{to_journal} {}

  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& out) override {
    constexpr std::array syslog_priorities{7, 7, 6, 4, 3, 2, 7};
    if (to_journal_) {
      fmt::format_to(std::back_inserter(out), "<{}>", syslog_priorities.at(message.level));
    } else {
      prefix_.format(message, out);
    }
    for (const char letter : message.payload) out.push_back(harmless(letter));
    out.push_back('\n');
  }

  [[nodiscard]] std::unique_ptr<formatter> clone() const override {
    return std::make_unique<LineFormatter>(to_journal_);
  }

 private:
  bool to_journal_;
  spdlog::pattern_formatter prefix_{"%T.%e %l: ", spdlog::pattern_time_type::local, ""};
};

bool logs_to_journal() {
  const char* const stream = std::getenv("JOURNAL_STREAM");
  struct stat own{};
  return stream != nullptr && ::fstat(STDERR_FILENO, &own) == 0 &&
         fmt::format("{}:{}", own.st_dev, own.st_ino) == stream;
}

sigset_t taken_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

}  // namespace

void set_up_process() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("trigfarm"));
  spdlog::set_formatter(std::make_unique<LineFormatter>(logs_to_journal()));
  // ZeroMQ allocates each message. Handing that memory back to the kernel each time would cost more than copying it.
  ::mallopt(M_MMAP_THRESHOLD, 16 * mebibyte);
  ::mallopt(M_TRIM_THRESHOLD, 128 * mebibyte);
  ::mallopt(M_TOP_PAD, 64 * mebibyte);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;  // Each source takes four descriptors in each lane.
  ::setrlimit(RLIMIT_NOFILE, &files);
}

void print(std::string_view text) {
  if (!text.empty() && std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
    fail_errno("cannot write to standard output");
}

void flush_output() {
  if (std::fflush(stdout) != 0) fail_errno("cannot write to standard output");
}

char harmless(char letter) { return std::iscntrl(static_cast<unsigned char>(letter)) != 0 ? '?' : letter; }

Signals::Signals() {
  const sigset_t signals = taken_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Signal Signals::wait(Seconds timeout, bool alive) {
  if (alive && Clock::now() - fed_ >= 250ms) {
    notify_systemd("WATCHDOG=1");
    fed_ = Clock::now();
  }
  const sigset_t signals = taken_signals();
  const i64 nanoseconds = std::chrono::nanoseconds{clock_duration(timeout)}.count();
  const timespec time{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  const int signal = ::sigtimedwait(&signals, nullptr, &time);
  if (signal < 0) return Signal::none;
  return signal == SIGHUP ? Signal::reload : Signal::stop;
}

void notify_systemd(const std::string& state) {
  std::string line = state;
  std::ranges::replace(line, '\n', ' ');
  ::sd_notify(0, line.c_str());
}

Progress::Progress(bool wanted) : active_{wanted && ::isatty(STDERR_FILENO) != 0} {}

Progress::~Progress() {
  if (shown_) std::fputs("\r\033[K", stderr);
}

void Progress::show(u64 events, double share) {
  if (!active_ || Clock::now() - drawn_ < 200ms) return;
  drawn_ = Clock::now();
  shown_ = true;
  fmt::print(stderr, "\r\033[K{}{} events, {:.0f} a second", share > 0 ? fmt::format("{:3.0f}%  ", 100 * share) : "",
             events, static_cast<double>(events) / seconds_since(started_));
}

}  // namespace trigfarm::cli
