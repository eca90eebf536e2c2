#include <atomic>
#include <csignal>

#include "client/cli/commands.h"

namespace tensorops::cli {
namespace {

std::atomic<int> caught = 0;

}  // namespace

void CatchSignals() {
  struct sigaction action {};
  action.sa_handler = [](int number) { caught = number; };
  action.sa_flags = SA_RESETHAND;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction old {};
    sigaction(number, nullptr, &old);
    // nohup and shells ask for a signal to be ignored.
    if (old.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

absl::Status CheckSignals() {
  return caught == 0 ? absl::OkStatus() : absl::CancelledError("interrupted");
}

int CaughtSignal() { return caught; }

}  // namespace tensorops::cli
