#include "tests/server/random_writes.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "core/base/status.h"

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
  write.after.tensors[name] = {values};
}

// With SmallOptions, these counts make one frame, several frames, a spill, and new extents.
void DrawAdd(RandomWrite& write, const Name& name, int64_t amount, std::mt19937_64& random) {
  constexpr int64_t kIdCounts[] = {2, 2, 2, 150, 150, 300, 900};
  Values& values = write.after.tensors[name].values;
  if (values.empty()) return;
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

void DrawAppend(RandomWrite& write, const Name& name, std::mt19937_64& random) {
  constexpr int64_t kAppendedCounts[] = {1, 1, 40, 300};
  const int64_t rows = kAppendedCounts[random() % std::size(kAppendedCounts)];
  const Values tail = DrawValues(rows * kRowWidth, 1000, random);
  const Name input = absl::StrCat("rows", write.request.inputs.size());
  write.request.inputs.push_back({input, TensorOf(tail, {rows, kRowWidth})});
  write.request.program.steps.push_back({Append{name, input}, {name}});
  Values& values = write.after.tensors[name].values;
  write.first_rows.push_back(std::ssize(values) / kRowWidth);
  values.append_range(tail);
}

void DrawResize(RandomWrite& write, const Name& name, std::mt19937_64& random) {
  // With SmallOptions, 256 rows are an extent.
  const auto rows = static_cast<int64_t>(random() % 3 == 0 ? random() % 4 * 256 : random() % 1100);
  write.request.program.steps.push_back({Resize{name, rows}, {name}});
  write.after.tensors[name].values.resize(rows * kRowWidth);
}

void DrawAttributes(RandomWrite& write, const Name& name, std::mt19937_64& random) {
  const Attributes attributes = {{absl::StrCat("key", random() % 3), absl::StrCat(random())}};
  write.request.program.attributes.push_back({.name = name, .clear = true, .set = attributes});
  write.after.tensors[name].attributes = attributes;
}

void DrawRename(RandomWrite& write, const Name& name, std::mt19937_64& random) {
  Contents& tensors = write.after.tensors;
  const Name other = absl::StrCat("@", random() % 3);
  if (tensors.contains(other) && other != name) {
    write.change = Rename{{{name, other}, {other, name}}};
    std::swap(tensors[name], tensors[other]);
  } else {
    write.change = Rename{{{name, other}}};
    StoredValues moved = std::move(tensors.extract(name).mapped());
    tensors[other] = std::move(moved);
  }
}

void DrawSnapshotChange(RandomWrite& write, std::mt19937_64& random) {
  auto& [tensors, snapshots] = write.after;
  const std::string name = absl::StrCat("snapshot ", random() % 2);
  const uint64_t kind = random() % 5;
  if (!snapshots.contains(name)) {
    const Name prefix = kind == 0 ? tensors.begin()->first : "@";
    write.change = CreateSnapshot{name, prefix};
    for (const auto& tensor : tensors) {
      if (tensor.first.starts_with(prefix)) snapshots[name].insert(tensor);
    }
  } else if (kind <= 1) {
    write.change = DeleteSnapshot{name};
    snapshots.erase(name);
  } else if (kind == 2 && !tensors.rbegin()->first.starts_with("@clone")) {
    write.change = CloneSnapshot{name, "@clone"};
    for (const auto& [original, stored] : snapshots[name])
      tensors["@clone" + original.substr(1)] = stored;
  } else {
    write.change = Rollback{name};
    for (const auto& [original, stored] : snapshots[name]) tensors[original] = stored;
  }
}

void DrawImport(RandomWrite& write, std::mt19937_64& random) {
  for (int count = 0; count < 2; ++count) {
    const Name name = absl::StrCat("@", random() % 3);
    write.imported[name] = {DrawValues(kRowCounts[random() % 3] * kRowWidth, 1000, random),
                            kAbsent,
                            {{"imported", "true"}}};
    write.after.tensors[name] = write.imported[name];
  }
}

void DrawUpdates(RandomWrite& write, const Name& name, int64_t amount, std::mt19937_64& random) {
  do {
    const uint64_t kind = random() % 8;
    kind < 4    ? DrawAdd(write, name, amount, random)
    : kind == 4 ? DrawAppend(write, name, random)
    : kind == 5 ? DrawAttributes(write, name, random)
                : DrawResize(write, name, random);
  } while (random() % 3 == 0 ||
           (write.request.program.steps.empty() && write.request.program.attributes.empty()));
}

}  // namespace

absl::StatusOr<Reply> RandomWrite::Run(TestStore& store) const {
  if (change) return store.store().Change(*change, request.options, 0, {});
  if (imported.empty()) return store.Run(request);
  RETURN_IF_ERROR(WithDefaultOutcome(WriteOutcome::kNotApplied, store.Import(imported, kRowWidth)));
  return Reply();
}

RandomWrite DrawWrite(const StoreState& before, bool any_kind, std::mt19937_64& random) {
  RandomWrite write{.after = before};
  const Name name = absl::StrCat("@", random() % 3);
  const uint64_t kind = random() % (any_kind ? 18 : 12);
  const auto amount = static_cast<int64_t>(1 + random() % 9);
  write.request.inputs = {{"updates", TensorOf({amount}, {})}};
  if (!before.tensors.contains(name) || kind == 0) {
    DrawCreate(write, name, random);
  } else if (kind == 1) {
    write.request.stored.written = {name};
    write.after.tensors.erase(name);
  } else if (kind <= 3) {
    write.request.program.steps = {AddToAll(name)};
    for (int64_t& value : write.after.tensors[name].values) value += amount;
  } else if (kind < 12) {
    DrawUpdates(write, name, amount, random);
    for (const Name& other : before.tensors | std::views::keys) {
      if (random() % 4 == 0) DrawUpdates(write, other, amount, random);
    }
  } else {
    kind == 12   ? DrawRename(write, name, random)
    : kind == 13 ? DrawImport(write, random)
                 : DrawSnapshotChange(write, random);
  }
  return write;
}

bool HaveSameValuesAndAttributes(const Contents& a, const Contents& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.values == y.second.values &&
           x.second.attributes == y.second.attributes;
  });
}

}  // namespace tensorops::server
