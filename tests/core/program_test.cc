// Names, stored tensors and plans: what RunProgram and CheckProgram promise beyond values.
#include "absl/strings/match.h"
#include "tests/core/support/run.h"

namespace tensorops::testing {
namespace {

class ProgramContractTest : public ::testing::Test {
 protected:
  absl::StatusOr<Outcome> Run(const Program& program) {
    return RunProgram(program, {{"@t", table_}, {"ids", ids_}, {"one", one_}});
  }

  absl::StatusOr<Plan> Check(const Program& program) {
    return CheckProgram(program,
                        {{"@t", table_.type()}, {"ids", ids_.type()}, {"one", one_.type()}});
  }

  void ExpectFailure(const Program& program, absl::StatusCode code, const char* cause) {
    for (const absl::Status& status : {Check(program).status(), Run(program).status()}) {
      EXPECT_EQ(status.code(), code) << status;
      EXPECT_TRUE(absl::StrContains(status.message(), cause)) << status;
    }
  }

  const Step add_in_place_{Put{"@t", "ids", "one", 0, {}, {Combiner::kAdd}}, {"@t"}};
  Tensor table_ = MakeTensor(Dtype::kI32, {3, 2}, {1, 2, 3, 4, 5, 6});
  Tensor ids_ = MakeTensor(Dtype::kI64, {2}, {2, 1});
  Tensor one_ = MakeTensor(Dtype::kI32, {}, {1});
};

TEST_F(ProgramContractTest, EveryUpdateOfItsOwnStoredOperandRunsInPlace) {
  const Step row{Reshape{"one", {1, 1}}, {"box"}};
  const Step index{Reshape{"ids", {2, 1}}, {"index"}};
  const Step src{Convert{"index", Dtype::kI32}, {"src"}};
  const std::vector<Operation> updates = {
      add_in_place_.operation,
      LinearScatter{"@t", "ids", "one"},
      DenseScatter{"@t", "index", "src"},
      Scatter{{"@t"}, "ids", {"one"}, {}, {0, 1}, {}, {}, {0, 1}},
      UpdateSlice{"@t", "box", {0, 0}},
      DynamicUpdateSlice{"@t", "box", "ids"},
      UpdateSubview{"@t", {{0, 0}, {2, 2}}, "one"}};
  for (const Operation& update : updates) {
    const absl::StatusOr<Outcome> outcome = Run({{row, index, src, {update, {"@t"}}}});
    ASSERT_TRUE(outcome.ok()) << outcome.status();
    ASSERT_EQ(outcome->writes.size(), 1U);
    EXPECT_TRUE(outcome->writes[0].in_place) << "operation " << update.index();
  }
}

TEST_F(ProgramContractTest, ALaterWriteLeavesAnEarlierViewAsItWas) {
  const Step view{Subview{"@t", {{2, 0}, {1, 2}}}, {"view"}};
  EXPECT_EQ(Text(Run({{view, add_in_place_}, {"view"}}).value().outputs.at(0).tensor),
            "i32[1, 2] {5, 6}");
}

TEST_F(ProgramContractTest, ABadIndexIsNamedWithItsPosition) {
  ids_ = MakeTensor(Dtype::kU64, {2, 2}, {0, 1, UINT64_MAX, 7});
  const absl::Status status = Run({{add_in_place_}}).status();
  EXPECT_TRUE(absl::IsOutOfRange(status)) << status;
  for (const char* part : {"step 0 (put): ", "[1, 0]", "18446744073709551615"}) {
    EXPECT_TRUE(absl::StrContains(status.message(), part)) << status;
  }
}

TEST_F(ProgramContractTest, TheFirstBadIndexIsNamedAtAnyThreadCount) {
  const Tensor ids = MakeTensor(Dtype::kI32, {50000});
  for (int32_t i = 20000; i < 50000; ++i) ids.span<int32_t>()[i] = 1000000 + i;
  ThreadPool threads(8);
  const RunOptions options{.context = {.threads = &threads, .tuning = {.task_bytes = 64}}};
  for (const Step& step : {Step{Take{"@t", "ids"}}, add_in_place_}) {
    const absl::Status status =
        RunProgram({{step}}, {{"@t", table_}, {"ids", ids}, {"one", one_}}, options).status();
    EXPECT_TRUE(absl::StrContains(status.message(), "1020000")) << status;
  }
}

TEST_F(ProgramContractTest, BagOffsetsStartAtZeroAndStayInOrderAndInside) {
  for (const Tensor& offsets :
       {MakeTensor(Dtype::kI64, {1}, {1}), MakeTensor(Dtype::kI64, {3}, {0, 2, 1}),
        MakeTensor(Dtype::kI64, {2}, {0, 3}), MakeTensor(Dtype::kU64, {2}, {0, UINT64_MAX})}) {
    const absl::Status status = RunProgram({{{Bag{"@t", "ids", "offsets"}}}},
                                           {{"@t", table_}, {"ids", ids_}, {"offsets", offsets}})
                                    .status();
    EXPECT_TRUE(absl::StrContains(status.message(), "offsets")) << Text(offsets) << ": " << status;
  }
}

TEST_F(ProgramContractTest, UnknownNamesAreNamed) {
  ExpectFailure({{{Copy{"nothing"}}}}, absl::StatusCode::kInvalidArgument, "nothing");
  ExpectFailure({{{Copy{"@nothing"}}}}, absl::StatusCode::kNotFound, "@nothing");
  ExpectFailure({.outputs = {"nothing"}}, absl::StatusCode::kInvalidArgument, "nothing");
  ExpectFailure({{{Take{"@t"}}}}, absl::StatusCode::kInvalidArgument, "indices");
}

TEST_F(ProgramContractTest, EachResultGetsOneNewName) {
  ExpectFailure({{{Copy{"one"}, {"ids"}}}}, absl::StatusCode::kInvalidArgument, "ids");
  ExpectFailure({{{Copy{"one"}, {"a", "b"}}}}, absl::StatusCode::kInvalidArgument, "results");
  ExpectFailure({{{Copy{"one"}}, {Copy{"one"}}}}, absl::StatusCode::kInvalidArgument, "results");
  ExpectFailure({{{DenseToSparse{"ids"}, {"@a", "@a"}}}}, absl::StatusCode::kInvalidArgument, "@a");
}

TEST_F(ProgramContractTest, AnotherTypeNeedsOverwrite) {
  Program program{{{Convert{"@t", Dtype::kF32}, {"@t"}}}};
  ExpectFailure(program, absl::StatusCode::kAlreadyExists, "overwrite");
  program.overwrite = true;
  EXPECT_EQ(Text(Run(program).value().writes.at(0).tensor), "f32[3, 2] {1, 2, 3, 4, 5, 6}");
}

TEST_F(ProgramContractTest, ARankPastTheLimitIsRefused) {
  ExpectFailure({.steps = {{Reshape{"one", {1, 1, 1, 1}}}}, .max_rank = 3},
                absl::StatusCode::kResourceExhausted, "rank");
}

TEST_F(ProgramContractTest, StoredNamesAreSplitIntoReadAndWritten) {
  const StoredNames names =
      StoredNamesOf({{{Take{"@b", "@a"}, {"@c"}}, add_in_place_}, {"@d", "@c"}});
  EXPECT_EQ(names.read_only, Names({"@a", "@b", "@d"}));
  EXPECT_EQ(names.written, Names({"@c", "@t"}));
}

TEST_F(ProgramContractTest, ThePlanComposesViews) {
  const Plan plan =
      Check(
          {{{Subview{"@t", {{1, 0}, {2, 2}}}, {"rows"}},
            {Subview{"rows",
                     {.offsets = {1, 1}, .sizes = {2, 1}, .strides = {-1, 1}, .drop_dims = {1}}}}}})
          .value();
  const InferredView view = plan.results.at(1).view.value();
  EXPECT_EQ(view.base, "@t");
  EXPECT_EQ(view.offset, 5);
  EXPECT_EQ(view.strides, Dims{-2});
  EXPECT_FALSE(view.row_major);
}

TEST_F(ProgramContractTest, ThePlanMarksWhatDependsOnData) {
  const Plan sparse = Check({{{DenseToSparse{"@t"}}}}).value();
  EXPECT_EQ(sparse.results.at(0).type, (TensorType{Dtype::kI64, {kUnknownSize, 2}}));
  EXPECT_FALSE(sparse.memory_is_known);

  const Plan moving =
      Check({{{Subview{"@t", {.sizes = {1, 1}, .dynamic_offsets = "ids"}}}}}).value();
  EXPECT_EQ(moving.results.at(0).view.value().offset, std::nullopt);
  EXPECT_EQ(moving.results.at(0).view.value().strides, Dims({2, 1}));
  EXPECT_TRUE(moving.memory_is_known);

  const Subview stretching{"@t", {.offsets = {0, 0}, .sizes = {1, 1}, .dynamic_strides = "ids"}};
  EXPECT_FALSE(Check({{{stretching, {"view"}}, {Reduce{"view"}}}}).value().memory_is_known);
}

TEST_F(ProgramContractTest, ThePlanOfAHugeMeanDoesNotOverflow) {
  const Fill bytes{.dtype = Dtype::kU8, .shape = {2, int64_t{1} << 61}};
  const Reduce mean{.operand = "bytes", .dimensions = {0}, .combiner = Combiner::kMean};
  EXPECT_GE(Check({{{bytes, {"bytes"}}, {mean}}}).value().memory, int64_t{3} << 61);
}

}  // namespace
}  // namespace tensorops::testing
