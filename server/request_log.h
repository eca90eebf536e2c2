// The log's lines for failed and slow requests.
#pragma once

#include <cstdint>

#include "absl/time/time.h"
#include "server/base/log.h"
#include "server/rpc/service.h"

namespace tensorops::server {

// Passes everything on to another monitor.
class RequestLog final : public Monitor {
 public:
  RequestLog(Monitor& next, absl::Duration slow_request)
      : next_(next), slow_request_(slow_request) {}

  void OnRequest(const Report& report) override {
    next_.OnRequest(report);
    if (report.status.ok() && report.duration < slow_request_) return;
    Log(LogLevel::kWarning, report.status.ok() ? "request was slow" : "request failed",
        {{"method", report.method},
         {"operation", report.operation},
         {"code", absl::StatusCodeToString(report.status.code())},
         {"duration", absl::FormatDuration(report.duration)},
         {"peer", report.peer},
         {"error", report.status.message()}});
  }

  void OnBytesReceived(int64_t count) override { next_.OnBytesReceived(count); }
  void OnBytesSent(int64_t count) override { next_.OnBytesSent(count); }
  void OnOpenCalls(int change) override { next_.OnOpenCalls(change); }

 private:
  Monitor& next_;
  const absl::Duration slow_request_;
};

}  // namespace tensorops::server
