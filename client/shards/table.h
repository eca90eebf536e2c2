// A tensor that is split by rows, and what each shard stores of it.
//
// A shard holds two ordinary tensors for it, which one request creates together: its rows, and a
// label that says which rows of which tensor they are. Every later request names the label's
// version in `if_versions`, so it runs only on the rows that it was planned for.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/ops/operations.h"
#include "core/parallel/context.h"

namespace tensorops::shards {

// The names under which a shard stores a tensor's rows and its label. Neither is the tensor's own
// name, so a client of that one server cannot take a part for the whole. Both preserve the order of
// names and their prefixes, for listings.
Name RowsName(absl::string_view name);
Name LabelName(absl::string_view name);

// Returns the shape that is split by rows: `shape`, except that a scalar counts as one row.
Dims SplitShape(DimSpan shape);

// The rows that one of `count` shards holds.
Range RowsOf(DimSpan shape, int shard, int count);

struct Label {
  int64_t shard = 0;
  int64_t count = 0;
  int64_t creation = 0;  // Tells a tensor from others that have had its name.
  // The version that the creation gave to the first shard's label; 0 in that label itself.
  uint64_t first_version = 0;
  TensorType type;  // The type of the whole tensor.

  // Derives `creation` from the request's id, so that it is the same on every retry, whichever
  // client makes it.
  static int64_t CreationOf(absl::string_view request_id);

  absl::StatusOr<Tensor> Encode() const;
  static std::optional<Label> Decode(const Tensor& tensor);
};

// A tensor as its labels last described it.
struct Table {
  Name name;
  TensorType type;
  int64_t creation = 0;
  std::vector<uint64_t> label_versions;  // By shard.

  int shard_count() const { return static_cast<int>(label_versions.size()); }

  friend bool operator==(const Table&, const Table&) = default;
};

using TablePtr = std::shared_ptr<const Table>;
using Tables = absl::InlinedVector<TablePtr, 2>;

}  // namespace tensorops::shards
