#include "tests/server/random_writes.h"

#include <algorithm>
#include <iterator>
#include <ranges>

namespace tensorops::server {
namespace {

// With SmallOptions, these go to the log, to one extent, and to several.
constexpr int64_t kRowCounts[] = {3, 100, 1000};
constexpr int64_t kRowWidth = 4;

Values DrawValues(int64_t count, uint64_t bound, std::mt19937_64& random) {
  Values values(count);
  for (int64_t& value : values) value = static_cast<int64_t>(random() % bound);
  return values;
}

void DrawCreate(RandomWrite& write, const Name& name, std::mt19937_64& random) {
  const Dims shape = {kRowCounts[std::min<size_t>(random() % 4, 2)], kRowWidth};
  const bool is_zero = random() % 3 == 0;
  const Values values = DrawValues(ElementCount(shape), is_zero ? 1 : 1000, random);
  write.request.program = {
      .steps = {is_zero ? Zeros(name, shape) : Step{Copy{.operand = "x"}, {name}}},
      .overwrite = true};
  write.request.inputs = {{"x", TensorOf(values, shape)}};
  write.after[name].values = values;
}

// With SmallOptions, these counts make one frame, several frames, a spill, and new extents.
void DrawAdd(RandomWrite& write, const Name& name, int64_t amount, std::mt19937_64& random) {
  constexpr int64_t kIdCounts[] = {2, 2, 2, 150, 150, 300, 900};
  Values& values = write.after[name].values;
  const Values ids =
      DrawValues(kIdCounts[random() % std::size(kIdCounts)], values.size() / kRowWidth, random);
  const Name input = absl::StrCat("ids", write.request.inputs.size());
  write.request.inputs.push_back({input, TensorOf(ids)});
  write.request.program.steps.push_back(PutInto(name, Combiner::kAdd, input));
  for (const int64_t id : ids) {
    for (int64_t column = 0; column < kRowWidth; ++column)
      values[id * kRowWidth + column] += amount;
  }
}

}  // namespace

RandomWrite DrawWrite(const Contents& before, std::mt19937_64& random) {
  RandomWrite write{.after = before};
  const Name name = absl::StrCat("@", random() % 3);
  const uint64_t kind = random() % 12;
  const auto amount = static_cast<int64_t>(1 + random() % 9);
  write.request.inputs = {{"updates", TensorOf({amount}, {})}};
  if (!before.contains(name) || kind == 0) {
    DrawCreate(write, name, random);
  } else if (kind == 1) {
    write.request.stored.written = {name};
    write.after.erase(name);
  } else if (kind <= 3) {
    write.request.program.steps = {AddToAll(name)};
    for (int64_t& value : write.after[name].values) value += amount;
  } else {
    DrawAdd(write, name, amount, random);
    for (const Name& other : before | std::views::keys) {
      if (random() % 4 == 0) DrawAdd(write, other, amount, random);
    }
  }
  return write;
}

}  // namespace tensorops::server
