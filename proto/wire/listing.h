// Pages of a listing.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/program/stored.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::wire {

void EncodeListing(const Listing& listed, v1::StoredTensor& message);
absl::StatusOr<Listing> DecodeListing(const v1::StoredTensor& message);

// Gives, in order, up to `count` of the tensors that have the prefix and come after a name.
using Lister = absl::FunctionRef<absl::StatusOr<std::vector<Listing>>(
    const Name& prefix, const Name& after, int count)>;

absl::StatusOr<v1::ListTensorsResponse> ListPage(const v1::ListTensorsRequest& request,
                                                 Lister list);

}  // namespace tensorops::wire
