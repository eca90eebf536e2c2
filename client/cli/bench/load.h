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

  // The errors and wrong answers below include those of the warm-up.
  std::map<std::string, int64_t> errors;  // Counts, by the status code's name.
  absl::Status first_error;
  int64_t wrong = 0;
  absl::Status first_wrong;
};

// Runs the workload from `concurrency` callers. With a rate (an open loop), calls are sent on
// schedule whatever the server does, and timed from when they were due. Otherwise (a closed loop),
// each caller sends a call when it has an answer. A signal ends the run early.
Measurement ApplyLoad(const BenchArguments& arguments, int concurrency, absl::Duration timeout,
                      client::Client& server, Workload& workload);

}  // namespace tensorops::cli
