#include "server/disk/checkpoint_plan.h"

#include <algorithm>
#include <utility>

namespace tensorops::server {
namespace {

// Checkpoints aim this much faster than they must, and this far below the log's limit, so that
// writers feel no small delay of theirs.
constexpr double kPaceMargin = 1.25;
constexpr double kLeastPaceMargin = 1.05;
constexpr double kTargetOfLimit = 0.9;

// With the log itself, this keeps the bytes written below 4 for each byte changed.
constexpr double kMostUsualPace = 2.9;

}  // namespace

CheckpointPlan CheckpointPlanner::Plan(std::vector<Inventory::Candidate> dirty, int64_t volume,
                                       LogBounds bounds, int64_t batch_bytes) {
  std::ranges::sort(dirty, {}, &Inventory::Candidate::dirty_volume);
  int64_t bytes = 0;
  for (const Inventory::Candidate& extent : dirty) bytes += extent.bytes;
  planned_bytes_ = std::max(bytes, planned_bytes_ - (volume - std::exchange(last_volume_, volume)));
  const auto dirty_bytes = static_cast<double>(planned_bytes_);
  const double target = std::min(std::max(dirty_bytes, static_cast<double>(bounds.least)),
                                 kTargetOfLimit * static_cast<double>(bounds.limit));
  const double needed_pace = dirty_bytes / target;

  CheckpointPlan plan{
      .pace = std::max(std::clamp(kPaceMargin * needed_pace, kPaceMargin, kMostUsualPace),
                       kLeastPaceMargin * needed_pace)};
  // Each extent waits for the older ones, so the one with the least time to spare decides.
  int64_t earliest = volume;
  int64_t bytes_ahead = 0;
  for (const Inventory::Candidate& extent : dirty) {
    bytes_ahead += extent.bytes;
    earliest =
        std::min(earliest, extent.dirty_volume -
                               static_cast<int64_t>(static_cast<double>(bytes_ahead) / plan.pace));
    if (plan.batch.empty() || bytes_ahead <= batch_bytes) plan.batch.push_back(extent);
  }
  plan.due_volume = earliest + static_cast<int64_t>(target);
  plan.allowed_volume = earliest + bounds.limit;
  return plan;
}

}  // namespace tensorops::server
