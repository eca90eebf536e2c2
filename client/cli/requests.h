// Requests from flags.
#pragma once

#include <string>

#include "client/cli/arguments.h"
#include "client/cpp/client.h"
#include "proto/schema/schema.h"

namespace tensorops::cli {

// A request of one step. `server` tells a stored operand's dtype, which literals take on; it is
// null for a local run.
absl::StatusOr<client::Request> BuildRequest(const schema::OperationSchema& operation,
                                             const OperationArguments& arguments,
                                             client::Client* server,
                                             const client::CallOptions& options);

// Adds each NAME=VERSION.
absl::Status AddVersions(const Strings& conditions,
                         google::protobuf::Map<std::string, uint64_t>& versions);

}  // namespace tensorops::cli
