// The operations and their attributes. proto/tensorops/v1/operations.proto says what each one
// means.
//
// Each is implemented in the file of its name: `signature` lists its operands, and `Apply` checks
// it and lowers it onto an engine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "core/engines/rules.h"
#include "core/tensor/layout.h"

namespace tensorops {

class Frame;
struct Signature;

// An input, an earlier result or, with a leading "@", a stored tensor. Empty if left out.
using Name = std::string;
using Names = std::vector<Name>;

// A strided box. Each dynamic_ name, if given, is a 1-D tensor in place of its list.
struct ViewBox {
  Dims offsets;
  Dims sizes;
  Dims strides;
  Name dynamic_offsets;
  Name dynamic_sizes;
  Name dynamic_strides;
  Dims drop_dims;
};

struct Gather {
  Name operand;
  Name start_indices;
  Dims offset_dims;
  Dims collapsed_slice_dims;
  Dims operand_batching_dims;
  Dims start_indices_batching_dims;
  Dims start_index_map;
  int64_t index_vector_dim = 0;
  Dims slice_sizes;
  IndexRule index_rule;
  Name fill_value;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Scatter {
  Names inputs;
  Name scatter_indices;
  Names updates;
  Dims update_window_dims;
  Dims inserted_window_dims;
  Dims input_batching_dims;
  Dims scatter_indices_batching_dims;
  Dims scatter_dims_to_operand_dims;
  int64_t index_vector_dim = 0;
  IndexRule index_rule;
  UpdateRule update_rule;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct DenseGather {
  Name input;
  Name index;
  int64_t dim = 0;
  IndexRule index_rule;
  Name fill_value;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct DenseScatter {
  Name input;
  Name index;
  Name src;
  Name init_value;
  int64_t dim = 0;
  IndexRule index_rule;
  UpdateRule update_rule;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Take {
  Name operand;
  Name indices;
  int64_t axis = 0;
  IndexRule index_rule;
  Name fill_value;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Put {
  Name operand;
  Name indices;
  Name updates;
  int64_t axis = 0;
  IndexRule index_rule;
  UpdateRule update_rule;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct LinearGather {
  Name operand;
  Name indices;
  IndexRule index_rule;
  Name fill_value;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct LinearScatter {
  Name operand;
  Name indices;
  Name updates;
  IndexRule index_rule;
  UpdateRule update_rule;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Bag {
  Name operand;
  Name indices;
  Name offsets;
  Name weights;
  IndexRule index_rule;
  Name fill_value;
  Combiner combiner = Combiner::kDefault;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Slice {
  Name operand;
  Dims start_indices;
  Dims limit_indices;
  Dims strides;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct DynamicSlice {
  Name operand;
  Name start_indices;
  Dims slice_sizes;
  IndexRule index_rule;
  Name fill_value;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct DynamicUpdateSlice {
  Name operand;
  Name update;
  Name start_indices;
  IndexRule index_rule;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct UpdateSlice {
  Name operand;
  Name update;
  Dims start_indices;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Subview {
  Name operand;
  ViewBox box;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct UpdateSubview {
  Name operand;
  Name update;
  ViewBox box;
  UpdateRule update_rule;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Pad {
  Name operand;
  Name padding_value;
  Dims edge_padding_low;
  Dims edge_padding_high;
  Dims interior_padding;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct FilterByMask {
  Name operand;
  Name mask;
  int64_t axis = 0;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct ReduceWindow {
  Names inputs;
  Names init_values;
  Dims window_dimensions;
  Dims window_strides;
  Dims base_dilations;
  Dims window_dilations;
  Dims padding_low;
  Dims padding_high;
  Combiner combiner = Combiner::kDefault;
  std::optional<Computation> computation;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct SelectAndScatter {
  Name operand;
  Name source;
  Name init_value;
  Dims window_dimensions;
  Dims window_strides;
  Dims padding_low;
  Dims padding_high;
  Select select = Select::kGe;
  Combiner combiner = Combiner::kDefault;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct SparseToDense {
  Name indices;
  Name values;
  Dims shape;
  IndexRule index_rule;
  Combiner combiner = Combiner::kDefault;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct DenseToSparse {
  Name operand;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Fill {
  Name value;
  std::optional<Dtype> dtype;
  Dims shape;
  std::variant<std::monostate, Uniform, Normal> distribution;
  uint64_t seed = 0;
  uint64_t first_position = 0;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Copy {
  Name operand;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Reshape {
  Name operand;
  Dims shape;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Transpose {
  Name operand;
  Dims permutation;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Convert {
  Name operand;
  Dtype dtype = Dtype::kF32;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

struct Reduce {
  Name operand;
  Dims dimensions;
  Combiner combiner = Combiner::kDefault;
  Name init_value;

  Signature signature() const;
  absl::Status Apply(Frame& frame) const;
};

using Operation =
    std::variant<Gather, Scatter, DenseGather, DenseScatter, Take, Put, LinearGather, LinearScatter,
                 Bag, Slice, DynamicSlice, DynamicUpdateSlice, UpdateSlice, Subview, UpdateSubview,
                 Pad, FilterByMask, ReduceWindow, SelectAndScatter, SparseToDense, DenseToSparse,
                 Fill, Copy, Reshape, Transpose, Convert, Reduce>;

}  // namespace tensorops
