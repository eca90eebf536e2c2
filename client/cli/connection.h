// The client that the global flags ask for.
#pragma once

#include <memory>

#include "client/cli/arguments.h"
#include "client/cpp/client.h"

namespace tensorops::cli {

absl::StatusOr<std::unique_ptr<client::Client>> Connect(const GlobalArguments& global);

// With the timeout, and ended by a signal.
client::CallOptions CallOptionsOf(const GlobalArguments& global);

}  // namespace tensorops::cli
