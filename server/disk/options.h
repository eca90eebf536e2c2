// How a data folder is kept.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/time/time.h"
#include "server/disk/file_system.h"

namespace tensorops::server {

// Sizes at which the disk layer changes method. Tests shrink them to reach every path with little
// data. A folder keeps the extent size that it was made with; the others may change at any start.
struct DiskTuning {
  int64_t extent_bytes = 16 << 20;  // A power of two.
  int64_t frame_bytes = 4 << 20;    // The most that one sync of the log writes.
  int64_t least_segment_bytes = 1 << 20;
  int64_t most_segment_bytes = 64 << 20;
  // A new tensor up to this size goes into the log, which spares it the syncs of a file and folder.
  int64_t most_logged_tensor_bytes = 2 << 20;
  // Larger changes go to files of their own, so that other writers do not wait for them.
  int64_t most_record_bytes = 32 << 20;
  // The log may grow to this size, or to half that of the tensors, if the disk has room.
  int64_t least_log_limit = int64_t{4} << 30;
  absl::Duration idle_time = absl::Seconds(5);  // With no write for this long, space is given back.
};

struct DiskOptions {
  Path data_dir;
  // A log shorter than this is not worth a checkpoint.
  int64_t checkpoint_bytes = 64 << 20;
  // Told how long each one took.
  std::function<void(absl::Duration)> on_sync = [](absl::Duration) {};
  std::function<void(absl::Duration)> on_checkpoint = [](absl::Duration) {};
  FileSystem* files = &SystemFiles();
  DiskTuning tuning;
};

}  // namespace tensorops::server
