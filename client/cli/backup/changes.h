// How an incremental backup holds a tensor. Its earlier bytes are cut, or extended with zeros, to
// the new size, and then overwritten by runs of changed blocks:
//
//   | offset: i64 | size: i64 | `size` bytes | offset: i64 | size: i64 | ...
//
// The integers are little-endian, and the runs are in order and do not overlap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/wire/payload.h"

namespace tensorops::cli {

// The runs that turn `before` into `after`, which have one size and start at a tensor's `offset`.
std::string EncodeChanges(int64_t offset, wire::Bytes before, wire::Bytes after);

// Applies one tensor's runs to a part of it at a time.
class ChangeReader {
 public:
  // Fills `bytes` from the encoded runs, starting at a position in them.
  using ReadRuns = absl::FunctionRef<absl::Status(int64_t position, absl::Span<std::byte> bytes)>;

  // `bytes` start at the tensor's `offset`, and the runs take `encoded_size` bytes.
  absl::Status Apply(int64_t offset, absl::Span<std::byte> bytes, int64_t encoded_size,
                     ReadRuns read);

 private:
  // For each offset at which a part has ended, the position of the first run that reaches past it.
  // An upload to shards reads at several places in turn, and a retry goes back.
  std::map<int64_t, int64_t> resume_at_;
};

}  // namespace tensorops::cli
