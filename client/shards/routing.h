// From indices to rows, and from rows to the shards that hold them.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "client/shards/view.h"

namespace tensorops::shards {

inline constexpr int64_t kOutside = -1;

// Uninitialised i64s.
absl::StatusOr<Tensor> NewIndices(DimSpan shape, const Context& context);

// Indices of any dtype and layout, as a vector of i64 that nothing else refers to.
absl::StatusOr<Tensor> FlatIndices(const Tensor& indices, const Context& context);

// The rows of the window at each start, one window after another. A row that the rule skips or
// fills is kOutside.
absl::StatusOr<Tensor> RowsAt(const Tensor& starts, int64_t window, int64_t row_count,
                              const IndexRule& rule, const Context& context);

// Rows in the order of their segments. Those of one segment keep their order, so that a shard
// applies updates as one server would.
class Routing {
 public:
  // Leaves out the rows that are kOutside.
  static absl::StatusOr<Routing> Of(const Tensor& rows, const Segments& segments,
                                    const Context& context);

  // Which of the sorted rows are a segment's.
  Range share(size_t segment) const { return {edges_[segment], edges_[segment + 1]}; }
  int64_t size() const { return edges_.back(); }

  // Where each sorted row was among the given ones.
  absl::Span<const int64_t> sources() const { return sources_.span<const int64_t>(); }

  // Whether sorting changes nothing.
  bool in_order() const { return in_order_; }

  // `values` has an entry along its first dimension for each given row, and so has Unsort's result.
  absl::StatusOr<Tensor> Sort(const Tensor& values, const Context& context) const;
  absl::StatusOr<Tensor> Unsort(const Tensor& sorted, const Tensor& fill_value,
                                const Context& context) const;

 private:
  Dims edges_;
  Tensor sources_;
  Tensor places_;  // Of each given row among the sorted ones, or kOutside.
  bool in_order_ = true;
};

}  // namespace tensorops::shards
