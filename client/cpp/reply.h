// What comes back for a request.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/program/program.h"
#include "proto/wire/payload.h"

namespace tensorops::client {

// Takes a reply's outputs as they arrive, so that they need not fit in memory.
class OutputSink {
 public:
  virtual ~OutputSink() = default;

  // A retry calls this again, and the bytes then start over.
  virtual absl::Status Begin(absl::Span<const NamedType> outputs) = 0;

  // The next of the outputs' row-major bytes, which are joined in order.
  virtual absl::Status Append(const wire::Pieces& bytes) = 0;
};

struct Reply {
  std::vector<NamedTensor> outputs;
  std::vector<std::pair<Name, uint64_t>> versions;  // Sorted by name. Shards give none.
  // The write had been applied already, by an earlier try. It has no outputs.
  bool replayed = false;
  // For each append step, the index of its first new row, even if the write was replayed.
  std::vector<int64_t> first_rows;
};

}  // namespace tensorops::client
