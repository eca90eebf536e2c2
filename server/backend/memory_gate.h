// Decides who gets memory when there is too little: who waits, who is refused and who gives way.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/tensor/memory_pool.h"
#include "server/base/caller.h"

namespace tensorops::server {

class MemoryGate {
 public:
  // What holds memory for longer than a request does.
  struct Holders {
    std::function<int64_t()> stored_bytes = [] { return 0; };
    // Frees some, if that could make room for a size. Returns whether it has.
    std::function<bool(int64_t)> shed = [](int64_t /*size*/) { return false; };
  };

  MemoryGate(MemoryPool& pool, absl::Duration max_wait, Holders holders)
      : pool_(pool), max_wait_(max_wait), holders_(std::move(holders)) {}

  // Waits briefly, so the caller must hold no lock. What can fit only after a delete is refused at
  // once.
  absl::StatusOr<Reservation> Reserve(int64_t size, const Caller& caller);

  int64_t waiting() const { return waiting_; }

 private:
  MemoryPool& pool_;
  const absl::Duration max_wait_;
  const Holders holders_;
  std::atomic<int64_t> waiting_ = 0;
  std::atomic<int64_t> held_bytes_ = 0;  // By those that wait.
};

}  // namespace tensorops::server
