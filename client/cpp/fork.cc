#include "client/cpp/fork.h"

#include <grpc/grpc.h>
#include <pthread.h>

#include <atomic>

#include "core/base/failure.h"

namespace tensorops::client {
namespace {

std::atomic<bool> forked_after_use = false;

}  // namespace

void WatchForForks() {
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork(nullptr, nullptr, [] { forked_after_use = true; });
}

bool ForkedAfterUse() { return forked_after_use; }

absl::Status CheckNotForked() {
  if (!forked_after_use) return absl::OkStatus();
  return WithFailure(
      absl::FailedPreconditionError(
          "this process was forked after its parent used gRPC, which cannot survive that: start "
          "workers with \"spawn\" or \"forkserver\" (in PyTorch, "
          "DataLoader(multiprocessing_context=\"spawn\")), or fork before the first call"),
      {Cause::kForked, WriteOutcome::kNotApplied});
}

void NoticeOtherGrpcUsers() {
  if (!forked_after_use && grpc_is_initialized() != 0) WatchForForks();
}

}  // namespace tensorops::client
