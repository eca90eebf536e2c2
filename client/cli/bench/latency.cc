#include "client/cli/bench/latency.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace tensorops::cli {
namespace {

// The buckets are log-linear, as in HdrHistogram: each power of two of nanoseconds is cut into
// 2^kBits equal buckets.
constexpr int kBits = 7;
constexpr size_t kPerDoubling = 1 << kBits;

size_t BucketOf(uint64_t nanoseconds) {
  const int shift = std::max(0, static_cast<int>(std::bit_width(nanoseconds)) - kBits - 1);
  return shift * kPerDoubling + (nanoseconds >> shift);
}

absl::Duration EndOf(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket / kPerDoubling, 1) - 1;
  return absl::Nanoseconds(static_cast<int64_t>((bucket - shift * kPerDoubling + 1) << shift));
}

}  // namespace

void LatencyHistogram::Add(absl::Duration latency) {
  const size_t bucket = BucketOf(std::max<int64_t>(absl::ToInt64Nanoseconds(latency), 0));
  if (bucket >= counts_.size()) counts_.resize((bucket / kPerDoubling + 1) * kPerDoubling);
  ++counts_[bucket];
  ++count_;
  max_ = std::max(max_, latency);
}

void LatencyHistogram::Merge(const LatencyHistogram& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (size_t i = 0; i < other.counts_.size(); ++i) counts_[i] += other.counts_[i];
  count_ += other.count_;
  max_ = std::max(max_, other.max_);
}

absl::Duration LatencyHistogram::Percentile(double percent) const {
  auto rank = static_cast<int64_t>(std::ceil(static_cast<double>(count_) * percent / 100));
  for (size_t i = 0; i < counts_.size(); ++i) {
    rank -= counts_[i];
    if (rank <= 0) return std::min(EndOf(i), max_);
  }
  return max_;
}

std::vector<LatencyHistogram::Bin> LatencyHistogram::PowerOfTwoBins() const {
  std::vector<Bin> bins;
  for (size_t i = 0; i < counts_.size(); i += kPerDoubling) {
    const int64_t count = std::accumulate(&counts_[i], &counts_[i] + kPerDoubling, int64_t{0});
    if (count > 0 || !bins.empty()) bins.push_back({EndOf(i + kPerDoubling - 1), count});
  }
  return bins;
}

}  // namespace tensorops::cli
