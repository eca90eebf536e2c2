// Reads a data folder back, checking all of it. A fault is DATA_LOSS, and names the file.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/parallel/context.h"
#include "server/disk/inventory.h"
#include "server/disk/log_reader.h"

namespace tensorops::server {

struct RecoveredTensor {
  TensorEntry entry;
  Tensor tensor;
  std::shared_ptr<const Attributes> attributes;  // Null if there are none.
};

struct Recovered {
  ManifestEntry manifest;
  Inventory inventory;
  LogTail tail;
  std::vector<RecoveredTensor> tensors;
};

// Loads the tensors, and passes on the entries about request ids. It changes nothing on disk.
absl::StatusOr<Recovered> Recover(const Folder& folder, const Context& context,
                                  absl::FunctionRef<void(const Entry&)> on_request_ids);

// Makes the same checks with little memory, and leaves `tensors` empty.
absl::StatusOr<Recovered> Verify(const Folder& folder);

// Makes what was recovered durable, since a process that was killed may have left bytes and names
// that a power cut could still take away. The files that it does not need become garbage.
absl::Status SettleRecovered(Folder& folder, Recovered& recovered);

}  // namespace tensorops::server
