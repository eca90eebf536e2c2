// Prometheus metrics.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/backend/backend.h"
#include "server/rpc/service.h"

namespace tensorops::server {

// Serves /metrics for as long as it lives.
class MetricsEndpoint {
 public:
  virtual ~MetricsEndpoint() = default;
  virtual int port() const = 0;
};

class Metrics : public Monitor {
 public:
  static std::unique_ptr<Metrics> Create();

  virtual void OnSync(absl::Duration duration) = 0;
  virtual void OnCheckpoint(absl::Duration duration) = 0;

  // This, `backend` and `pool` must outlive the endpoint.
  virtual absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Expose(const std::string& address,
                                                                  Backend& backend,
                                                                  const MemoryPool& pool) = 0;
};

}  // namespace tensorops::server
