// A histogram of latencies, in constant memory.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/time/time.h"

namespace tensorops::cli {

class LatencyHistogram {
 public:
  struct Bin {
    absl::Duration below;
    int64_t count = 0;
  };

  void Add(absl::Duration latency);
  void Merge(const LatencyHistogram& other);

  int64_t count() const { return count_; }
  absl::Duration max() const { return max_; }

  // Returns an estimate that is never below the true percentile, and less than 1% above it.
  absl::Duration Percentile(double percent) const;

  // Returns a bin for each power of two of nanoseconds, from the lowest latency to the highest.
  std::vector<Bin> PowerOfTwoBins() const;

 private:
  std::vector<int64_t> counts_;
  int64_t count_ = 0;
  absl::Duration max_;
};

}  // namespace tensorops::cli
