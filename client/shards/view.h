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
  // The whole tensor, which must outlive the view.
  explicit View(const Table& table);

  const Table& table() const { return *table_; }
  TensorType type() const;

  // `box` has been checked, and has all its lists.
  View Narrowed(const Box& box) const;

  // The same elements, as one row if they are a scalar.
  View AtLeast1D() const;

  // These are for a view that has rows and elements. The segments are in the order of its rows.
  Segments segments() const;
  // The segment as a box in its shard's rows.
  Box BoxOf(const Segment& segment) const;
  // Starts a piece, whose `output` names the segment.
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

// With each dimension along which it only repeats cut down to 1, for the shard to broadcast again.
Tensor Unbroadcast(const Tensor& tensor);

}  // namespace tensorops::shards
