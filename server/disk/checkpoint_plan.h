// Decides which extents a checkpoint writes next, and how far writers may run ahead of it.
//
// Rewriting the dirty extents costs their size, and a log of that length costs as much. So that is
// the log's target length, within its limit. Each dirty extent then has a deadline: the log's
// volume at which it would pin more than the target. Checkpoints start early enough to meet every
// deadline at an even pace, of so many bytes for each byte logged, and so never work in a burst.
#pragma once

#include <cstdint>
#include <vector>

#include "server/disk/inventory.h"

namespace tensorops::server {

struct LogBounds {
  int64_t least = 0;  // A log shorter than this is not worth a checkpoint.
  int64_t limit = 0;  // Writers are slowed so that it stays below this.
};

struct CheckpointPlan {
  std::vector<Inventory::Candidate> batch;  // The oldest dirty extents.
  int64_t due_volume = 0;                   // The batch should start when the log reaches this.
  int64_t allowed_volume = 0;               // Writers must wait past this, until checkpoints go on.
  double pace = 1;                          // Bytes of extents for each byte of log.
};

class CheckpointPlanner {
 public:
  // `volume` is the log's. A batch is at most `batch_bytes`, unless it is one extent.
  CheckpointPlan Plan(std::vector<Inventory::Candidate> dirty, int64_t volume, LogBounds bounds,
                      int64_t batch_bytes);

 private:
  // The dirty bytes to plan for. They fall only as fast as the log grows, or each batch would
  // shorten the target and so make the next one due.
  int64_t planned_bytes_ = 0;
  int64_t last_volume_ = 0;
};

}  // namespace tensorops::server
