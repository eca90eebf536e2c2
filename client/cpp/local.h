// Runs requests in this process, with no server.
#pragma once

#include "client/cpp/client.h"

namespace tensorops::client {

// An input named "@name" stands for a stored tensor: a result of that name is written into its
// memory. Outputs share no memory with the inputs.
absl::StatusOr<Reply> ExecuteLocally(const Request& request, const CallOptions& options = {});

absl::StatusOr<v1::InferResponse> InferLocally(const Request& request);

}  // namespace tensorops::client
