#include "server/signals.h"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <initializer_list>

namespace tensorops::server {
namespace {

enum class Phase : uint8_t { kStarting, kServing, kStopping };

std::atomic<Phase> phase = Phase::kStarting;
sem_t stop_requests;

void OnStopSignal(int number) {
  const Phase now = phase;
  if (now == Phase::kStarting) _exit(0);
  if (now == Phase::kStopping && number == SIGINT) _exit(128 + number);
  sem_post(&stop_requests);
}

}  // namespace

void HandleSignals() {
  sem_init(&stop_requests, 0, 0);
  struct sigaction action{};
  action.sa_handler = OnStopSignal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGTERM, SIGINT}) sigaction(number, &action, nullptr);
  // A closed terminal or pipe, or a limit on file sizes, is no reason to stop serving.
  for (const int number : {SIGHUP, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
}

void AwaitStopSignal(absl::FunctionRef<void()> announce) {
  phase = Phase::kServing;
  announce();
  while (sem_wait(&stop_requests) != 0) {
  }
  phase = Phase::kStopping;
}

}  // namespace tensorops::server
