// What a request's program and the tensors that exist imply for how it is committed.
#pragma once

#include "absl/status/statusor.h"
#include "server/store/store_context.h"

namespace tensorops::server {

struct WriteKind {
  // INVALID_ARGUMENT if some of the tensors that it writes would be durable, and others not.
  // `updated` is UpdatedNamesOf the program.
  static absl::StatusOr<WriteKind> Of(const Request& request, const Names& updated, Lookup find);

  bool durable = false;  // The tensors that it writes are durable afterwards.
  // It needs a log record: those tensors are durable, or one of them takes a durable one's place.
  bool logged = false;
  bool needs_undo = false;  // Something can fail after it has changed a tensor in place.
};

}  // namespace tensorops::server
