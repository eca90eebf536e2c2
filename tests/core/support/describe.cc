#include "tests/core/support/describe.h"

#include <sstream>
#include <type_traits>

namespace tensorops::testing {
namespace {

// The fields of every operation and rule.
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

template <typename T>
void Print(std::ostream& out, const T& item) {
  if constexpr (std::is_enum_v<T>) {
    out << static_cast<int>(item);
  } else if constexpr (std::is_same_v<T, Constant>) {
    std::visit([&](const auto& number) { out << number; }, item);
  } else if constexpr (requires { out << item; }) {
    out << item;
  } else if constexpr (requires { item.has_value(); }) {
    if (item) Print(out, *item);
  } else if constexpr (requires { item.begin(); }) {
    out << "[";
    for (const auto& element : item) Print(out << (&element == item.data() ? "" : ","), element);
    out << "]";
  } else {
    out << "{";
#define TENSOROPS_PRINT_FIELD(field) \
  if constexpr (requires { item.field; }) Print(out << " " #field "=", item.field);
    TENSOROPS_FIELDS(TENSOROPS_PRINT_FIELD)
    out << " }";
  }
}

}  // namespace

std::string Describe(const Case& test_case) {
  std::ostringstream out;
  out << "seed " << test_case.seed << "\n";
  for (const auto& [name, array] : test_case.values) {
    out << "  " << name << " = " << ToString(array) << "\n";
  }
  for (const Step& step : test_case.program.steps) {
    Print(out << "  ", step.results);
    out << " = operation " << step.operation.index() << " ";
    std::visit([&](const auto& operation) { Print(out, operation); }, step.operation);
    out << "\n";
  }
  Print(out << "  outputs ", test_case.program.outputs);
  return out.str();
}

}  // namespace tensorops::testing
