#include "proto/wire/operations.h"

#include "core/base/status.h"
#include "proto/wire/attribute_reader.h"

namespace tensorops::wire {
namespace {

class OperationReader : public AttributeReader {
 public:
  Gather Read(const v1::Gather& m) {
    return {.operand = m.operand(),
            .start_indices = m.start_indices(),
            .offset_dims = List(m.offset_dims()),
            .collapsed_slice_dims = List(m.collapsed_slice_dims()),
            .operand_batching_dims = List(m.operand_batching_dims()),
            .start_indices_batching_dims = List(m.start_indices_batching_dims()),
            .start_index_map = List(m.start_index_map()),
            .index_vector_dim = m.index_vector_dim(),
            .slice_sizes = List(m.slice_sizes()),
            .index_rule = IndexRuleOf(m),
            .fill_value = m.fill_value()};
  }

  Scatter Read(const v1::Scatter& m) {
    return {.inputs = List(m.inputs()),
            .scatter_indices = m.scatter_indices(),
            .updates = List(m.updates()),
            .update_window_dims = List(m.update_window_dims()),
            .inserted_window_dims = List(m.inserted_window_dims()),
            .input_batching_dims = List(m.input_batching_dims()),
            .scatter_indices_batching_dims = List(m.scatter_indices_batching_dims()),
            .scatter_dims_to_operand_dims = List(m.scatter_dims_to_operand_dims()),
            .index_vector_dim = m.index_vector_dim(),
            .index_rule = IndexRuleOf(m),
            .update_rule = UpdateRuleOf(m)};
  }

  DenseGather Read(const v1::DenseGather& m) {
    return {.input = m.input(),
            .index = m.index(),
            .dim = m.dim(),
            .index_rule = IndexRuleOf(m),
            .fill_value = m.fill_value()};
  }

  DenseScatter Read(const v1::DenseScatter& m) {
    return {.input = m.input(),
            .index = m.index(),
            .src = m.src(),
            .init_value = m.init_value(),
            .dim = m.dim(),
            .index_rule = IndexRuleOf(m),
            .update_rule = UpdateRuleOf(m)};
  }

  Take Read(const v1::Take& m) {
    return {.operand = m.operand(),
            .indices = m.indices(),
            .axis = m.axis(),
            .index_rule = IndexRuleOf(m),
            .fill_value = m.fill_value()};
  }

  Put Read(const v1::Put& m) {
    return {.operand = m.operand(),
            .indices = m.indices(),
            .updates = m.updates(),
            .axis = m.axis(),
            .index_rule = IndexRuleOf(m),
            .update_rule = UpdateRuleOf(m)};
  }

  LinearGather Read(const v1::LinearGather& m) {
    return {.operand = m.operand(),
            .indices = m.indices(),
            .index_rule = IndexRuleOf(m),
            .fill_value = m.fill_value()};
  }

  LinearScatter Read(const v1::LinearScatter& m) {
    return {.operand = m.operand(),
            .indices = m.indices(),
            .updates = m.updates(),
            .index_rule = IndexRuleOf(m),
            .update_rule = UpdateRuleOf(m)};
  }

  Bag Read(const v1::Bag& m) {
    return {.operand = m.operand(),
            .indices = m.indices(),
            .offsets = m.offsets(),
            .weights = m.weights(),
            .index_rule = IndexRuleOf(m),
            .fill_value = m.fill_value(),
            .combiner = CombinerOf(m)};
  }

  static Slice Read(const v1::Slice& m) {
    return {.operand = m.operand(),
            .start_indices = List(m.start_indices()),
            .limit_indices = List(m.limit_indices()),
            .strides = List(m.strides())};
  }

  DynamicSlice Read(const v1::DynamicSlice& m) {
    return {.operand = m.operand(),
            .start_indices = m.start_indices(),
            .slice_sizes = List(m.slice_sizes()),
            .index_rule = IndexRuleOf(m),
            .fill_value = m.fill_value()};
  }

  DynamicUpdateSlice Read(const v1::DynamicUpdateSlice& m) {
    return {.operand = m.operand(),
            .update = m.update(),
            .start_indices = m.start_indices(),
            .index_rule = IndexRuleOf(m)};
  }

  static UpdateSlice Read(const v1::UpdateSlice& m) {
    return {.operand = m.operand(), .update = m.update(), .start_indices = List(m.start_indices())};
  }

  static Subview Read(const v1::Subview& m) { return {.operand = m.operand(), .box = BoxOf(m)}; }

  UpdateSubview Read(const v1::UpdateSubview& m) {
    return {.operand = m.operand(),
            .update = m.update(),
            .box = BoxOf(m),
            .update_rule = UpdateRuleOf(m)};
  }

  static Pad Read(const v1::Pad& m) {
    return {.operand = m.operand(),
            .padding_value = m.padding_value(),
            .edge_padding_low = List(m.edge_padding_low()),
            .edge_padding_high = List(m.edge_padding_high()),
            .interior_padding = List(m.interior_padding())};
  }

  static FilterByMask Read(const v1::FilterByMask& m) {
    return {.operand = m.operand(), .mask = m.mask(), .axis = m.axis()};
  }

  ReduceWindow Read(const v1::ReduceWindow& m) {
    return {.inputs = List(m.inputs()),
            .init_values = List(m.init_values()),
            .window_dimensions = List(m.window_dimensions()),
            .window_strides = List(m.window_strides()),
            .base_dilations = List(m.base_dilations()),
            .window_dilations = List(m.window_dilations()),
            .padding_low = List(m.padding_low()),
            .padding_high = List(m.padding_high()),
            .combiner = CombinerOf(m),
            .computation = ComputationOf(m)};
  }

  SelectAndScatter Read(const v1::SelectAndScatter& m) {
    return {.operand = m.operand(),
            .source = m.source(),
            .init_value = m.init_value(),
            .window_dimensions = List(m.window_dimensions()),
            .window_strides = List(m.window_strides()),
            .padding_low = List(m.padding_low()),
            .padding_high = List(m.padding_high()),
            .select = Enum("select", m.select(), v1::Select_MAX, Select::kGe),
            .combiner = CombinerOf(m)};
  }

  SparseToDense Read(const v1::SparseToDense& m) {
    return {.indices = m.indices(),
            .values = m.values(),
            .shape = List(m.shape()),
            .index_rule = IndexRuleOf(m),
            .combiner = CombinerOf(m)};
  }

  static DenseToSparse Read(const v1::DenseToSparse& m) { return {.operand = m.operand()}; }

  Fill Read(const v1::Fill& m) {
    return {.value = m.value(),
            .dtype = DtypeOf(m),
            .shape = List(m.shape()),
            .distribution = DistributionOf(m),
            .seed = m.seed(),
            .first_position = m.first_position()};
  }

  static Copy Read(const v1::Copy& m) { return {.operand = m.operand()}; }

  static Reshape Read(const v1::Reshape& m) {
    return {.operand = m.operand(), .shape = List(m.shape())};
  }

  static Transpose Read(const v1::Transpose& m) {
    return {.operand = m.operand(), .permutation = List(m.permutation())};
  }

  Convert Read(const v1::Convert& m) {
    return {.operand = m.operand(), .dtype = RequiredDtypeOf(m)};
  }

  Reduce Read(const v1::Reduce& m) {
    return {.operand = m.operand(),
            .dimensions = List(m.dimensions()),
            .combiner = CombinerOf(m),
            .init_value = m.init_value()};
  }
};

}  // namespace

absl::Status DecodeOperation(const v1::Step& step, Operation& operation) {
  RETURN_IF_ERROR(RefuseUnknownFields(step));
  const auto decode = [&](const auto& message) {
    OperationReader reader;
    operation = reader.Read(reader.Known(message));
    return reader.status();
  };
  switch (step.operation_case()) {
    case v1::Step::kGather:
      return decode(step.gather());
    case v1::Step::kScatter:
      return decode(step.scatter());
    case v1::Step::kDenseGather:
      return decode(step.dense_gather());
    case v1::Step::kDenseScatter:
      return decode(step.dense_scatter());
    case v1::Step::kTake:
      return decode(step.take());
    case v1::Step::kPut:
      return decode(step.put());
    case v1::Step::kLinearGather:
      return decode(step.linear_gather());
    case v1::Step::kLinearScatter:
      return decode(step.linear_scatter());
    case v1::Step::kBag:
      return decode(step.bag());
    case v1::Step::kSlice:
      return decode(step.slice());
    case v1::Step::kDynamicSlice:
      return decode(step.dynamic_slice());
    case v1::Step::kDynamicUpdateSlice:
      return decode(step.dynamic_update_slice());
    case v1::Step::kUpdateSlice:
      return decode(step.update_slice());
    case v1::Step::kSubview:
      return decode(step.subview());
    case v1::Step::kUpdateSubview:
      return decode(step.update_subview());
    case v1::Step::kPad:
      return decode(step.pad());
    case v1::Step::kFilterByMask:
      return decode(step.filter_by_mask());
    case v1::Step::kReduceWindow:
      return decode(step.reduce_window());
    case v1::Step::kSelectAndScatter:
      return decode(step.select_and_scatter());
    case v1::Step::kSparseToDense:
      return decode(step.sparse_to_dense());
    case v1::Step::kDenseToSparse:
      return decode(step.dense_to_sparse());
    case v1::Step::kFill:
      return decode(step.fill());
    case v1::Step::kCopy:
      return decode(step.copy());
    case v1::Step::kReshape:
      return decode(step.reshape());
    case v1::Step::kTranspose:
      return decode(step.transpose());
    case v1::Step::kConvert:
      return decode(step.convert());
    case v1::Step::kReduce:
      return decode(step.reduce());
    case v1::Step::OPERATION_NOT_SET:
      break;
  }
  return InvalidArgument("it has no operation");
}

}  // namespace tensorops::wire
