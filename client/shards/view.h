// A strided box in a sharded tensor, and the reads and writes of a whole box.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/shards/shard_steps.h"
#include "client/shards/table.h"

namespace tensorops::shards {

// The rows of a view that one shard holds.
struct Segment {
  int shard = 0;
  Range rows;
};

using Segments = absl::InlinedVector<Segment, 8>;

class View {
 public:
  // Views the whole of `table`, which must outlive the view.
  explicit View(const Table& table);

  const Table& table() const { return *table_; }
  TensorType type() const;

  // Returns the view of a box within this one. `box` must have been checked, and must have its
  // offsets, sizes and strides as lists.
  View Narrowed(const Box& box) const;

  // Returns this view or, if it is a scalar, the same element as a vector of one.
  View AtLeast1D() const;

  // Returns the segments, in the order of the view's rows. This and the next two functions need a
  // view that is neither a scalar nor empty.
  Segments segments() const;
  // Returns the segment as a box within the rows that its shard stores.
  Box BoxOf(const Segment& segment) const;
  // Returns the first steps for the segment's shard, whose `output` names the segment's rows.
  ShardSteps StepsFor(const Segment& segment, const std::string& prefix) const;

 private:
  bool Drops(size_t dim) const;

  const Table* table_;
  Box box_;  // In the table's SplitShape.
};

ShardedRead ReadView(const View& view, const std::string& prefix);

// `update` broadcasts to the view's shape.
absl::StatusOr<ShardStepsList> UpdateView(const View& view, const Tensor& update,
                                          const UpdateRule& rule);

// A view of some of a tensor's rows.
Tensor RowsIn(const Tensor& tensor, Range rows);

// Returns the tensor with each broadcast dimension cut down to size 1, so that less is sent. The
// shard broadcasts it again.
Tensor Unbroadcast(const Tensor& tensor);

}  // namespace tensorops::shards
