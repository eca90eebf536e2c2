// Valid steps with a few attributes or operands mutated at random. The core may run them or refuse
// them, but it must not crash, hang or change a tensor on the way to a refusal.
#include <functional>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "tests/core/support/describe.h"
#include "tests/core/support/random_operations.h"
#include "tests/core/support/tensors.h"

namespace tensorops::testing {
namespace {

class Mutator {
 public:
  Mutator(uint64_t seed, const reference::Values& values) : draw_(seed) {
    for (const auto& [name, array] : values) names_.push_back(name);
  }

  void Mutate(Operation& operation) {
    std::visit(
        [&](auto& fields) {
          fields.ForEachField([&](const char* /*name*/, auto& field) { Collect(field); });
        },
        operation);
    for (int64_t count = draw_.Int(1, 3); count > 0; --count) draw_.From(changes_)();
  }

 private:
  template <typename T>
  void Collect(T& item) {
    if constexpr (requires { Change(item); }) {
      changes_.emplace_back([this, &item] { Change(item); });
    }
  }

  void Change(int64_t& value) {
    const int64_t power = int64_t{1} << draw_.Among({31, 32, 40, 61, 62});
    value = draw_.Among<int64_t>(
        {0, 0, 1, draw_.Int(-3, 9), power, -power, INT64_MAX - 1, INT64_MAX, INT64_MIN});
  }

  void Change(Dims& list) {
    if (list.empty() || draw_.OneIn(10)) list.resize(draw_.Int(0, 4), 1);
    if (!list.empty()) Change(list[draw_.Int(0, std::ssize(list) - 1)]);
  }

  void Change(Name& name) { name = draw_.OneIn(8) ? "" : draw_.From(names_); }
  void Change(Names& names) { names.resize(draw_.Int(0, 3), draw_.From(names_)); }
  void Change(Combiner& combiner) { combiner = static_cast<Combiner>(draw_.Int(0, 10)); }
  void Change(OutOfBounds& rule) { rule = static_cast<OutOfBounds>(draw_.Int(1, 5)); }

  Draw draw_;
  Names names_;
  std::vector<std::function<void()>> changes_;
};

void CheckMutated(const Case& test_case) {
  std::vector<NamedType> types;
  std::vector<NamedTensor> values;
  for (const auto& [name, array] : test_case.values) {
    types.push_back({name, array.type()});
    values.push_back({name, ToTensor(array)});
  }
  MemoryPool pool(1 << 22);
  const RunOptions options{.context = {.allocator = &pool}};
  const absl::Status checked = CheckProgram(test_case.program, types, options).status();
  const absl::Status ran = RunProgram(test_case.program, values, options).status();
  ASSERT_TRUE(checked.ok() || !ran.ok()) << checked << "\n" << Describe(test_case);
  ASSERT_EQ(pool.used(), 0) << Describe(test_case);
  if (ran.ok()) return;
  for (const auto& [name, tensor] : values) {
    ASSERT_TRUE(Holds(tensor, test_case.values.at(name)))
        << name << " changed before " << ran << "\n"
        << Describe(test_case);
  }
}

class HostileTest : public ::testing::TestWithParam<size_t> {};

TEST_P(HostileTest, MutatedStepsRunOrAreRefused) {
  Draw seeds(GetParam());
  for (int i = 0; i < 1500; ++i) {
    Case test_case = RandomStep(Generators()[GetParam()], seeds.Bits(), Scale::kSmall);
    Mutator(seeds.Bits(), test_case.values).Mutate(test_case.program.steps[0].operation);
    ASSERT_NO_FATAL_FAILURE(CheckMutated(test_case));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, HostileTest, ::testing::Range<size_t>(0, Generators().size()),
                         [](const auto& test) { return Generators()[test.param].name; });

}  // namespace
}  // namespace tensorops::testing
