// Requests from files.
#pragma once

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cpp/client.h"

namespace tensorops::cli {

// Reads a request in protobuf's JSON form. Each NAME=FILE or NAME=LITERAL of `file.inputs` adds an
// input, or gives the values of one that the file declares. With `types_only`, a declared input may
// stay without values.
absl::StatusOr<client::Request> ReadRequest(const RequestFile& file, bool types_only = false);

}  // namespace tensorops::cli
