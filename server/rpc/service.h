// What all calls share.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "server/backend/backend.h"

namespace tensorops::server {

struct Limits {
  int max_rank = 64;
  int max_steps = 1024;
  int64_t max_message_bytes = 0;  // By default, it follows from the memory limit.
  int max_streams = 1024;
  absl::Duration idle_timeout = absl::Minutes(5);
  absl::Duration request_id_lifetime;
};

// A request that has been answered or refused. `method` and `operation` come from short lists of
// literals, and never from the peer.
struct Report {
  absl::string_view method;
  absl::string_view operation;
  absl::string_view peer;
  absl::Status status;
  absl::Duration duration;
};

// Thread-safe.
class Monitor {
 public:
  virtual ~Monitor() = default;
  virtual void OnRequest(const Report& report) = 0;
  virtual void OnBytesReceived(int64_t count) = 0;
  virtual void OnBytesSent(int64_t count) = 0;
  virtual void OnOpenCalls(int change) = 0;
};

struct Service {
  Backend& backend;
  Monitor& monitor;
  MemoryPool& pool;
  Limits limits;
  int threads = 1;

  std::atomic<bool> healthy = true;
  std::atomic<bool> draining = false;  // No new request is taken.
};

}  // namespace tensorops::server
