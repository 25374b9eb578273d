#include "child.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "common/error.hpp"

namespace trigfarm::bench {

Child::Child(std::vector<std::string> arguments) : name_{arguments.front()} {
  arguments.insert(arguments.begin(), "trigfarm");
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_ = ::fork();
  if (pid_ < 0) fail_errno("cannot start trigfarm {}", name_);
  if (pid_ > 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::execv("/proc/self/exe", argv.data());
  ::_exit(127);
}

Child::~Child() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Child::require_running() {
  if (pid_ != 0 && ::waitpid(pid_, nullptr, WNOHANG) == 0) return;
  pid_ = 0;
  fail("trigfarm {} has ended", name_);
}

void Child::signal(int number) const {
  if (pid_ != 0) ::kill(pid_, number);
}

double Child::peak_memory_mib() const {
  std::ifstream status{fmt::format("/proc/{}/status", pid_)};
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

double Child::cpu_seconds() const {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(pid_, &clock) != 0 || ::clock_gettime(clock, &time) != 0)
    fail("cannot read the CPU time of trigfarm {}", name_);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

}  // namespace trigfarm::bench
