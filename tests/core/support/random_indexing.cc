// Generators for the operations that take indices.
#include <algorithm>

#include "tests/core/support/random_operations.h"
#include "tests/core/support/random_rules.h"
#include "tests/reference/placement.h"

namespace tensorops::testing {
namespace {

using reference::Axes;
using reference::Concatenate;
using reference::Interleave;
using reference::Part;
using reference::Pick;

// The windows of a gather or a scatter, under gather's names.
struct Windows {
  reference::DimensionNumbers numbers;
  Dims collapsed_slice_dims;
  Dims offset_dims;
  Dims slice_sizes;
  Dims result_shape;
  Name start_indices;
};

Windows RandomWindows(CaseBuilder& builder, const Dims& shape, const IndexRule& rule) {
  const int64_t rank = std::ssize(shape);
  Windows windows;
  auto& [start_index_map, batching_dims, indices_batching_dims, index_vector_dim] = windows.numbers;
  Dims kept_dims;
  for (int64_t d = 0; d < rank; ++d) {
    const bool batching = builder.OneIn(6);
    const bool collapsed = !batching && shape[d] > 0 && builder.OneIn(3);
    (batching ? batching_dims : collapsed ? windows.collapsed_slice_dims : kept_dims).push_back(d);
    if (!batching && !builder.OneIn(collapsed ? 8 : 2)) start_index_map.push_back(d);
    windows.slice_sizes.push_back(batching || collapsed ? std::min<int64_t>(shape[d], 1)
                                                        : builder.SizeUpTo(shape[d]));
  }
  start_index_map = builder.Shuffled(start_index_map);

  const Dims offset_sizes = Pick(windows.slice_sizes, kept_dims);
  const Dims paired_sizes = Pick(shape, batching_dims);
  const Dims free_sizes = builder.Shape(builder.Among({0, 1, 1, 1, 2, 3}),
                                        ElementCount(offset_sizes) * ElementCount(paired_sizes));
  const int64_t batch_rank = std::ssize(paired_sizes) + std::ssize(free_sizes);
  indices_batching_dims =
      builder.Shuffled(builder.Subset(Axes(batch_rank), std::ssize(paired_sizes)));
  const Dims batch_sizes = Interleave(free_sizes, paired_sizes, indices_batching_dims);

  Dims indices_shape = batch_sizes;
  index_vector_dim = builder.OneIn(2) ? batch_rank : builder.Int(0, batch_rank);
  if (start_index_map.size() != 1 || index_vector_dim < batch_rank || builder.OneIn(2)) {
    indices_shape = Interleave(batch_sizes, {std::ssize(start_index_map)}, {index_vector_dim});
  }
  for (int64_t& d : indices_batching_dims) d += d >= index_vector_dim ? 1 : 0;
  std::vector<Addressed> entries;
  for (const int64_t d : start_index_map) entries.push_back({shape[d], windows.slice_sizes[d]});
  windows.start_indices = RandomIndices(builder, indices_shape, entries, rule, index_vector_dim);

  const Dims result_axes = Axes(batch_rank + std::ssize(kept_dims));
  windows.offset_dims = builder.OneIn(2) ? Part(result_axes, batch_rank)
                                         : builder.Subset(result_axes, std::ssize(kept_dims));
  windows.result_shape = Interleave(batch_sizes, offset_sizes, windows.offset_dims);
  return windows;
}

Name FillValue(CaseBuilder& builder, Dtype dtype, const IndexRule& rule) {
  return rule.out_of_bounds == OutOfBounds::kFill ? builder.OptionalScalar(dtype) : "";
}

// Indices of any shape into a dimension of `size`, each standing for `cost` elements.
Name AxisIndices(CaseBuilder& builder, int64_t size, int64_t cost, const IndexRule& rule) {
  return RandomIndices(builder, builder.Shape(builder.Among({0, 1, 1, 1, 2, 3}), cost), {{size}},
                       rule);
}

int64_t CountOutside(const Dims& shape, int64_t axis) {
  return ElementCount(Pick(shape, Axes(std::ssize(shape), {axis})));
}

Name DenseIndex(CaseBuilder& builder, const Dims& shape, int64_t dim, const IndexRule& rule) {
  Dims index_shape = shape;
  if (builder.OneIn(2)) {
    for (int64_t& size : index_shape) size = builder.SizeUpTo(size);
  }
  index_shape[dim] = builder.Shape(1, CountOutside(index_shape, dim))[0];
  return RandomIndices(builder, index_shape, {{shape[dim]}}, rule);
}

// A box inside `shape`, and a vector of indices that places it.
std::pair<Dims, Name> RandomBox(CaseBuilder& builder, const Dims& shape, const IndexRule& rule) {
  Dims sizes;
  std::vector<Addressed> entries;
  for (const int64_t size : shape) {
    sizes.push_back(builder.SizeUpTo(size));
    entries.push_back({size, sizes.back()});
  }
  return {sizes, RandomIndices(builder, {std::ssize(shape)}, entries, rule, 0)};
}

Operation DrawGather(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const IndexRule rule = RandomReadRule(builder);
  const Windows w = RandomWindows(builder, shape, rule);
  return Gather{operand,
                w.start_indices,
                w.offset_dims,
                w.collapsed_slice_dims,
                w.numbers.operand_batching_dims,
                w.numbers.start_indices_batching_dims,
                w.numbers.start_index_map,
                w.numbers.index_vector_dim,
                w.slice_sizes,
                /*indices_are_sorted=*/builder.OneIn(2),
                rule,
                FillValue(builder, dtype, rule)};
}

Operation DrawScatter(CaseBuilder& builder, const Name& operand) {
  const Names inputs = WithExtraInputs(builder, operand);
  const Dtypes dtypes = DtypesOf(builder, inputs);
  const IndexRule rule = RandomWriteRule(builder);
  const Windows w = RandomWindows(builder, Dims(builder[operand].shape), rule);
  Names updates;
  for (const Dtype dtype : dtypes) updates.push_back(builder.Operand(dtype, w.result_shape));
  return Scatter{inputs,
                 w.start_indices,
                 updates,
                 w.offset_dims,
                 w.collapsed_slice_dims,
                 w.numbers.operand_batching_dims,
                 w.numbers.start_indices_batching_dims,
                 w.numbers.start_index_map,
                 w.numbers.index_vector_dim,
                 /*indices_are_sorted=*/builder.OneIn(2),
                 /*unique_indices=*/builder.OneIn(2),
                 rule,
                 RandomUpdateRule(builder, dtypes)};
}

Operation DrawDenseGather(CaseBuilder& builder, const Name& input) {
  const auto [dtype, shape] = builder[input].type();
  const int64_t dim = builder.From(Axes(std::ssize(shape)));
  const IndexRule rule = RandomReadRule(builder);
  return DenseGather{input, DenseIndex(builder, shape, dim, rule),
                     MaybeNegativeAxis(builder, dim, std::ssize(shape)), rule,
                     FillValue(builder, dtype, rule)};
}

Operation DrawDenseScatter(CaseBuilder& builder, const Name& input) {
  const auto [dtype, shape] = builder[input].type();
  const int64_t dim = builder.From(Axes(std::ssize(shape)));
  const IndexRule rule = RandomWriteRule(builder);
  const Name index = DenseIndex(builder, shape, dim, rule);
  Dims src_shape = builder[index].shape;
  if (builder.OneIn(3)) src_shape[builder.From(Axes(std::ssize(shape)))] += builder.Int(1, 2);
  return DenseScatter{input,
                      index,
                      builder.Operand(dtype, src_shape),
                      builder.OneIn(2) ? builder.OptionalScalar(dtype) : "",
                      MaybeNegativeAxis(builder, dim, std::ssize(shape)),
                      /*indices_are_unique=*/builder.OneIn(2),
                      rule,
                      RandomUpdateRule(builder, {dtype})};
}

Operation DrawTake(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const int64_t axis = builder.From(Axes(std::ssize(shape)));
  const IndexRule rule = RandomReadRule(builder);
  return Take{operand, AxisIndices(builder, shape[axis], CountOutside(shape, axis), rule),
              MaybeNegativeAxis(builder, axis, std::ssize(shape)), rule,
              FillValue(builder, dtype, rule)};
}

Operation DrawPut(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const int64_t axis = builder.From(Axes(std::ssize(shape)));
  const IndexRule rule = RandomWriteRule(builder);
  const Name indices = AxisIndices(builder, shape[axis], CountOutside(shape, axis), rule);
  const Dims taken =
      Concatenate(Part(shape, 0, axis), builder[indices].shape, Part(shape, axis + 1));
  return Put{operand,
             indices,
             builder.Operand(dtype, BroadcastableTo(builder, taken)),
             MaybeNegativeAxis(builder, axis, std::ssize(shape)),
             rule,
             RandomUpdateRule(builder, {dtype})};
}

Operation DrawLinearGather(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const IndexRule rule = RandomReadRule(builder);
  return LinearGather{operand, AxisIndices(builder, ElementCount(shape), 1, rule), rule,
                      FillValue(builder, dtype, rule)};
}

Operation DrawLinearScatter(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const IndexRule rule = RandomWriteRule(builder);
  const Name indices = AxisIndices(builder, ElementCount(shape), 1, rule);
  return LinearScatter{operand, indices,
                       builder.Operand(dtype, BroadcastableTo(builder, builder[indices].shape)),
                       rule, RandomUpdateRule(builder, {dtype})};
}

Name RandomOffsets(CaseBuilder& builder, int64_t index_count, int64_t row_elements) {
  const Dtype dtype = builder.IndexDtype();
  const int64_t bags = std::max<int64_t>(builder.Shape(1, 2 * row_elements)[0], index_count > 0);
  const auto last = std::min<reference::Integer>(index_count, reference::Highest(dtype));
  std::vector<int64_t> starts(bags);
  for (int64_t i = 1; i < bags; ++i) starts[i] = builder.Int(0, static_cast<int64_t>(last));
  std::ranges::sort(starts);
  Array offsets{dtype, {bags}};
  for (const int64_t start : starts) offsets.values.push_back(reference::FromInteger(dtype, start));
  return builder.Input(offsets);
}

Operation DrawBag(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  Bag bag{.operand = operand, .index_rule = RandomReadRule(builder)};
  if (builder.OneIn(4)) bag.index_rule.out_of_bounds = OutOfBounds::kDrop;
  const Dims indices_shape = builder.Shape(builder.Int(1, 2), CountOutside(shape, 0));
  bag.indices = RandomIndices(builder, indices_shape, {{shape[0]}}, bag.index_rule);
  if (indices_shape.size() == 1) {
    bag.offsets = RandomOffsets(builder, indices_shape[0], CountOutside(shape, 0));
  }
  bag.fill_value = FillValue(builder, dtype, bag.index_rule);
  bag.combiner = RandomReducer(builder, {dtype});
  const bool integer_mean = bag.combiner == Combiner::kMean && IsInteger(dtype);
  if (!integer_mean && builder.OneIn(3)) bag.weights = builder.Operand(dtype, indices_shape);
  return bag;
}

Operation DrawDynamicSlice(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const IndexRule rule = RandomReadRule(builder);
  const auto [sizes, start] = RandomBox(builder, shape, rule);
  return DynamicSlice{operand, start, sizes, rule, FillValue(builder, dtype, rule)};
}

Operation DrawDynamicUpdateSlice(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const IndexRule rule{builder.OneIn(3), builder.Among({OutOfBounds::kError, OutOfBounds::kClamp})};
  const auto [sizes, start] = RandomBox(builder, shape, rule);
  return DynamicUpdateSlice{operand, builder.Operand(dtype, sizes), start, rule};
}

Operation DrawSparseToDense(CaseBuilder& builder, const Name& like) {
  const auto [dtype, shape] = builder[like].type();
  const IndexRule rule = RandomWriteRule(builder);
  const int64_t count = builder.Shape(1)[0];
  std::vector<Addressed> entries;
  for (const int64_t size : shape) entries.push_back({size});
  return SparseToDense{RandomIndices(builder, {count, std::ssize(shape)}, entries, rule, 1),
                       builder.Operand(dtype, builder.OneIn(5) ? Dims{} : Dims{count}), shape, rule,
                       RandomCombiner(builder, {dtype})};
}

}  // namespace

std::vector<Generator> IndexingGenerators() {
  return {{"gather", DrawGather},
          {"scatter", DrawScatter, 0, true},
          {"dense_gather", DrawDenseGather, 1},
          {"dense_scatter", DrawDenseScatter, 1, true},
          {"take", DrawTake, 1},
          {"put", DrawPut, 1, true},
          {"linear_gather", DrawLinearGather},
          {"linear_scatter", DrawLinearScatter, 0, true},
          {"bag", DrawBag, 1},
          {"dynamic_slice", DrawDynamicSlice},
          {"dynamic_update_slice", DrawDynamicUpdateSlice, 0, true},
          {"sparse_to_dense", DrawSparseToDense}};
}

}  // namespace tensorops::testing
