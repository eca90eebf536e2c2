// A program that WholeUpdate recognises gives the reference's result when it is run a band at a
// time, in any order, as a store runs it.
#include "core/program/whole_update.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "core/engines/map/mapper.h"
#include "gtest/gtest.h"
#include "tests/core/support/describe.h"
#include "tests/core/support/random_operations.h"
#include "tests/core/support/rounds.h"
#include "tests/core/support/tensors.h"

namespace tensorops::testing {
namespace {

using Tensors = std::map<Name, Tensor>;

std::optional<WholeUpdate> Recognise(const Program& program, const Tensors& tensors) {
  return WholeUpdate::Of(program, [&](const Name& name) {
    return tensors.contains(name) ? tensors.at(name) : Tensor();
  });
}

void RunBandsInAnyOrder(const Mapper& mapper, const Tensor& target, Draw& draw) {
  const int64_t count = target.element_count();
  const int64_t band = draw.Among<int64_t>({1, draw.Int(1, 50), draw.Int(1, 3000)});
  for (const int64_t i : draw.Shuffled(reference::Axes(CeilDiv(count, band)))) {
    mapper.Run({i * band, std::min(count, (i + 1) * band)},
               {target.data() + i * band * target.element_size()}, draw.OneIn(2) ? 0 : 1);
  }
}

void CheckInBands(const Case& test_case, int64_t& recognised) {
  Draw draw(~test_case.seed);
  const Name& name = test_case.program.steps.back().results.front();
  Tensors tensors;
  for (const auto& [each, array] : test_case.values) {
    tensors[each] = each != name && draw.OneIn(2) ? ToStridedTensor(array, draw) : ToTensor(array);
  }
  std::optional<WholeUpdate> update = Recognise(test_case.program, tensors);
  if (!update) return;
  ++recognised;
  const Array expected =
      reference::Interpret(test_case.program, test_case.values).value().values.at(name);
  const Mapper mapper =
      Mapper::Create(std::move(update->function), update->operands, 2, {}).value();

  // A store first computes the new bytes elsewhere, and then again over the tensor itself.
  const Tensor& stored = tensors.at(name);
  const Tensor elsewhere = MakeTensor(stored.dtype(), stored.shape());
  RunBandsInAnyOrder(mapper, elsewhere, draw);
  ASSERT_TRUE(Holds(elsewhere, expected)) << Describe(test_case);
  ASSERT_TRUE(Holds(stored, test_case.values.at(name))) << Describe(test_case);
  RunBandsInAnyOrder(mapper, stored, draw);
  ASSERT_TRUE(Holds(stored, expected)) << Describe(test_case);
}

void CheckWholeUpdates(int64_t count, Scale scale) {
  CheckRounds(
      count, [&](uint64_t seed) { return RandomWholeUpdate(seed, scale); },
      [&](const std::vector<Case>& cases) {
        int64_t recognised = 0;
        for (const Case& each : cases) ASSERT_NO_FATAL_FAILURE(CheckInBands(each, recognised));
        EXPECT_GT(recognised, count / 5);
      });
}

TEST(WholeUpdateTest, SmallUpdatesInBandsMatchTheReference) {
  CheckWholeUpdates(4000, Scale::kSmall);
}
TEST(WholeUpdateTest, MediumUpdatesInBandsMatchTheReference) {
  CheckWholeUpdates(100, Scale::kMedium);
}

TEST(WholeUpdateTest, AProgramThatDoesAnythingMoreIsNotRecognised) {
  const Tensors tensors = {{"@t", MakeTensor(Dtype::kF32, {4})},
                           {"@u", MakeTensor(Dtype::kF32, {4})},
                           {"ids", MakeTensor(Dtype::kI64, {1})}};
  const Computation sum = {{{"sum", Opcode::kAdd, {"x0", "x1"}}}, {"sum"}};
  const Step add = {Map{{"@t", "@u"}, sum}, {"@t"}};
  const auto after = [&](const Step& step) { return Program{.steps = {step, add}}; };
  EXPECT_TRUE(Recognise(after({Subview{"@t", {{0}, {4}}}, {"guard"}}), tensors));

  // The first two can fail on an index, which a check does not see.
  EXPECT_FALSE(Recognise(after({Take{"@t", "ids"}, {"rows"}}), tensors));
  EXPECT_FALSE(Recognise(after({Subview{"@t", {.sizes = {4}, .dynamic_offsets = "ids"}}, {"view"}}),
                         tensors));
  EXPECT_FALSE(Recognise(after({Reshape{"@t", {4}}, {"@old"}}), tensors));
  EXPECT_FALSE(Recognise(after(add), tensors));
  EXPECT_FALSE(Recognise({.steps = {add}, .outputs = {"@t"}}, tensors));
}

}  // namespace
}  // namespace tensorops::testing
