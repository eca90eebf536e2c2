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

  // Never below the true value, and less than 1% above it.
  absl::Duration Percentile(double percent) const;

  // One bin for each doubling, from the first that has a latency to the last.
  std::vector<Bin> PowerOfTwoBins() const;

 private:
  std::vector<int64_t> counts_;
  int64_t count_ = 0;
  absl::Duration max_;
};

}  // namespace tensorops::cli
