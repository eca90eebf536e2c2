#include "tests/core/support/case_builder.h"

#include <algorithm>
#include <utility>

namespace tensorops::testing {
namespace {

size_t ResultCount(const Operation& operation) {
  if (const auto* op = std::get_if<Scatter>(&operation)) return op->inputs.size();
  if (const auto* op = std::get_if<ReduceWindow>(&operation)) return op->inputs.size();
  if (const auto* op = std::get_if<Map>(&operation)) return op->computation.value().results.size();
  return std::holds_alternative<DenseToSparse>(operation) ? 2 : 1;
}

}  // namespace

Dims CaseBuilder::Shape(int64_t rank, int64_t cost) {
  Dims shape(rank);
  int64_t room = std::max<int64_t>(budget() / std::max<int64_t>(cost, 1), 2);
  for (const int64_t d : Shuffled(reference::Axes(rank))) {
    if (medium()) {
      shape[d] = OneIn(3) ? Int(1, std::min<int64_t>(room, 6000))
                          : Among({1, 2, 3, 4, 8, 16, 17, 32, 64, 100, 128, 300, 1000, 4096});
    } else {
      shape[d] = OneIn(25) ? 0 : Among({1, 1, 2, 2, 3, 3, 4, 5, 6, 9, 17});
    }
    shape[d] = std::min(shape[d], room);
    room /= std::max<int64_t>(shape[d], 1);
  }
  return shape;
}

int64_t CaseBuilder::SizeUpTo(int64_t most) {
  if (most == 0 || OneIn(medium() ? 200 : 30)) return 0;
  return OneIn(2) ? most : Int(1, most);
}

Names CaseBuilder::NamesOfValues() const {
  Names names;
  for (const auto& [name, array] : current_) names.push_back(name);
  return names;
}

Name CaseBuilder::Input(Array array, bool stored) {
  Name name = (stored ? "@" : "") + NewName();
  current_[name] = array;
  case_.values[name] = std::move(array);
  return name;
}

Name CaseBuilder::Operand(Dtype dtype, const Dims& shape, ValueKind value_kind) {
  if (chained_ && !OneIn(3)) {
    Names bases = NamesOfValues();
    std::erase_if(bases, [&](const Name& name) {
      const Array& base = current_.at(name);
      return base.dtype != dtype ||
             std::ssize(base.values) < std::max<int64_t>(ElementCount(shape), 1);
    });
    // Stored names sort first, and are the ones that a step can overwrite while it reads them.
    if (!bases.empty()) return ViewOf(OneIn(2) ? bases.front() : From(bases), shape);
  }
  return Input(Elements(dtype, shape, value_kind));
}

Name CaseBuilder::ViewOf(const Name& base, const Dims& shape) {
  if (current_.at(base).shape == shape && OneIn(2)) return base;
  const int64_t count = ElementCount(shape);
  const int64_t first = Int(0, std::ssize(current_.at(base).values) - count);
  Box box{.offsets = {first}, .sizes = {count}};
  if (count > 0 && OneIn(3)) box = {{first + count - 1}, {count}, {-1}};
  const Name flat = AddStep(Reshape{base, {-1}})[0];
  return AddStep(Reshape{AddStep(Subview{flat, box})[0], shape})[0];
}

Name CaseBuilder::OptionalScalar(Dtype dtype, ValueKind value_kind) {
  return OneIn(2) ? "" : Operand(dtype, {}, value_kind);
}

ValueKind CaseBuilder::ValueKindFor(Combiner combiner, Dtype dtype) {
  if (!reference::IsInexact(dtype) || combiner == Combiner::kMin || combiner == Combiner::kMax) {
    return ValueKind::kAny;
  }
  // Half of the sums are exact, so that one wrong element cannot hide in the tolerance.
  case_.any_order = combiner == Combiner::kMultiply || case_.seed % 2 == 0;
  return case_.any_order ? ValueKind::kNearOne : ValueKind::kSummable;
}

void CaseBuilder::RedrawForCombiner(const Name& name, Combiner combiner) {
  const TensorType type = current_.at(name).type();
  const ValueKind value_kind = ValueKindFor(combiner, type.dtype);
  if (value_kind == ValueKind::kAny) return;
  case_.values.at(name) = current_.at(name) = Elements(type.dtype, type.shape, value_kind);
}

Names CaseBuilder::AddStep(Operation operation, Names results) {
  results.resize(ResultCount(operation));
  for (Name& name : results) {
    if (name.empty()) name = NewName();
  }
  case_.program.steps.push_back({std::move(operation), results});
  if (chained_) {
    auto trace = reference::Interpret({.steps = {case_.program.steps.back()}}, current_);
    failed_ = !trace;
    if (trace) current_ = std::move(trace->values);
  }
  return results;
}

}  // namespace tensorops::testing
