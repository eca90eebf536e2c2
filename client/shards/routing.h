// From indices to rows, and from rows to the shards that hold them.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "client/shards/view.h"

namespace tensorops::shards {

inline constexpr int64_t kOutside = -1;

// Allocates an uninitialised tensor of i64.
absl::StatusOr<Tensor> NewIndices(DimSpan shape, const Context& context);

// Copies indices of any dtype and layout into a new vector of i64, which the caller may change.
absl::StatusOr<Tensor> FlatIndices(const Tensor& indices, const Context& context);

// Returns the `window` row numbers from each start, one window after another, with the index rule
// applied. A row that the rule skips or fills is kOutside.
absl::StatusOr<Tensor> RowsAt(const Tensor& starts, int64_t window, int64_t row_count,
                              const IndexRule& rule, const Context& context);

// A stable sort of row numbers by the segment that holds them. Rows of one segment keep their
// order, so that a shard applies updates as one server would.
class Routing {
 public:
  // Leaves out the rows that are kOutside.
  static absl::StatusOr<Routing> Of(const Tensor& rows, const Segments& segments,
                                    const Context& context);

  // The range of the sorted rows that a segment holds.
  Range share(size_t segment) const { return {edges_[segment], edges_[segment + 1]}; }
  int64_t size() const { return edges_.back(); }

  // Where each sorted row was among the given ones.
  absl::Span<const int64_t> sources() const { return sources_.span<const int64_t>(); }

  // Whether sorting changes nothing.
  bool in_order() const { return in_order_; }

  // Sort reorders `values`, which has an entry along its first dimension for each given row. Unsort
  // is the inverse, and gives `fill_value` to the rows that were left out.
  absl::StatusOr<Tensor> Sort(const Tensor& values, const Context& context) const;
  absl::StatusOr<Tensor> Unsort(const Tensor& sorted, const Tensor& fill_value,
                                const Context& context) const;

 private:
  Dims edges_;
  Tensor sources_;
  Tensor places_;  // Each given row's position among the sorted ones, or kOutside.
  bool in_order_ = true;
};

}  // namespace tensorops::shards
