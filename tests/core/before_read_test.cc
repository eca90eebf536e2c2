// A run tells RunOptions::before_read of every stored byte before it uses that byte. The stored
// tensors here are wrong in every byte until they are reported.
#include <algorithm>
#include <cstddef>
#include <list>
#include <vector>

#include "gtest/gtest.h"
#include "tests/core/support/describe.h"
#include "tests/core/support/random_operations.h"
#include "tests/core/support/rounds.h"
#include "tests/core/support/tensors.h"

namespace tensorops::testing {
namespace {

class PoisonedTensors {
 public:
  // Returns a copy whose buffer has `spare_bytes` more at its end.
  Tensor Add(const Tensor& tensor, int64_t spare_bytes = 0) {
    const Buffer& original = *tensor.buffer();
    Poisoned& added = tensors_.emplace_back();
    added.true_bytes.assign(original.data(), original.data() + original.size());
    added.true_bytes.resize(original.size() + spare_bytes);
    added.buffer = DefaultPool().Allocate(std::ssize(added.true_bytes)).value();
    // Flipping only the lowest bit keeps a bool valid.
    std::ranges::transform(added.true_bytes, added.buffer->data(),
                           [](std::byte byte) { return byte ^ std::byte{1}; });
    return {tensor.dtype(), tensor.layout(), added.buffer};
  }

  RunOptions Options() {
    return {.before_read = [this](const Buffer& buffer, const Footprint& footprint) {
      return Repair(buffer, footprint);
    }};
  }

  int64_t reported_bytes() const { return reported_bytes_; }

 private:
  struct Poisoned {
    BufferPtr buffer;
    std::vector<std::byte> true_bytes;
  };

  absl::Status Repair(const Buffer& buffer, const Footprint& footprint) {
    const auto found = std::ranges::find(tensors_, &buffer,
                                         [](const Poisoned& each) { return each.buffer.get(); });
    if (found == tensors_.end()) return absl::InternalError("the buffer is not a stored one");
    for (const int64_t offset : footprint.offsets()) {
      if (offset < 0 || offset + footprint.run_bytes > buffer.size()) {
        return absl::InternalError("a run lies outside its buffer");
      }
      std::copy_n(found->true_bytes.begin() + offset, footprint.run_bytes, buffer.data() + offset);
    }
    reported_bytes_ += footprint.byte_size();
    return absl::OkStatus();
  }

  std::list<Poisoned> tensors_;
  int64_t reported_bytes_ = 0;
};

void CheckOnPoisonedTensors(const Case& test_case, ThreadPool& threads) {
  Draw draw(~test_case.seed);
  PoisonedTensors poisoned;
  std::vector<NamedTensor> values;
  for (const auto& [name, array] : test_case.values) {
    Tensor tensor = draw.OneIn(4) ? ToStridedTensor(array, draw) : ToTensor(array);
    // A footprint about as large as its buffer becomes the whole buffer, which would hide a gap.
    if (IsStored(name))
      tensor = poisoned.Add(tensor, draw.OneIn(4) ? 0 : 32 * tensor.byte_size() + 1024);
    values.push_back({name, std::move(tensor)});
  }
  RunOptions options = poisoned.Options();
  options.context.threads = &threads;
  if (draw.OneIn(2))
    options.context.tuning = {draw.Int(1, 100), draw.Int(1, 100), draw.Int(1, 100)};

  const auto expected = reference::Interpret(test_case.program, test_case.values);
  const absl::StatusOr<Outcome> outcome = RunProgram(test_case.program, values, options);
  ASSERT_EQ(outcome.status().code(),
            expected ? absl::StatusCode::kOk : absl::StatusCode::kOutOfRange)
      << outcome.status() << "\n"
      << Describe(test_case);
  if (!expected) return;
  for (const Output& output : outcome->outputs) {
    ASSERT_TRUE(Holds(output.tensor, expected->values.at(output.name)))
        << output.name << " is " << ToString(ToArray(output.tensor)) << "\n"
        << Describe(test_case);
  }
}

void CheckReads(int64_t count, Scale scale) {
  ThreadPool threads(2);
  CheckRounds(
      count, [&](uint64_t seed) { return RandomRead(seed, scale); },
      [&](const std::vector<Case>& cases) {
        for (const Case& each : cases)
          ASSERT_NO_FATAL_FAILURE(CheckOnPoisonedTensors(each, threads));
      });
}

TEST(BeforeReadTest, SmallProgramsUseOnlyBytesThatTheyHaveReported) {
  CheckReads(10000, Scale::kSmall);
}
TEST(BeforeReadTest, MediumProgramsUseOnlyBytesThatTheyHaveReported) {
  CheckReads(150, Scale::kMedium);
}

TEST(BeforeReadTest, ALookupReportsOnlyItsRows) {
  const Step whole_view = {Subview{"@table", {{0, 0}, {100, 8}}}, {"view"}};
  for (const Operation& lookup : std::vector<Operation>{Take{"view", "ids"}, Bag{"view", "ids"},
                                                        Slice{"view", {3, 0}, {5, 8}}}) {
    PoisonedTensors poisoned;
    const std::vector<NamedTensor> values = {
        {"@table", poisoned.Add(MakeTensor(Dtype::kF32, {100, 8}))},
        {"ids", MakeTensor(Dtype::kI32, {1, 2}, {70, 4})}};
    ASSERT_TRUE(RunProgram({.steps = {whole_view, {lookup}}}, values, poisoned.Options()).ok());
    EXPECT_EQ(poisoned.reported_bytes(), 2 * 8 * 4);
  }
}

TEST(BeforeReadTest, ItsErrorStopsTheRun) {
  const RunOptions options{
      .before_read = [](const Buffer&, const Footprint&) { return absl::AbortedError("not yet"); }};
  const std::vector<NamedTensor> values = {{"@table", MakeTensor(Dtype::kI32, {4})},
                                           {"ids", MakeTensor(Dtype::kI32, {1})}};
  for (const Program& program : std::vector<Program>{{.outputs = {"@table"}},
                                                     {.steps = {{Take{"@table", "ids"}}}},
                                                     {.steps = {{Reduce{"@table", {0}}}}}}) {
    EXPECT_EQ(RunProgram(program, values, options).status().code(), absl::StatusCode::kAborted);
  }
}

}  // namespace
}  // namespace tensorops::testing
