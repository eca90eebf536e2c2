// Reads a data folder back into memory, checking all of it and changing none of it.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/parallel/context.h"
#include "server/disk/content_checksum.h"
#include "server/disk/folder.h"
#include "server/disk/tables.h"

namespace tensorops::server {

struct RecoveredTensor {
  TensorRow row;
  Tensor tensor;
  ContentChecksum checksum;
};

struct Recovered {
  std::vector<RecoveredTensor> tensors;
  FileIds files;  // Those of tensors, and spills.
  int64_t patch_bytes = 0;
};

// A fault is DATA_LOSS, and names the file.
absl::StatusOr<Recovered> Recover(const Folder& folder, Tables& tables, const Context& context);

}  // namespace tensorops::server
