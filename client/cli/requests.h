// Requests from files and from flags.
#pragma once

#include <optional>
#include <string>

#include "client/cli/arguments.h"
#include "client/cpp/client.h"
#include "client/cpp/schema.h"

namespace tensorops::cli {

// A request in protobuf's JSON form. NAME=FILE or NAME=LITERAL adds an input, or gives the values
// of one that the file declares. With `types_only`, a declared input may stay without values.
absl::StatusOr<client::Request> ReadRequest(const RequestFile& file, bool types_only = false);

// A request of one step. `server` tells a stored operand's dtype, which literals take on; it is
// null for a local run.
absl::StatusOr<client::Request> BuildRequest(const client::OperationSchema& operation,
                                             const OperationArguments& arguments,
                                             client::Client* server,
                                             const client::CallOptions& options);

// Adds each NAME=VERSION.
absl::Status AddVersions(const Strings& conditions,
                         google::protobuf::Map<std::string, uint64_t>& versions);

}  // namespace tensorops::cli
