// One test for each StableHLO constraint that a request can break. The others concern the types of
// results, which are inferred here, or operands that the protocol gives another form.
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/core/support/refusal.h"

namespace tensorops::testing {
namespace {

// Each test breaks one of these valid operations.
Gather ValidGather() {
  return {.operand = "f32[2,2,3,3,3,3]",
          .start_indices = "i32[2,2,2]",
          .offset_dims = {2, 3},
          .collapsed_slice_dims = {2, 3},
          .operand_batching_dims = {0, 1},
          .start_indices_batching_dims = {0, 1},
          .start_index_map = {2, 3},
          .index_vector_dim = 2,
          .slice_sizes = {1, 1, 1, 1, 2, 2}};
}

Scatter ValidScatter() {
  return {.inputs = {"f32[2,2,3,3,3,3]", "f32[2,2,3,3,3,3]"},
          .scatter_indices = "i32[2,2,2]",
          .updates = {"f32[2,2,2,2]", "f32[2,2,2,2]"},
          .update_window_dims = {2, 3},
          .inserted_window_dims = {2, 3},
          .input_batching_dims = {0, 1},
          .scatter_indices_batching_dims = {0, 1},
          .scatter_dims_to_operand_dims = {2, 3},
          .index_vector_dim = 2};
}

Slice ValidSlice() { return {"f32[2,3]", {0, 1}, {2, 2}}; }
DynamicSlice ValidDynamicSlice() { return {"f32[2,3]", "i32[2]", {1, 2}}; }
DynamicUpdateSlice ValidDynamicUpdateSlice() { return {"f32[2,3]", "f32[1,2]", "i32[2]"}; }
Pad ValidPad() { return {"f32[2,3]", "f32[]"}; }
ReduceWindow ValidReduceWindow() { return {{"f32[2,3]", "f32[2,3]"}, {"f32[]", "f32[]"}, {1, 2}}; }
SelectAndScatter ValidSelectAndScatter() { return {"f32[2,3]", "f32[2,2]", "f32[]", {1, 2}}; }
Reduce ValidReduce() { return {"f32[2,3]", {1}}; }
Transpose ValidTranspose() { return {"f32[2,3]", {1, 0}}; }
Reshape ValidReshape() { return {"f32[2,3]", {3, 2}}; }

// "DynamicSlice" as "dynamic_slice".
std::string SnakeCase(const std::string& name) {
  std::string snake;
  for (const char letter : name) {
    if (absl::ascii_isupper(letter) && !snake.empty()) snake += '_';
    snake += absl::ascii_tolower(letter);
  }
  return snake;
}

void ExpectBroken(const Operation& valid, const Operation& broken, const char* type,
                  const char* constraint) {
  ASSERT_EQ(CheckAndRunOnZeros(valid), absl::OkStatus());
  const absl::Status status = CheckAndRunOnZeros(broken);
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
  EXPECT_TRUE(absl::StartsWith(status.message(), "step 0 (" + SnakeCase(type) + "): ")) << status;
  EXPECT_TRUE(absl::EndsWith(status.message(), absl::StrCat("(", constraint, ")"))) << status;
}

#define CONSTRAINT(Type, number, Rule, ...)          \
  TEST(Type##Constraint, number##_##Rule) {          \
    auto op = Valid##Type();                         \
    __VA_ARGS__;                                     \
    ExpectBroken(Valid##Type(), op, #Type, #number); \
  }

CONSTRAINT(Gather, C1, RankIsTheSumOfTheDimensionLists, op.offset_dims = {2})
CONSTRAINT(Gather, C2, IndexVectorDimIsAtMostTheRank, op.index_vector_dim = 4)
CONSTRAINT(Gather, C2, IndexVectorDimIsNotNegative, op.index_vector_dim = -1)
CONSTRAINT(Gather, C3, StartIndexMapMatchesTheIndexVector, op.start_index_map = {2})
CONSTRAINT(Gather, C4, OffsetDimsAreSorted, op.offset_dims = {3, 2})
CONSTRAINT(Gather, C4, OffsetDimsAreUnique, op.offset_dims = {2, 2})
CONSTRAINT(Gather, C5, OffsetDimsAreInTheResult, op.offset_dims = {2, 4})
CONSTRAINT(Gather, C5, OffsetDimsAreNotNegative, op.offset_dims = {-1, 2})
CONSTRAINT(Gather, C6, CollapsedAndBatchingDimsAreDistinct, op.collapsed_slice_dims = {1, 2})
CONSTRAINT(Gather, C7, CollapsedDimsAreSorted, op.collapsed_slice_dims = {3, 2})
CONSTRAINT(Gather, C8, CollapsedDimsAreInTheOperand, op.collapsed_slice_dims = {2, 6})
CONSTRAINT(Gather, C9, CollapsedSlicesAreAtMostOne, op.slice_sizes[2] = 2)
CONSTRAINT(Gather, C10, BatchingDimsAreSorted, op.operand_batching_dims = {1, 0})
CONSTRAINT(Gather, C11, BatchingDimsAreInTheOperand, op.operand_batching_dims = {0, 6})
CONSTRAINT(Gather, C12, BatchingSlicesAreAtMostOne, op.slice_sizes[0] = 2)
CONSTRAINT(Gather, C13, IndexBatchingDimsAreUnique, op.start_indices_batching_dims = {0, 0})
CONSTRAINT(Gather, C14, IndexBatchingDimsAreInTheIndices, op.start_indices_batching_dims = {0, 3})
CONSTRAINT(Gather, C15, IndexVectorDimIsNotBatching, op.start_indices_batching_dims = {0, 2})
CONSTRAINT(Gather, C16, BatchingDimsPairUp, op.start_indices_batching_dims = {0})
CONSTRAINT(Gather, C17, PairedDimsHaveOneSize, op.operand = "f32[2,3,3,3,3,3]")
CONSTRAINT(Gather, C18, StartIndexMapIsUnique, op.start_index_map = {2, 2})
CONSTRAINT(Gather, C18, StartIndexMapAvoidsBatchingDims, op.start_index_map = {0, 2})
CONSTRAINT(Gather, C19, StartIndexMapIsInTheOperand, op.start_index_map = {2, 6})
CONSTRAINT(Gather, C20, SliceSizesCoverTheOperand, op.slice_sizes.push_back(1))
CONSTRAINT(Gather, C21, SlicesFitTheOperand, op.slice_sizes[5] = 4)
CONSTRAINT(Gather, C21, SliceSizesAreNotNegative, op.slice_sizes[5] = -1)

CONSTRAINT(Scatter, C1, InputsHaveOneShape, op.inputs[1] = "f32[2,2,3,3,3,4]")
CONSTRAINT(Scatter, C2, RankIsTheSumOfTheDimensionLists, op.inserted_window_dims = {2})
CONSTRAINT(Scatter, C3, UpdatesHaveOneShape, op.updates[1] = "f32[2,2,2,1]")
CONSTRAINT(Scatter, C4, UpdatesMatchTheIndices, op.updates = {"f32[2,3,2,2]", "f32[2,3,2,2]"})
CONSTRAINT(Scatter, C4, WindowsFitTheInputs, op.updates = {"f32[2,2,2,4]", "f32[2,2,2,4]"})
CONSTRAINT(Scatter, C4, UpdatesHaveTheRightRank, op.updates = {"f32[2,2,2,2,1]", "f32[2,2,2,2,1]"})
CONSTRAINT(Scatter, C5, EachInputHasUpdates, op.updates.pop_back())
CONSTRAINT(Scatter, C5, ThereIsAnInput, op.inputs = op.updates = {})
CONSTRAINT(Scatter, C6, UpdatesHaveTheInputsDtype, op.updates[1] = "f64[2,2,2,2]")
CONSTRAINT(Scatter, C7, WindowDimsAreSorted, op.update_window_dims = {3, 2})
CONSTRAINT(Scatter, C7, WindowDimsAreUnique, op.update_window_dims = {2, 2})
CONSTRAINT(Scatter, C8, WindowDimsAreInTheUpdates, op.update_window_dims = {2, 4})
CONSTRAINT(Scatter, C9, InsertedAndBatchingDimsAreDistinct, op.inserted_window_dims = {1, 2})
CONSTRAINT(Scatter, C10, InsertedDimsAreSorted, op.inserted_window_dims = {3, 2})
CONSTRAINT(Scatter, C11, InsertedDimsAreInTheInputs, op.inserted_window_dims = {2, 6})
CONSTRAINT(Scatter, C12, BatchingDimsAreSorted, op.input_batching_dims = {1, 0})
CONSTRAINT(Scatter, C13, BatchingDimsAreInTheInputs, op.input_batching_dims = {0, 6})
CONSTRAINT(Scatter, C14, IndexBatchingDimsAreUnique, op.scatter_indices_batching_dims = {0, 0})
CONSTRAINT(Scatter, C15, IndexBatchingDimsAreInTheIndices,
           op.scatter_indices_batching_dims = {0, 3})
CONSTRAINT(Scatter, C16, IndexVectorDimIsNotBatching, op.scatter_indices_batching_dims = {0, 2})
CONSTRAINT(Scatter, C17, BatchingDimsPairUp, op.scatter_indices_batching_dims = {0})
CONSTRAINT(Scatter, C18, PairedDimsHaveOneSize,
           op.inputs = {"f32[2,3,3,3,3,3]", "f32[2,3,3,3,3,3]"})
CONSTRAINT(Scatter, C19, DimensionMapMatchesTheIndexVector, op.scatter_dims_to_operand_dims = {2})
CONSTRAINT(Scatter, C20, DimensionMapIsUnique, op.scatter_dims_to_operand_dims = {2, 2})
CONSTRAINT(Scatter, C20, DimensionMapAvoidsBatchingDims, op.scatter_dims_to_operand_dims = {0, 2})
CONSTRAINT(Scatter, C21, DimensionMapIsInTheInputs, op.scatter_dims_to_operand_dims = {2, 6})
CONSTRAINT(Scatter, C22, IndexVectorDimIsAtMostTheRank, op.index_vector_dim = 4)
CONSTRAINT(Scatter, C23, ComputationGivesOneValueForEachInput,
           op.update_rule.computation = Computation{.results = {"new0"}})

CONSTRAINT(Slice, C2, StartsCoverTheOperand, op.start_indices = {0})
CONSTRAINT(Slice, C2, LimitsCoverTheOperand, op.limit_indices = {1})
CONSTRAINT(Slice, C2, StridesCoverTheOperand, op.strides = {1})
CONSTRAINT(Slice, C3, StartsAreNotNegative, op.start_indices[1] = -1)
CONSTRAINT(Slice, C3, StartsAreAtMostTheLimits, op.start_indices[1] = 3)
CONSTRAINT(Slice, C3, LimitsFitTheOperand, op.limit_indices[1] = 4)
CONSTRAINT(Slice, C4, StridesArePositive, op.strides = {1, 0})

CONSTRAINT(DynamicSlice, C2, StartsCoverTheOperand, op.start_indices = "i32[3]")
CONSTRAINT(DynamicSlice, C2, SizesCoverTheOperand, op.slice_sizes = {1})
CONSTRAINT(DynamicSlice, C4, SlicesFitTheOperand, op.slice_sizes[1] = 4)
CONSTRAINT(DynamicSlice, C4, SizesAreNotNegative, op.slice_sizes[1] = -1)

CONSTRAINT(DynamicUpdateSlice, C2, UpdateHasTheOperandsDtype, op.update = "f64[1,2]")
CONSTRAINT(DynamicUpdateSlice, C3, UpdateHasTheOperandsRank, op.update = "f32[2]")
CONSTRAINT(DynamicUpdateSlice, C4, StartsCoverTheOperand, op.start_indices = "i32[3]")
CONSTRAINT(DynamicUpdateSlice, C6, UpdateFitsTheOperand, op.update = "f32[1,4]")

CONSTRAINT(Pad, C1, PaddingValueHasTheOperandsDtype, op.padding_value = "f64[]")
CONSTRAINT(Pad, C2, LowPaddingCoversTheOperand, op.edge_padding_low = {1})
CONSTRAINT(Pad, C2, HighPaddingCoversTheOperand, op.edge_padding_high = {1})
CONSTRAINT(Pad, C2, InteriorPaddingCoversTheOperand, op.interior_padding = {1})
CONSTRAINT(Pad, C3, InteriorPaddingIsNotNegative, op.interior_padding = {0, -1})
CONSTRAINT(Pad, C4, ResultSizesAreNotNegative, op.edge_padding_low = {0, -4})

CONSTRAINT(ReduceWindow, C1, ThereIsAnInput, op.inputs = op.init_values = {})
CONSTRAINT(ReduceWindow, C1, EachInputHasAnInitValue, op.init_values.pop_back())
CONSTRAINT(ReduceWindow, C2, InputsHaveOneShape, op.inputs[1] = "f32[3,2]")
CONSTRAINT(ReduceWindow, C3, InitValuesHaveTheInputsDtype, op.init_values[1] = "f64[]")
CONSTRAINT(ReduceWindow, C4, WindowCoversTheInputs, op.window_dimensions = {1})
CONSTRAINT(ReduceWindow, C5, WindowSizesArePositive, op.window_dimensions[1] = 0)
CONSTRAINT(ReduceWindow, C6, StridesCoverTheInputs, op.window_strides = {1})
CONSTRAINT(ReduceWindow, C7, StridesArePositive, op.window_strides = {1, 0})
CONSTRAINT(ReduceWindow, C8, BaseDilationsCoverTheInputs, op.base_dilations = {1})
CONSTRAINT(ReduceWindow, C9, BaseDilationsArePositive, op.base_dilations = {1, 0})
CONSTRAINT(ReduceWindow, C10, WindowDilationsCoverTheInputs, op.window_dilations = {1})
CONSTRAINT(ReduceWindow, C11, WindowDilationsArePositive, op.window_dilations = {1, 0})
CONSTRAINT(ReduceWindow, C12, LowPaddingCoversTheInputs, op.padding_low = {1})
CONSTRAINT(ReduceWindow, C12, HighPaddingCoversTheInputs, op.padding_high = {1})
CONSTRAINT(ReduceWindow, C13, ComputationGivesOneValueForEachInput,
           op.computation = Computation{.results = {"new0"}})

CONSTRAINT(SelectAndScatter, C1, SourceHasTheOperandsDtype, op.source = "f64[2,2]")
CONSTRAINT(SelectAndScatter, C2, SourceHasAValueForEachWindow, op.source = "f32[2,3]")
CONSTRAINT(SelectAndScatter, C3, InitValueHasTheOperandsDtype, op.init_value = "f64[]")
CONSTRAINT(SelectAndScatter, C4, WindowCoversTheOperand, op.window_dimensions = {1})
CONSTRAINT(SelectAndScatter, C5, WindowSizesArePositive, op.window_dimensions[1] = 0)
CONSTRAINT(SelectAndScatter, C6, StridesCoverTheOperand, op.window_strides = {1})
CONSTRAINT(SelectAndScatter, C7, StridesArePositive, op.window_strides = {1, 0})
CONSTRAINT(SelectAndScatter, C8, PaddingCoversTheOperand, op.padding_low = {1})

CONSTRAINT(Reduce, C2, InitValueHasTheOperandsDtype, op.init_value = "f64[]")
CONSTRAINT(Reduce, C4, DimensionsAreInTheOperand, op.dimensions = {2})
CONSTRAINT(Reduce, C5, DimensionsAreUnique, op.dimensions = {1, 1})

CONSTRAINT(Transpose, C2, PermutationCoversTheOperand, op.permutation = {0})
CONSTRAINT(Transpose, C2, PermutationIsUnique, op.permutation = {1, 1})
CONSTRAINT(Transpose, C2, PermutationIsInTheOperand, op.permutation = {0, 2})

CONSTRAINT(Reshape, C2, ElementCountIsKept, op.shape = {4, 2})

}  // namespace
}  // namespace tensorops::testing
