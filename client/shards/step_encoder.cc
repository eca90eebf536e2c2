#include "client/shards/step_encoder.h"

#include <complex>

#include "proto/wire/tensors.h"

namespace tensorops::shards {
namespace {

void Add(const auto& values, auto* list) { list->Add(values.begin(), values.end()); }

void EncodeInstruction(const Instruction& instruction, v1::Instruction& m) {
  m.set_name(instruction.name);
  m.set_op(static_cast<v1::Opcode>(instruction.op));
  Add(instruction.operands, m.mutable_operands());
  if (instruction.dtype) m.set_dtype(wire::EncodeDtype(*instruction.dtype));
  const Constant& constant = instruction.value;
  if (const auto* value = std::get_if<int64_t>(&constant); value != nullptr && *value != 0) {
    m.set_int_value(*value);
  }
  if (const auto* value = std::get_if<uint64_t>(&constant)) m.set_uint_value(*value);
  if (const auto* value = std::get_if<double>(&constant)) m.set_float_value(*value);
  if (const auto* value = std::get_if<std::complex<double>>(&constant)) {
    m.set_float_value(value->real());
    m.set_imaginary_value(value->imag());
  }
}

void EncodeComputation(const Computation& computation, v1::Computation& m) {
  for (const Instruction& instruction : computation.instructions) {
    EncodeInstruction(instruction, *m.add_instructions());
  }
  Add(computation.results, m.mutable_results());
}

void EncodeRule(const IndexRule& rule, auto& m) {
  m.set_wrap_negative(rule.wrap_negative);
  m.set_out_of_bounds(static_cast<v1::OutOfBounds>(rule.out_of_bounds));
}

void EncodeRule(const UpdateRule& rule, auto& m) {
  m.set_combiner(static_cast<v1::Combiner>(rule.combiner));
  m.set_exclude_self(rule.exclude_self);
  if (rule.computation) EncodeComputation(*rule.computation, *m.mutable_computation());
}

// For take, gather and bag.
void EncodeRead(const auto& op, auto& m) {
  m.set_operand(op.operand);
  if (!op.fill_value.empty()) m.set_fill_value(op.fill_value);
  EncodeRule(op.index_rule, m);
}

void EncodeBox(const auto& op, auto& m) {
  m.set_operand(op.operand);
  Add(op.box.offsets, m.mutable_offsets());
  Add(op.box.sizes, m.mutable_sizes());
  Add(op.box.strides, m.mutable_strides());
  Add(op.box.drop_dims, m.mutable_drop_dims());
}

void Encode(const Take& op, v1::Take& m) {
  EncodeRead(op, m);
  m.set_indices(op.indices);
  m.set_axis(op.axis);
}

void Encode(const Put& op, v1::Put& m) {
  m.set_operand(op.operand);
  m.set_indices(op.indices);
  m.set_updates(op.updates);
  m.set_axis(op.axis);
  EncodeRule(op.index_rule, m);
  EncodeRule(op.update_rule, m);
}

void Encode(const Gather& op, v1::Gather& m) {
  EncodeRead(op, m);
  m.set_start_indices(op.start_indices);
  Add(op.offset_dims, m.mutable_offset_dims());
  Add(op.collapsed_slice_dims, m.mutable_collapsed_slice_dims());
  Add(op.start_index_map, m.mutable_start_index_map());
  Add(op.slice_sizes, m.mutable_slice_sizes());
}

void Encode(const Scatter& op, v1::Scatter& m) {
  Add(op.inputs, m.mutable_inputs());
  m.set_scatter_indices(op.scatter_indices);
  Add(op.updates, m.mutable_updates());
  Add(op.update_window_dims, m.mutable_update_window_dims());
  Add(op.inserted_window_dims, m.mutable_inserted_window_dims());
  Add(op.scatter_dims_to_operand_dims, m.mutable_scatter_dims_to_operand_dims());
  EncodeRule(op.index_rule, m);
  EncodeRule(op.update_rule, m);
}

void Encode(const Bag& op, v1::Bag& m) {
  EncodeRead(op, m);
  m.set_indices(op.indices);
  m.set_offsets(op.offsets);
  m.set_weights(op.weights);
  m.set_combiner(static_cast<v1::Combiner>(op.combiner));
}

void Encode(const UpdateSubview& op, v1::UpdateSubview& m) {
  EncodeBox(op, m);
  m.set_update(op.update);
  EncodeRule(op.update_rule, m);
}

void Encode(const Fill& op, v1::Fill& m) {
  m.set_value(op.value);
  if (op.dtype) m.set_dtype(wire::EncodeDtype(*op.dtype));
  Add(op.shape, m.mutable_shape());
  if (const auto* uniform = std::get_if<Uniform>(&op.distribution)) {
    m.mutable_uniform()->set_low(uniform->low);
    m.mutable_uniform()->set_high(uniform->high);
  }
  if (const auto* normal = std::get_if<Normal>(&op.distribution)) {
    m.mutable_normal()->set_mean(normal->mean);
    m.mutable_normal()->set_stddev(normal->stddev);
  }
  m.set_seed(op.seed);
  m.set_first_position(op.first_position);
}

}  // namespace

void EncodeStep(const Step& step, v1::Step& message) {
  Add(step.results, message.mutable_results());
  const Operation* const any = &step.operation;
  if (const auto* op = std::get_if<Take>(any)) return Encode(*op, *message.mutable_take());
  if (const auto* op = std::get_if<Put>(any)) return Encode(*op, *message.mutable_put());
  if (const auto* op = std::get_if<Gather>(any)) return Encode(*op, *message.mutable_gather());
  if (const auto* op = std::get_if<Scatter>(any)) return Encode(*op, *message.mutable_scatter());
  if (const auto* op = std::get_if<Bag>(any)) return Encode(*op, *message.mutable_bag());
  if (const auto* op = std::get_if<Fill>(any)) return Encode(*op, *message.mutable_fill());
  if (const auto* op = std::get_if<Subview>(any)) return EncodeBox(*op, *message.mutable_subview());
  if (const auto* op = std::get_if<UpdateSubview>(any)) {
    return Encode(*op, *message.mutable_update_subview());
  }
  message.mutable_copy()->set_operand(std::get<Copy>(*any).operand);
}

}  // namespace tensorops::shards
