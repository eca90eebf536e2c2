// Sizes past 32 bits, and work that must not grow with them.
#include <sys/mman.h>

#include <memory>

#include "tests/core/support/run.h"

namespace tensorops::testing {
namespace {

constexpr int64_t kTwoTo40 = int64_t{1} << 40;
constexpr int64_t kRows = (1 << 22) + 4;
constexpr int64_t kColumns = 1024;
constexpr int64_t kElements = kRows * kColumns;
static_assert(kElements > int64_t{1} << 32);

// Zeros that cost memory only where they are written.
class UntouchedPages final : public Buffer {
 public:
  explicit UntouchedPages(int64_t size)
      : Buffer(static_cast<std::byte*>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
               size) {}
  ~UntouchedPages() override { munmap(data(), size()); }
};

// Steps on a table of 4 GiB, with a pool far too small to copy it or to keep anything for each row.
class HugeTableTest : public ::testing::Test {
 protected:
  Tensor Run(std::vector<Step> steps, std::vector<NamedTensor> values) {
    values.push_back({"@table", table_});
    return RunSteps(std::move(steps), std::move(values), {.allocator = &pool_});
  }

  uint8_t& Element(int64_t position) { return table_.span<uint8_t>()[position]; }

  MemoryPool pool_{1 << 20};
  Tensor table_{Dtype::kU8, Layout::RowMajor({kRows, kColumns}),
                std::make_shared<UntouchedPages>(kElements)};
};

TEST_F(HugeTableTest, GathersElementsPast2To31And2To32) {
  Element(int64_t{1} << 31) = 1;
  Element(UINT32_MAX) = 2;
  Element(kElements - 1) = 3;
  for (const Dtype dtype : {Dtype::kI64, Dtype::kU64}) {
    const Tensor positions = MakeTensor(dtype, {4}, {0x1p31, UINT32_MAX, kElements - 1, 0});
    EXPECT_EQ(Text(Run({{LinearGather{"@table", "i"}}}, {{"i", positions}})), "u8[4] {1, 2, 3, 0}");
  }
  EXPECT_EQ(Text(Run({{LinearGather{"@table", "i"}}},
                     {{"i", MakeTensor(Dtype::kU32, {2}, {0x1p31, UINT32_MAX})}})),
            "u8[2] {1, 2}");
  EXPECT_EQ(Text(Run({{LinearGather{"@table", "i", {.wrap_negative = true}}}},
                     {{"i", MakeTensor(Dtype::kI8, {1}, {-1})}})),
            "u8[1] {3}");
}

TEST_F(HugeTableTest, GathersWindowsWhoseOffsetsOverflowTheirIndexDtype) {
  Element(kElements - 1) = 3;
  const Gather gather{.operand = "@table",
                      .start_indices = "i",
                      .offset_dims = {0, 1},
                      .start_index_map = {0, 1},
                      .slice_sizes = {2, 2}};
  const Tensor corner = MakeTensor(Dtype::kI32, {2}, {kRows - 2, kColumns - 2});
  EXPECT_EQ(Text(Run({{gather}}, {{"i", corner}})), "u8[2, 2] {0, 0, 0, 3}");
}

TEST(InterruptTest, StopsInTheMiddleOfOneBag) {
  const auto zeros = [](Dtype dtype, int64_t columns) {
    return Tensor(dtype, Layout::RowMajor({1, columns}),
                  std::make_shared<UntouchedPages>(columns * SizeOf(dtype)));
  };
  int polls = 0;
  const auto interrupt = [&] { return ++polls > 8 ? absl::CancelledError("") : absl::OkStatus(); };
  const absl::StatusOr<Outcome> outcome =
      RunProgram({.steps = {{Bag{"x", "i"}}}},
                 {{"x", zeros(Dtype::kF32, 1 << 16)}, {"i", zeros(Dtype::kI32, 1 << 14)}},
                 {.context = {.threads = &OneThread(), .interrupt = interrupt}});
  EXPECT_TRUE(absl::IsCancelled(outcome.status())) << outcome.status();
}

TEST_F(HugeTableTest, ScattersRowsInPlace) {
  Run({{Put{"@table", "i", "u", 0, {}, {Combiner::kAdd}}, {"@table"}}},
      {{"i", MakeTensor(Dtype::kI32, {3}, {kRows - 1, 1 << 21, kRows - 1})},
       {"u", MakeTensor(Dtype::kU8, {3, 1}, {1, 2, 4})}});
  EXPECT_EQ(Element(kElements - 1), 5);
  EXPECT_EQ(Element(int64_t{1} << 31), 2);
  EXPECT_EQ(Element((kElements - 1) % (int64_t{1} << 32)), 0);
}

TEST_F(HugeTableTest, AveragesElementsInPlace) {
  Run({{LinearScatter{"@table", "i", "u", {}, {Combiner::kMean, true}}, {"@table"}}},
      {{"i", MakeTensor(Dtype::kI64, {3}, {0x1p32 + 5, 5, 0x1p32 + 5})},
       {"u", MakeTensor(Dtype::kU8, {3}, {200, 7, 250})}});
  EXPECT_EQ(Element((int64_t{1} << 32) + 5), 225);
  EXPECT_EQ(Element(5), 7);
}

TEST_F(HugeTableTest, UndoesAWriteWithoutCopyingTheTable) {
  const Program program{.steps = {{Put{"@table", "i", "u"}, {"@table"}}, {Take{"u", "i"}}}};
  const absl::Status status = RunProgram(program,
                                         {{"@table", table_},
                                          {"i", MakeTensor(Dtype::kI64, {1}, {kRows - 1})},
                                          {"u", MakeTensor(Dtype::kU8, {1}, {9})}},
                                         {.context = {.allocator = &pool_}})
                                  .status();
  EXPECT_TRUE(absl::IsOutOfRange(status)) << status;
  EXPECT_EQ(Element(kElements - 1), 0);
}

TEST_F(HugeTableTest, ATakeFromAViewAllocatesOnlyItsResult) {
  Element(kElements - 1) = 3;
  const Box backwards{{kRows - 1, kColumns - 1}, {kRows / 2, kColumns / 2}, {-2, -2}};
  const Tensor rows = Run({{Subview{"@table", backwards}, {"view"}}, {Take{"view", "i"}}},
                          {{"i", MakeTensor(Dtype::kI64, {2}, {(kRows >> 1) - 1, 0})}});
  ASSERT_EQ(rows.shape(), Dims({2, kColumns / 2}));
  EXPECT_EQ(rows.span<uint8_t>()[kColumns / 2], 3);
  EXPECT_EQ(pool_.peak(), rows.byte_size());
}

TEST_F(HugeTableTest, AReductionOfAViewDoesNotCopyIt) {
  Element(2) = 3;
  Element(3) = 50;
  Element((int64_t{1} << 23) + 4) = 4;
  const Box even_columns{{0, 0}, {1 << 14, kColumns / 2}, {1, 2}};
  const Reduce sum{.operand = "view", .dimensions = {0, 1}};
  EXPECT_EQ(Text(Run({{Subview{"@table", even_columns}, {"view"}}, {sum}}, {})), "u8[] {7}");
}

class HugePaddingTest : public ::testing::Test {
 protected:
  std::string Run(const Operation& operation) {
    return Text(RunStep(operation, {{"x", MakeTensor(Dtype::kI32, {3}, {1, 4, 2})}},
                        {.allocator = &pool_}));
  }

  MemoryPool pool_{1 << 20};
};

TEST_F(HugePaddingTest, ReduceWindowStridesOverIt) {
  EXPECT_EQ(Run(ReduceWindow{.inputs = {"x"},
                             .window_dimensions = {2},
                             .window_strides = {kTwoTo40},
                             .padding_low = {kTwoTo40},
                             .padding_high = {kTwoTo40}}),
            "i32[3] {0, 5, 0}");
}

TEST_F(HugePaddingTest, ReduceWindowSpansIt) {
  EXPECT_EQ(Run(ReduceWindow{
                .inputs = {"x"}, .window_dimensions = {kTwoTo40 + 1}, .padding_low = {kTwoTo40}}),
            "i32[3] {1, 5, 7}");
}

TEST_F(HugePaddingTest, ReduceWindowSkipsTheHolesOfADilation) {
  EXPECT_EQ(Run(ReduceWindow{.inputs = {"x"},
                             .window_dimensions = {kTwoTo40 + 1},
                             .window_strides = {kTwoTo40},
                             .base_dilations = {kTwoTo40}}),
            "i32[2] {5, 6}");
}

TEST_F(HugePaddingTest, SelectAndScatterStridesOverIt) {
  EXPECT_EQ(
      Run(SelectAndScatter{"x", "x", "", {kTwoTo40}, {kTwoTo40}, {kTwoTo40}, {2 * kTwoTo40 - 3}}),
      "i32[3] {0, 4, 0}");
}

TEST_F(HugePaddingTest, PadCutsItAway) {
  EXPECT_EQ(Run(Pad{"x", "", {-kTwoTo40}, {-kTwoTo40}, {kTwoTo40}}), "i32[3] {0, 4, 0}");
}

}  // namespace
}  // namespace tensorops::testing
