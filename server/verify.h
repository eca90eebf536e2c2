// tensorops-server --verify.
#pragma once

#include "absl/status/status.h"
#include "server/flags.h"

namespace tensorops::server {

// Checks every checksum of the data folder, changes nothing in it, and prints what it holds.
absl::Status VerifyFolder(const Flags& flags);

}  // namespace tensorops::server
