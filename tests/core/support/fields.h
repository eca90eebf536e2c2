// Walks the fields of any operation or rule.
#pragma once

namespace tensorops::testing {

// clang-format off
#define TENSOROPS_FIELDS(X) \
  X(axis) X(base_dilations) X(box) X(collapsed_slice_dims) X(combiner) X(computation) X(dim) \
  X(dimensions) X(drop_dims) X(dynamic_offsets) X(dynamic_sizes) X(dynamic_strides) \
  X(edge_padding_high) X(edge_padding_low) X(fill_value) X(index) X(index_rule) \
  X(index_vector_dim) X(indices) X(init_value) X(init_values) X(input) X(input_batching_dims) \
  X(inputs) X(inserted_window_dims) X(interior_padding) X(limit_indices) X(mask) X(offset_dims) \
  X(offsets) X(operand) X(operand_batching_dims) X(padding_high) X(padding_low) X(padding_value) \
  X(permutation) X(scatter_dims_to_operand_dims) X(scatter_indices) \
  X(scatter_indices_batching_dims) X(select) X(shape) X(sizes) X(slice_sizes) X(source) X(src) \
  X(start_index_map) X(start_indices) X(start_indices_batching_dims) X(strides) X(update) \
  X(update_rule) X(update_window_dims) X(updates) X(value) X(values) X(weights) \
  X(window_dilations) X(window_dimensions) X(window_strides) X(wrap_negative) X(out_of_bounds) \
  X(exclude_self) X(instructions) X(results) X(name) X(op) X(dtype)
// clang-format on

// Calls visit(name, field) for each field that `item` has.
template <typename T, typename Visitor>
void ForEachField(T& item, Visitor visit) {
#define TENSOROPS_VISIT_FIELD(field) \
  if constexpr (requires { item.field; }) visit(#field, item.field);
  TENSOROPS_FIELDS(TENSOROPS_VISIT_FIELD)
#undef TENSOROPS_VISIT_FIELD
}

}  // namespace tensorops::testing
