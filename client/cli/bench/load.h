// Sends a workload's calls, and times them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "client/cli/bench/latency.h"
#include "client/cli/bench/workload.h"

namespace tensorops::cli {

struct Measurement {
  int concurrency = 0;
  absl::Duration elapsed;  // From the end of the warm-up to the last answer.
  int64_t succeeded = 0;
  int64_t bytes_sent = 0;
  int64_t bytes_received = 0;
  // Open loop: calls that were due, but still queued at the end. Their wait counts as latency.
  int64_t unsent = 0;
  LatencyHistogram latency;

  // These also count the warm-up.
  std::map<std::string, int64_t> errors;  // By code.
  absl::Status first_error;
  int64_t wrong = 0;
  absl::Status first_wrong;
};

// With a rate, calls are sent on schedule whatever the server does, and timed from when they were
// due. Otherwise each caller sends a call when it has an answer. A signal ends it early.
Measurement ApplyLoad(const BenchArguments& arguments, int concurrency, absl::Duration timeout,
                      client::Client& server, Workload& workload);

}  // namespace tensorops::cli
