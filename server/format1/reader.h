// Reads the tensors of a folder of format 1 into memory, checking all of them.
//
// Each has a file of its raw bytes in "tensors", over which the database's patches are written.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/parallel/context.h"
#include "server/disk/recovery.h"
#include "server/format1/tables.h"

namespace tensorops::server::format1 {

// A fault is DATA_LOSS, and names the file.
absl::StatusOr<std::vector<RecoveredTensor>> ReadTensors(const Folder& folder, const Tables& tables,
                                                         const Context& context);

}  // namespace tensorops::server::format1
