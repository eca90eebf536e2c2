// Bad requests that no StableHLO constraint covers. Each message must name the cause.
#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "tests/core/support/refusal.h"

namespace tensorops::testing {
namespace {

constexpr int64_t kMost = INT64_MAX;
constexpr int64_t kLeast = INT64_MIN;

void ExpectRefused(const Operation& operation, const char* cause,
                   absl::StatusCode code = absl::StatusCode::kInvalidArgument) {
  const absl::Status status = CheckAndRunOnZeros(operation);
  EXPECT_EQ(status.code(), code) << cause << ": " << status;
  EXPECT_TRUE(absl::StrContains(status.message(), cause)) << cause << ": " << status;
}

Put PutWith(UpdateRule rule, const std::string& dtype = "f32") {
  return {dtype + "[3]", "i64[2]", dtype + "[2]", 0, {}, std::move(rule)};
}

Put PutComputing(Instruction instruction, const std::string& dtype = "f32") {
  instruction.name = "t";
  return PutWith({.computation = Computation{{instruction}, {"t"}}}, dtype);
}

TEST(RefusalTest, IndicesAreIntegers) {
  ExpectRefused(Take{"f32[3]", "f32[2]"}, "indices");
  ExpectRefused(LinearGather{"f32[3]", "bool[2]"}, "indices");
  ExpectRefused(DenseGather{"f32[3]", "c64[2]"}, "index");
  ExpectRefused(DynamicSlice{"f32[3]", "f16[1]", {1}}, "start_indices");
  ExpectRefused(Bag{"f32[3,2]", "i64[2]", "f64[1]"}, "offsets");
  ExpectRefused(Subview{"f32[3]", {.sizes = {1}, .dynamic_offsets = "f64[1]"}}, "dynamic_offsets");
}

TEST(RefusalTest, AxesAreInTheOperand) {
  for (const int64_t axis : {int64_t{2}, int64_t{-3}, kMost, kLeast}) {
    ExpectRefused(Take{"f32[3,2]", "i64[1]", axis}, "axis");
    ExpectRefused(Put{"f32[3,2]", "i64[1]", "f32[]", axis}, "axis");
    ExpectRefused(DenseGather{"f32[3,2]", "i64[1,1]", axis}, "dim");
    ExpectRefused(FilterByMask{"f32[3,2]", "bool[2]", axis}, "axis");
  }
}

TEST(RefusalTest, DtypesNeverPromote) {
  ExpectRefused(Put{"f64[3]", "i64[2]", "f32[2]"}, "updates");
  ExpectRefused(DenseScatter{"i64[3]", "i64[2]", "i32[2]"}, "src");
  ExpectRefused(UpdateSlice{"f32[3]", "f16[2]", {0}}, "update");
  ExpectRefused(Bag{"f32[3,2]", "i64[1,2]", "", "f64[1,2]"}, "weights");
  ExpectRefused(Take{"f32[3]", "i64[2]", 0, {false, OutOfBounds::kFill}, "f64[]"}, "fill_value");
  ExpectRefused(Fill{"f32[]", Dtype::kF64}, "value");
}

TEST(RefusalTest, ShapesMustFit) {
  ExpectRefused(Put{"f32[3,2]", "i64[2]", "f32[3]"}, "updates");
  ExpectRefused(LinearScatter{"f32[3,2]", "i64[2]", "f32[3]"}, "updates");
  ExpectRefused(DenseGather{"f32[3,2]", "i64[2]"}, "index");
  ExpectRefused(DenseGather{"f32[3,2]", "i64[2,3]"}, "index");
  ExpectRefused(DenseScatter{"f32[3]", "i64[3]", "f32[2]"}, "src");
  ExpectRefused(UpdateSlice{"f32[3]", "f32[2]", {2}}, "start_indices");
  ExpectRefused(UpdateSlice{"f32[3]", "f32[2]", {kMost}}, "start_indices");
  ExpectRefused(Bag{"f32[3,2]", "i64[2]"}, "offsets");
  ExpectRefused(Bag{"f32[3,2]", "i64[1,2]", "", "f32[2]"}, "weights");
  ExpectRefused(FilterByMask{"f32[3,2]", "bool[2]"}, "mask");
  ExpectRefused(FilterByMask{"f32[3,2]", "i32[3]"}, "mask");
  ExpectRefused(SparseToDense{"i64[2,1]", "f32[2]", {3, 3}}, "indices");
  ExpectRefused(SparseToDense{"i64[2,2]", "f32[3]", {3, 3}}, "values");
  ExpectRefused(Pad{"f32[3]", "f32[1]"}, "padding_value");
  ExpectRefused(Reshape{"f32[4]", {-1, -1}}, "shape");
  ExpectRefused(Reshape{"f32[0]", {0, -1}}, "shape");
}

TEST(RefusalTest, ViewsStayInsideTheirOperand) {
  ExpectRefused(Subview{"f32[4]", {{1}, {4}}}, "size 4");
  ExpectRefused(Subview{"f32[4]", {{-1}, {1}}}, "offset -1");
  ExpectRefused(Subview{"f32[4]", {{0}, {-1}}}, "sizes");
  ExpectRefused(Subview{"f32[4]", {{0}, {2}, {0}}}, "strides");
  for (const int64_t stride : {int64_t{-2}, int64_t{3}, kMost, kLeast}) {
    ExpectRefused(Subview{"f32[4]", {{1}, {3}, {stride}}}, "stride");
  }
  ExpectRefused(Subview{"f32[4]", {.offsets = {0}, .sizes = {2}, .drop_dims = {0}}}, "drop_dims");
  ExpectRefused(UpdateSubview{"f32[4]", {{0}, {2}}, "f32[3]"}, "update");
}

TEST(RefusalTest, SizesFitIn64Bits) {
  ExpectRefused(Fill{"f32[]", {}, {kMost, 2}}, "64 bits");
  ExpectRefused(SparseToDense{"i64[0,2]", "f32[0]", {kMost, kMost}}, "64 bits");
  ExpectRefused(Pad{"f32[3]", "", {kMost}, {kMost}}, "64 bits");
  ExpectRefused(Pad{"f32[3]", "", {}, {}, {kMost}}, "64 bits");
  ExpectRefused(Reshape{"f32[0]", {kMost, kMost, 0}}, "64 bits");
  ExpectRefused(ReduceWindow{{"f32[3]"}, {}, {1}, {}, {kMost}}, "64 bits");
  ExpectRefused(ReduceWindow{{"f32[3]"}, {}, {1}, {}, {}, {}, {kMost}, {kMost}}, "64 bits");
}

TEST(RefusalTest, EachOperationHasItsOwnIndexRules) {
  ExpectRefused(Take{"f32[3]", "i64[2]", 0, {false, OutOfBounds::kDrop}}, "out_of_bounds");
  ExpectRefused(Put{"f32[3]", "i64[2]", "f32[]", 0, {false, OutOfBounds::kFill}}, "out_of_bounds");
  ExpectRefused(Bag{"f32[3]", "i64[1,1]", "", "", {false, OutOfBounds::kDropWindow}},
                "out_of_bounds");
  ExpectRefused(DynamicUpdateSlice{"f32[3]", "f32[1]", "i64[1]", {false, OutOfBounds::kDrop}},
                "out_of_bounds");
}

TEST(RefusalTest, ClampNeedsSomethingToClampTo) {
  const IndexRule clamp{false, OutOfBounds::kClamp};
  ExpectRefused(Take{"f32[0]", "i64[1]", 0, clamp}, "size 0", absl::StatusCode::kOutOfRange);
  ExpectRefused(Put{"f32[0]", "i64[1]", "f32[]", 0, clamp}, "size 0",
                absl::StatusCode::kOutOfRange);
}

TEST(RefusalTest, CombinersNeedAMeaning) {
  ExpectRefused(PutWith({Combiner::kSubtract}, "bool"), "SUBTRACT");
  ExpectRefused(PutWith({Combiner::kMean}, "bool"), "MEAN");
  ExpectRefused(Bag{"i32[3]", "i64[1,1]", "", "i32[1,1]", {}, "", Combiner::kMean}, "MEAN");
  ExpectRefused(PutWith({Combiner::kAnd}, "f32"), "AND");
  ExpectRefused(PutWith({Combiner::kOr}, "f16"), "OR");
  ExpectRefused(PutWith({Combiner::kXor}, "c64"), "XOR");
  ExpectRefused(Reduce{"f32[3]", {0}, Combiner::kReplace}, "REPLACE");
  ExpectRefused(Bag{.operand = "f32[3]", .indices = "i64[1,1]", .combiner = Combiner::kSubtract},
                "SUBTRACT");
  ExpectRefused(PutWith({Combiner::kAdd, false, Computation{.results = {"new0"}}}), "computation");
}

TEST(RefusalTest, ComputationsAreTypeChecked) {
  ExpectRefused(PutComputing({.op = Opcode::kAdd, .operands = {"old0", "new1"}}), "new1");
  ExpectRefused(PutComputing({.op = Opcode::kAdd, .operands = {"old0", "t"}}), "instruction 0");
  ExpectRefused(PutComputing({.op = Opcode::kAdd, .operands = {"old0"}}), "operands");
  ExpectRefused(PutComputing({.op = Opcode::kLess, .operands = {"old0", "new0"}}), "bool");
  ExpectRefused(PutComputing({.op = Opcode::kSelect, .operands = {"old0", "old0", "new0"}}),
                "bool");
  ExpectRefused(PutComputing({.op = Opcode::kXor, .operands = {"old0", "new0"}}), "f32");
  ExpectRefused(PutComputing({.op = Opcode::kSqrt, .operands = {"old0"}}, "i32"), "i32");
  ExpectRefused(PutComputing({.op = Opcode::kAbs, .operands = {"old0"}}, "c64"), "c64");
  ExpectRefused(PutComputing({.op = Opcode::kConstant}), "dtype");
  ExpectRefused(PutComputing({.dtype = Dtype::kU8, .value = int64_t{256}}, "u8"), "u8");
  ExpectRefused(PutComputing({.dtype = Dtype::kI32, .value = 0.5}, "i32"), "i32");
}

TEST(RefusalTest, ExponentialsRoundingAndFloorDivisionNeedRealNumbers) {
  for (const Opcode op :
       {Opcode::kExp, Opcode::kLog, Opcode::kFloor, Opcode::kCeil, Opcode::kRound}) {
    for (const char* dtype : {"bool", "i32", "c64"}) {
      ExpectRefused(PutComputing({.op = op, .operands = {"old0"}}, dtype), "no meaning");
    }
  }
  for (const Opcode op : {Opcode::kPow, Opcode::kFloorDivide, Opcode::kRemainder}) {
    for (const char* dtype : {"bool", "c128"}) {
      ExpectRefused(PutComputing({.op = op, .operands = {"old0", "new0"}}, dtype), "no meaning");
    }
  }
}

TEST(RefusalTest, AnArgumentHasOneNameWhichNoInstructionMayTake) {
  for (const char* name : {"x", "x00", "x0x", "x-0", "x4294967296"}) {
    ExpectRefused(Map{{"f32[3]"}, Computation{.results = {name}}}, "neither an argument");
  }
  ExpectRefused(Map{{"f32[3]"}, Computation{{{"x0", Opcode::kAbs, {"x0"}}}, {"x0"}}}, "twice");
}

TEST(RefusalTest, AReductionsComputationGivesOneValueForItsCombiner) {
  const Computation widen{{{"wide", Opcode::kConvert, {"x0"}, Dtype::kF64}}, {"wide"}};
  ExpectRefused(Reduce{.operand = "u8[3]", .computation = Computation()}, "0 results");
  ExpectRefused(Reduce{.operand = "u8[3]", .computation = Computation{.results = {"x0", "x0"}}},
                "2 results");
  ExpectRefused(Reduce{.operand = "u8[3]", .computation = Computation{.results = {"x1"}}}, "x1");
  ExpectRefused(Reduce{"u8[3]", {0}, Combiner::kAdd, "u8[]", widen}, "f64");
  ExpectRefused(Reduce{"u8[3]", {0}, Combiner::kXor, "", widen}, "XOR");
}

TEST(RefusalTest, OnlyRowsOfTheOperandsTypeAreAppended) {
  ExpectRefused(Append{"f32[]", "f32[1]"}, "scalar");
  ExpectRefused(Append{"f32[2,3]", ""}, "rows is not given");
  ExpectRefused(Append{"f32[2,3]", "f64[1,3]"}, "f64");
  for (const char* rows : {"f32[]", "f32[3]", "f32[1,4]", "f32[1,3,1]"}) {
    ExpectRefused(Append{"f32[2,3]", rows}, "rows has shape");
  }
  ExpectRefused(Append{"u8[9223372036854775807,0]", "u8[1,0]"}, "2^63");
}

TEST(RefusalTest, ResizeNeedsRowsAndASizeThatCanBeStored) {
  ExpectRefused(Resize{"f32[]", 1}, "scalar");
  ExpectRefused(Resize{"f32[2]", -1}, "negative");
  ExpectRefused(Resize{"f32[2]"}, "size is not given");
  ExpectRefused(Resize{"f32[2,3]", INT64_MAX}, "64 bits");
}

TEST(RefusalTest, AMapNeedsOperandsThatBroadcastAndAComputationOfThem) {
  const Computation first{.results = {"x0"}};
  const Computation sum{{{"sum", Opcode::kAdd, {"x0", "x1"}}}, {"sum"}};
  ExpectRefused(Map{{}, first}, "operands is empty");
  ExpectRefused(Map{{"f32[3]", ""}, first}, "operands is not given");
  ExpectRefused(Map{{"f32[3]"}}, "computation is not given");
  ExpectRefused(Map{{"f32[3]"}, Computation()}, "0 results");
  ExpectRefused(Map{{"f32[3]"}, Computation{.results = Names(257, "x0")}}, "257 results");
  ExpectRefused(Map{{"f32[3]"}, Computation{.results = {"old0"}}}, "an argument (x0, ...)");
  ExpectRefused(Map{{"f32[3]"}, sum}, "x1");
  ExpectRefused(Map{{"f32[3]", "f64[3]"}, sum}, "f32 and f64");
  ExpectRefused(Map{{"f32[2,3]", "f32[2]"}, sum}, "operands[1] has shape [2]");
  ExpectRefused(Map{{"f32[0]", "f32[2]"}, sum}, "broadcast");
  ExpectRefused(Map{{"u8[0,4294967296,1]", "u8[0,1,4294967296]"}, sum}, "64 bits");
  ExpectRefused(Map{Names(257, "f32[3]"), first}, "257 operands",
                absl::StatusCode::kResourceExhausted);
}

TEST(RefusalTest, ComputationsHaveAtMost256Instructions) {
  Computation computation{.results = {"t0"}};
  for (int i = 0; i < 256; ++i) {
    computation.instructions.push_back({"t" + std::to_string(i), Opcode::kNegate, {"new0"}});
  }
  EXPECT_EQ(CheckAndRunOnZeros(PutWith({.computation = computation})), absl::OkStatus());
  computation.instructions.push_back({"last", Opcode::kNegate, {"new0"}});
  ExpectRefused(PutWith({.computation = computation}), "256");
}

}  // namespace
}  // namespace tensorops::testing
