// Steps that are common in models, and so have vector loops of their own: rows of any width up to
// several vectors, short windows, and indices that repeat.
#include <algorithm>

#include "tests/core/support/random_operations.h"

namespace tensorops::testing {
namespace {

struct ModelSteps {
  CaseBuilder& builder;
  Dtype dtype = builder.Among({Dtype::kF32, Dtype::kF32, Dtype::kF16, Dtype::kBF16, Dtype::kF64,
                               Dtype::kU8, Dtype::kI16, Dtype::kI32, Dtype::kI64});
  int64_t width = builder.Int(1, builder.Among({4, 20, 70, 300}));
  Combiner combiner = builder.Among(
      {Combiner::kAdd, Combiner::kAdd, Combiner::kMax, Combiner::kMin, Combiner::kMean});

  Name Values(const Dims& shape) { return builder.Operand(dtype, shape); }
  Name Reducible(const Dims& shape) {
    return builder.Operand(dtype, shape, builder.ValueKindFor(combiner, dtype));
  }

  Name Indices(const Dims& shape, int64_t limit) {
    Dims values(ElementCount(shape));
    for (int64_t& value : values) value = builder.Int(0, limit - 1);
    if (builder.OneIn(2)) std::ranges::sort(values);
    Array indices{builder.Among({Dtype::kI32, Dtype::kI64}), shape};
    for (const int64_t value : values)
      indices.values.push_back(reference::FromInteger(indices.dtype, value));
    return builder.Input(indices);
  }

  Operation Bags() {
    // Some bags go on from one batch of indices into the next.
    const Dims shape = {builder.Int(1, 12), builder.Int(1, width > 20 ? 8 : 200)};
    const bool weighted = reference::IsInexact(dtype) && builder.OneIn(2);
    return Bag{.operand = Values({9, width}),
               .indices = Indices(shape, 9),
               .weights = weighted ? Values(shape) : "",
               .combiner = combiner};
  }

  Operation RowUpdates() {
    const int64_t count = builder.Int(1, std::min<int64_t>(8000 / width, 1500));
    const int64_t rows = builder.Among({1, 4, 200});
    return Put{
        Values({rows, width}), Indices({count}, rows), Values({count, width}), 0, {}, {combiner}};
  }

  Operation Lookups() {
    const int64_t axis = builder.Int(0, 2);
    const Dims shape = {builder.Int(1, 9), builder.Int(1, 9), width};
    return Take{Values(shape), Indices({builder.Int(1, axis == 2 ? 300 : 8)}, shape[axis]), axis};
  }

  Box Strided(int64_t rows) {
    const int64_t step = builder.Int(1, 4);
    return {{0, (width - 1) % step}, {rows, (width - 1) / step + 1}, {1, step}};
  }

  Operation View() { return Subview{Values({3, width}), Strided(3)}; }

  Operation ViewUpdate() {
    const Box box = Strided(5);
    return UpdateSubview{Values({5, width}), box, Values(box.sizes), {combiner}};
  }

  Operation Transposition() { return Transpose{Values({width, builder.Int(1, 40)}), {1, 0}}; }
  Operation Conversion() { return Convert{Values({2, width}), builder.AnyDtype()}; }

  Operation Reduction() {
    const bool of_rows = builder.OneIn(2);
    const int64_t rows = builder.Int(1, of_rows ? 40 : std::min<int64_t>(12000 / width, 600));
    return Reduce{Reducible({rows, width}), {of_rows ? 1 : 0}, combiner};
  }

  Operation Pooling() {
    const int64_t size = builder.Int(2, 4);
    const int64_t channels = builder.Among({1, 3, 17});
    const Dims shape = {builder.Int(1, 2), builder.Int(size, 7), size + width / channels / 2,
                        channels};
    const Dims window = {1, size, size, 1};
    const Dims strides = {1, builder.Int(1, 2), builder.Int(1, 3), 1};
    const Dims padding = {0, builder.Int(0, 2), builder.Int(0, 2), 0};
    if (builder.OneIn(2)) {
      return ReduceWindow{.inputs = {Reducible(shape)},
                          .window_dimensions = window,
                          .window_strides = strides,
                          .padding_low = padding,
                          .padding_high = padding,
                          .combiner = combiner};
    }
    Dims windows;
    for (size_t d = 0; d < shape.size(); ++d)
      windows.push_back((shape[d] + 2 * padding[d] - window[d]) / strides[d] + 1);
    return SelectAndScatter{Values(shape),
                            Values(windows),
                            "",
                            window,
                            strides,
                            padding,
                            padding,
                            builder.Among({Select::kGe, Select::kGt, Select::kLe, Select::kLt}),
                            combiner};
  }
};

}  // namespace

Case RandomModelStep(uint64_t seed) {
  CaseBuilder builder(seed, Scale::kMedium);
  ModelSteps steps{builder};
  const auto kind = builder.Among(
      {&ModelSteps::Bags, &ModelSteps::RowUpdates, &ModelSteps::Lookups, &ModelSteps::View,
       &ModelSteps::ViewUpdate, &ModelSteps::Transposition, &ModelSteps::Conversion,
       &ModelSteps::Reduction, &ModelSteps::Pooling, &ModelSteps::Pooling});
  builder.AddStep((steps.*kind)());
  return builder.built();
}

}  // namespace tensorops::testing
