// Turns a folder of format 1 into one of the present format.
//
// The new files are written beside the old ones, and replacing the head then switches the folder
// over in one step. Until then, a crash or a full disk leaves a folder that the old release opens.
#pragma once

#include "absl/status/status.h"
#include "core/parallel/context.h"
#include "server/disk/folder.h"
#include "server/disk/options.h"

namespace tensorops::server::format1 {

absl::Status Migrate(Folder& folder, const DiskTuning& tuning, const Context& context);

// Removes what is left of format 1. The folder's new head must be durable.
absl::Status RemoveOldFiles(const Folder& folder);

}  // namespace tensorops::server::format1
