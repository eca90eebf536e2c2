// The dense tensor is a gather's result or a scatter's updates. Its dimensions along the indices
// are flattened into one, the batch, which gives the flat tensor. There are then two cases. If the
// indices choose rows, each entry of the batch is routed to its row's shard. If not, the window
// spans the rows: every shard gets all the indices, and its part of the window. Either way, the
// shards' shares lie one after another along the first dimension of what is called the joined
// tensor.
#include "client/shards/indexed.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "client/shards/routing.h"
#include "core/engines/copy/copy.h"
#include "core/ops/checks.h"

namespace tensorops::shards {
namespace {

// One shard's part of the flat tensor, and the index vectors for it.
struct Share {
  Segment segment;
  Range part;
  Tensor vectors;
};

class Flattening {
 public:
  static absl::StatusOr<Flattening> Of(const View& view, const Addressing& addressing,
                                       const Context& context) {
    Flattening flat(view.type().shape, addressing);
    RETURN_IF_ERROR(addressing.linear ? flat.Unravel(addressing, context)
                                      : flat.ReadIndices(addressing, context));
    RETURN_IF_ERROR(flat.Divide(view.segments(), context));
    return flat;
  }

  absl::Span<const Share> shares() const { return shares_; }

  Dims JoinedShape() const {
    Dims shape = FlatShape();
    if (routing_) shape[0] = routing_->size();
    return shape;
  }

  bool JoinedIsDense() const {
    return (!routing_ || routing_->in_order()) && std::ranges::is_sorted(order_);
  }

  absl::StatusOr<Tensor> ToJoined(const Tensor& dense, const Context& context) const {
    Layout layout{.offset = dense.layout().offset};
    for (const int64_t d : order_) {
      layout.shape.push_back(dense.shape()[d]);
      layout.strides.push_back(dense.layout().strides[d]);
    }
    Tensor flat = dense.View(layout);
    if (const std::optional<Layout> reshaped = layout.Reshaped(FlatShape())) {
      flat = dense.View(*reshaped);
    } else {
      ASSIGN_OR_RETURN(flat, Clone(flat, context));
      flat = flat.View(Layout::RowMajor(FlatShape()));
    }
    return routing_ ? routing_->Sort(flat, context) : flat;
  }

  absl::StatusOr<Tensor> ToDense(const Tensor& joined, const Tensor& fill_value,
                                 const Context& context) const {
    ASSIGN_OR_RETURN(const Tensor flat,
                     routing_ ? routing_->Unsort(joined, fill_value, context) : joined);
    Layout layout{dense_shape_, dense_shape_};
    int64_t stride = 1;
    for (auto d = order_.rbegin(); d != order_.rend(); ++d) {
      layout.strides[*d] = std::exchange(stride, stride * dense_shape_[*d]);
    }
    ASSIGN_OR_RETURN(const Tensor dense, Contiguous(flat.View(layout), context));
    return dense.View(Layout::RowMajor(dense_shape_));
  }

  // Whether the shards can run the operation as a take or a put, whose messages are shorter than a
  // gather's or a scatter's.
  bool IsAlongAxis() const {
    if (index_map_ != Dims{batch_place_} || window_dims_.size() + 1 != table_shape_.size()) {
      return false;
    }
    return std::ranges::all_of(window_dims_, [&](int64_t d) {
      return d != batch_place_ && window_[d] == table_shape_[d];
    });
  }

  Operation ReadOperation(const Share& share, const Tensor& fill_value,
                          ShardSteps& shard_steps) const {
    const Name indices =
        shard_steps.AddInput(IsAlongAxis() ? Column(share.vectors, 0) : share.vectors);
    const Name fill = shard_steps.AddInput(fill_value);
    if (IsAlongAxis()) return Take{shard_steps.output, indices, batch_place_, rule_, fill};
    Dims slice_sizes = window_;
    if (!routing_) slice_sizes[0] = share.part.size();
    return Gather{.operand = shard_steps.output,
                  .start_indices = indices,
                  .offset_dims = FlatWindowDims(),
                  .collapsed_slice_dims = CollapsedDims(),
                  .start_index_map = index_map_,
                  .slice_sizes = slice_sizes,
                  .index_rule = rule_,
                  .fill_value = fill};
  }

  Operation WriteOperation(const Share& share, const Names& targets,
                           absl::Span<const Tensor> joined, const UpdateRule& rule,
                           ShardSteps& shard_steps) const {
    if (IsAlongAxis() && targets.size() == 1) {
      const Name indices = shard_steps.AddInput(Column(share.vectors, 0));
      const Name updates = shard_steps.AddInput(Unbroadcast(RowsIn(joined[0], share.part)));
      return Put{targets[0], indices, updates, batch_place_, rule_, rule};
    }
    Scatter scatter{.inputs = targets,
                    .scatter_indices = shard_steps.AddInput(share.vectors),
                    .update_window_dims = FlatWindowDims(),
                    .inserted_window_dims = CollapsedDims(),
                    .scatter_dims_to_operand_dims = index_map_,
                    .index_rule = rule_,
                    .update_rule = rule};
    for (const Tensor& updates : joined) {
      scatter.updates.push_back(shard_steps.AddInput(RowsIn(updates, share.part)));
    }
    return scatter;
  }

 private:
  Flattening(Dims table_shape, const Addressing& addressing)
      : table_shape_(std::move(table_shape)),
        dense_shape_(addressing.DenseShape()),
        window_(table_shape_.size(), 1),
        rule_(addressing.rule) {
    Dims batch_dims;
    for (int64_t d = 0; d < std::ssize(addressing.dims); ++d) {
      const DenseDim& dim = addressing.dims[d];
      if (dim.index_dim != kNoDim) {
        batch_dims.push_back(d);
        batch_shape_.push_back(dim.size);
        continue;
      }
      order_.push_back(d);
      window_dims_.push_back(dim.table_dim);
      window_[dim.table_dim] = dim.size;
      if (batch_dims.empty()) ++batch_place_;
    }
    spans_rows_ =
        std::ranges::contains(window_dims_, 0) && !std::ranges::contains(addressing.index_map, 0);
    batch_place_ = spans_rows_ ? std::max<int64_t>(batch_place_, 1) : 0;
    order_.insert(order_.begin() + batch_place_, batch_dims.begin(), batch_dims.end());
    if (spans_rows_ || !std::ranges::contains(window_dims_, 0)) return;
    // A window of several rows may straddle shards, so each of its rows is routed by itself.
    window_dims_.erase(window_dims_.begin());
    window_rows_ = std::exchange(window_[0], 1);
  }

  static Tensor Column(const Tensor& vectors, int64_t k) {
    return vectors.View({{vectors.shape()[1]}, {1}, k * vectors.shape()[1]});
  }

  int64_t BatchSize() const { return ElementCount(batch_shape_) * window_rows_; }

  Dims FlatShape() const {
    Dims shape;
    for (const int64_t d : window_dims_) shape.push_back(window_[d]);
    shape.insert(shape.begin() + batch_place_, BatchSize());
    return shape;
  }

  Dims FlatWindowDims() const {
    Dims dims;
    for (int64_t d = 0; d <= std::ssize(window_dims_); ++d) {
      if (d != batch_place_) dims.push_back(d);
    }
    return dims;
  }

  Dims CollapsedDims() const {
    Dims dims;
    for (int64_t d = 0; d < std::ssize(table_shape_); ++d) {
      if (!std::ranges::contains(window_dims_, d)) dims.push_back(d);
    }
    return dims;
  }

  // Adds the index vectors' entry for table dimension `dim`. `starts` has the batch's shape. The
  // index rule is applied to rows here. For other dimensions the shard applies it, since they have
  // their full size there.
  absl::Status AddColumn(int64_t dim, const Tensor& starts, const Context& context) {
    Layout repeated = starts.layout();
    repeated.shape.push_back(window_rows_);
    repeated.strides.push_back(0);
    ASSIGN_OR_RETURN(Tensor column,
                     dim == 0 ? RowsAt(starts, window_rows_, table_shape_[0], rule_, context)
                              : FlatIndices(starts.View(repeated), context));
    const size_t place = dim == 0 ? 0 : columns_.size();
    columns_.insert(columns_.begin() + place, std::move(column));
    index_map_.insert(index_map_.begin() + place, dim);
    return absl::OkStatus();
  }

  // Adds an entry that counts 0, 1, ... along one dimension of the batch; or, with kNoDim, one that
  // is always 0.
  absl::Status AddIotaColumn(int64_t dim, int along, const Context& context) {
    ASSIGN_OR_RETURN(const Tensor counts,
                     NewIndices({along == kNoDim ? 1 : batch_shape_[along]}, context));
    std::ranges::iota(counts.span<int64_t>(), 0);
    Layout layout{batch_shape_, Dims(batch_shape_.size(), 0)};
    if (along != kNoDim) layout.strides[along] = 1;
    return AddColumn(dim, counts.View(layout), context);
  }

  absl::Status ReadIndices(const Addressing& addressing, const Context& context) {
    const Layout& indices = addressing.indices.layout();
    Layout starts{.shape = batch_shape_, .offset = indices.offset};
    for (const DenseDim& dim : addressing.dims) {
      if (dim.index_dim == kNoDim) continue;
      if (dim.table_dim != kNoDim) {
        RETURN_IF_ERROR(
            AddIotaColumn(dim.table_dim, static_cast<int>(starts.strides.size()), context));
      }
      starts.strides.push_back(indices.strides[dim.index_dim]);
    }
    for (const int64_t dim : addressing.index_map) {
      RETURN_IF_ERROR(AddColumn(dim, addressing.indices.View(starts), context));
      if (addressing.vector_dim != kNoDim) starts.offset += indices.strides[addressing.vector_dim];
    }
    if (spans_rows_ || std::ranges::contains(index_map_, 0)) return absl::OkStatus();
    return AddIotaColumn(0, kNoDim, context);
  }

  // Turns linear indices, which are row-major positions, into index vectors.
  absl::Status Unravel(const Addressing& addressing, const Context& context) {
    columns_.resize(table_shape_.size());
    index_map_.resize(table_shape_.size());
    std::ranges::iota(index_map_, 0);
    ASSIGN_OR_RETURN(columns_[0],
                     RowsAt(addressing.indices, 1, ElementCount(table_shape_), rule_, context));
    for (size_t d = table_shape_.size() - 1; d > 0; --d) {
      ASSIGN_OR_RETURN(columns_[d], NewIndices({BatchSize()}, context));
      int64_t* index = columns_[d].span<int64_t>().data();
      for (int64_t& position : columns_[0].span<int64_t>()) {
        *index++ = position % table_shape_[d];
        if (position != kOutside) position /= table_shape_[d];
      }
    }
    return absl::OkStatus();
  }

  absl::Status Divide(const Segments& segments, const Context& context) {
    if (!spans_rows_) return Route(segments, context);
    ASSIGN_OR_RETURN(const Tensor vectors,
                     NewIndices({std::ssize(columns_), BatchSize()}, context));
    for (int64_t k = 0; k < std::ssize(columns_); ++k) {
      RETURN_IF_ERROR(CopyInto(Column(vectors, k), columns_[k], context));
    }
    for (const Segment& segment : segments) {
      const Range part{segment.rows.begin, std::min(segment.rows.end, window_[0])};
      if (part.size() > 0) shares_.push_back({segment, part, vectors});
    }
    return absl::OkStatus();
  }

  absl::Status Route(const Segments& segments, const Context& context) {
    ASSIGN_OR_RETURN(Routing routing, Routing::Of(columns_[0], segments, context));
    for (size_t s = 0; s < segments.size(); ++s) {
      const Range part = routing.share(s);
      if (part.size() == 0) continue;
      ASSIGN_OR_RETURN(Tensor vectors, NewIndices({std::ssize(columns_), part.size()}, context));
      int64_t* index = vectors.span<int64_t>().data();
      int64_t origin = segments[s].rows.begin;
      for (const Tensor& column : columns_) {
        const int64_t* const given = column.span<const int64_t>().data();
        for (const int64_t source : routing.sources().subspan(part.begin, part.size())) {
          *index++ = given[source] - origin;
        }
        origin = 0;
      }
      shares_.push_back({segments[s], part, std::move(vectors)});
    }
    routing_ = std::move(routing);
    columns_.clear();
    return absl::OkStatus();
  }

  Dims table_shape_;
  Dims dense_shape_;
  Dims batch_shape_;
  Dims window_;       // The window's size on a shard, in each of the table's dimensions.
  Dims window_dims_;  // The table's dimensions that the flat tensor has.
  Dims order_;        // The dense dimensions, in the flat tensor's order.
  int64_t batch_place_ = 0;
  int64_t window_rows_ = 1;
  bool spans_rows_ = false;
  IndexRule rule_;

  // A tensor for each entry of the index vectors. The one that chooses rows, if any, is first.
  absl::InlinedVector<Tensor, 2> columns_;
  Dims index_map_;
  std::optional<Routing> routing_;
  absl::InlinedVector<Share, 4> shares_;
};

}  // namespace

absl::StatusOr<ShardedRead> SplitGather(const View& view, const Addressing& addressing,
                                        const Tensor& fill_value, const std::string& prefix,
                                        const Context& context) {
  const TensorType table = view.type();
  RETURN_IF_ERROR(CheckIndices(addressing, table.shape, context));
  ShardedRead read{.type = {table.dtype, addressing.DenseShape()}, .joined = {table.dtype, {0}}};
  if (ElementCount(read.type.shape) == 0) return read;
  ASSIGN_OR_RETURN(Flattening flat, Flattening::Of(view, addressing, context));
  read.joined.shape = flat.JoinedShape();
  read.per_shard.reserve(flat.shares().size());
  for (const Share& share : flat.shares()) {
    ShardSteps& shard_steps = read.per_shard.emplace_back(view.StepsFor(share.segment, prefix));
    shard_steps.output = shard_steps.AddStep(flat.ReadOperation(share, fill_value, shard_steps));
    shard_steps.rows = share.part.size();
  }
  if (flat.JoinedIsDense()) return read;
  read.stitch = [flat = std::move(flat), fill_value, &context](const Tensor& joined) {
    return flat.ToDense(joined, fill_value, context);
  };
  return read;
}

absl::StatusOr<ShardStepsList> SplitScatter(absl::Span<const View> tables,
                                            const Addressing& addressing,
                                            absl::Span<const Tensor> updates,
                                            const UpdateRule& rule, const Context& context) {
  RETURN_IF_ERROR(CheckIndices(addressing, tables[0].type().shape, context));
  const Dims dense_shape = addressing.DenseShape();
  ShardStepsList per_shard;
  if (ElementCount(dense_shape) == 0) return per_shard;
  ASSIGN_OR_RETURN(const Flattening flat, Flattening::Of(tables[0], addressing, context));
  Names targets;
  absl::InlinedVector<Tensor, 2> joined;
  for (size_t i = 0; i < tables.size(); ++i) {
    targets.push_back(RowsName(tables[i].table().name));
    ASSIGN_OR_RETURN(const Tensor dense, Broadcast("updates", updates[i], dense_shape));
    ASSIGN_OR_RETURN(joined.emplace_back(), flat.ToJoined(dense, context));
  }
  per_shard.reserve(flat.shares().size());
  for (const Share& share : flat.shares()) {
    ShardSteps& shard_steps = per_shard.emplace_back(ShardSteps{share.segment.shard});
    shard_steps.steps.push_back(
        {flat.WriteOperation(share, targets, joined, rule, shard_steps), targets});
  }
  return per_shard;
}

}  // namespace tensorops::shards
