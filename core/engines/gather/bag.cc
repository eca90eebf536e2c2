#include "core/engines/gather/bag.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/index/index_walk.h"
#include "core/engines/vector/move.h"

namespace tensorops {
namespace {

constexpr int64_t kSumBytes = 32 << 10;  // Room for the accumulators of one group of bags.

absl::StatusOr<Tensor> Flattened(const Tensor& tensor, const Context& context) {
  ASSIGN_OR_RETURN(const Tensor flat, Contiguous(tensor, context));
  return flat.View({{flat.element_count()}, {1}, flat.layout().offset});
}

// Returns the bags' offsets as i64, if they start at 0, never decrease, and stay within the `total`
// indices.
absl::StatusOr<Tensor> CheckedOffsets(const Tensor& offsets, int64_t total,
                                      const Context& context) {
  ASSIGN_OR_RETURN(Tensor starts,
                   Tensor::Allocate({Dtype::kI64, offsets.shape()}, *context.allocator));
  if (context.dry_run) return starts;
  const absl::Span<int64_t> values = starts.span<int64_t>();
  if (values.empty() && total > 0) {
    return InvalidArgument("offsets is empty, but indices has ", total, " entries");
  }
  if (!values.empty()) {
    LoadIndices(values.data(), offsets.dtype(), {offsets.data(), offsets.byte_stride(0)},
                starts.element_count());
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t least = i == 0 ? 0 : values[i - 1];
    const int64_t most = i == 0 ? 0 : total;
    if (values[i] < least || values[i] > most) {
      return InvalidArgument("offsets[", i, "] is ", values[i], ", but must be from ", least,
                             " to ", most);
    }
  }
  return starts;
}

constexpr int64_t kElementsBetweenPolls = 1 << 24;

// The state that the threads of one ReduceBags call share.
struct BagReduction {
  const Tensor& table;
  const Bags& bags;
  const Reducer& reducer;
  const Tensor& result;
  const IndexWalk& walk;  // Walks the indices, and gives each row's offset in the table.
  const Tensor& weights;
  const int64_t* starts;  // Each bag's first index, or null if all have `bag_size`.
  int64_t bag_size;
  bool cold;
  bool streams;
  const Context& context;
  SumLoop sum_loop = reducer.FindSumLoop();
  std::atomic<bool> refused = false;
  std::atomic<bool> stopped = false;
  absl::Status cause;  // The interrupt's error, once `stopped` is set.

  // Returns false once the call has been interrupted. A bag is never split into tasks, however long
  // it is, so a task must poll for itself. `unpolled` counts its elements since it last did.
  bool ShouldContinue(int64_t& unpolled, int64_t elements) {
    if ((unpolled += elements) < kElementsBetweenPolls) return true;
    absl::Status status = stopped ? absl::OkStatus() : context.CheckInterrupt();
    if (!status.ok() && !stopped.exchange(true)) cause = std::move(status);
    if (!stopped) unpolled = 0;
    return !stopped;
  }

  int64_t Start(int64_t bag) const {
    if (starts == nullptr) return bag * bag_size;
    return bag < result.shape()[0] ? starts[bag] : walk.units();
  }

  bool SumsInResult(int64_t length) const {
    return !reducer.widens() && !streams && result.byte_stride(0) == length * reducer.size();
  }

  // Consecutive bags that are reduced together, over `length` adjacent elements of their rows.
  struct Group {
    Range bags;
    int64_t length;
    Runs sums;
    int64_t begun = 0;  // How many of the bags have had their sums initialised.
    int64_t counts[kBatchSize];
  };

  // Reduces `length` adjacent columns of these bags. `origin` is the first column's offset within a
  // row, in the table and in the result.
  void Reduce(Range bag_range, const Offsets& origin, int64_t length, int64_t& unpolled) {
    if (!ShouldContinue(unpolled, 0)) return;
    alignas(kCacheLine) std::byte tile[kSumBytes];
    const int64_t size = table.element_size();
    const Runs out =
        Runs{result.data() + origin[kDense] * size, result.byte_stride(0), nullptr, streams}.From(
            bag_range.begin);
    const bool direct = SumsInResult(length);
    Group group;
    group.bags = bag_range;
    group.length = length;
    group.sums = {direct ? out.base : tile, length * reducer.size()};
    const int64_t count = bag_range.size();
    for (int64_t b = 0; b < count; ++b) {
      group.counts[b] = Start(bag_range.begin + b + 1) - Start(bag_range.begin + b);
    }
    walk.ForEachBatch({Start(bag_range.begin), Start(bag_range.end)}, [&](const IndexBatch& batch) {
      if (!ShouldContinue(unpolled, batch.count * length)) return;
      AddBatch(group, batch, batch.TableRuns(table, cold).From(0, origin[kTable] * size));
    });
    Begin(group, count);
    if (reducer.is_mean()) reducer.Divide(group.sums.base, group.counts, count, length);
    for (int64_t b = 0; b < count; ++b) {
      if (group.counts[b] == 0) reducer.Fill(group.sums[b], {}, length);
    }
    if (!direct) reducer.Store(out, tile, count, length);
  }

  void Begin(Group& group, int64_t end) const {
    if (end <= group.begun) return;
    reducer.Fill(group.sums[group.begun], reducer.identity(), (end - group.begun) * group.length);
    group.begun = end;
  }

  void AddBatch(Group& group, const IndexBatch& batch, const Runs& rows) {
    // The last bag of the previous batch may continue in this one.
    const int64_t first = std::max<int64_t>(group.begun - 1, 0);
    int64_t ends[kBatchSize];
    int64_t count = 0;
    do {
      ends[count] =
          std::min(batch.count, Start(group.bags.begin + first + count + 1) - batch.position);
    } while (ends[count++] < batch.count);

    if (sum_loop != nullptr && batch.inside == nullptr) {
      alignas(kCacheLine) std::byte partial_sum[kSumBytes];
      alignas(kCacheLine) double factors[kBatchSize];
      if (group.begun > 0) std::memcpy(partial_sum, group.sums[first], group.sums.step);
      if (weights)
        reducer.Load({AsBytes(factors), reducer.size()}, WeightsFrom(batch.position), batch.count,
                     1);
      sum_loop({group.sums.From(first), rows, ends, count, group.length,
                group.begun > 0 ? partial_sum : nullptr, weights ? AsBytes(factors) : nullptr});
      group.begun = first + count;
      return;
    }
    Begin(group, first + count);
    int64_t slots[kBatchSize];
    for (int64_t b = 0, i = 0; b < count; ++b) {
      for (; i < ends[b]; ++i) slots[i] = first + b;
    }
    const Runs to{group.sums.base, group.sums.step, slots};
    for (int64_t i = 0; i < batch.count; ++i) {
      const int64_t end =
          batch.inside == nullptr
              ? batch.count
              : std::find(batch.inside + i, batch.inside + batch.count, 0) - batch.inside;
      Add(to.From(i), rows.From(i), end - i, group.length, batch.position + i);
      i = end;
      if (i < batch.count)
        AddOutside(to.From(i), group.length, batch.position + i, group.counts[slots[i]]);
    }
  }

  Runs WeightsFrom(int64_t position) const {
    return Runs{weights.data(), weights.element_size()}.From(position);
  }

  void Add(const Runs& to, const Runs& rows, int64_t count, int64_t length,
           int64_t position) const {
    if (!weights) return reducer.Accumulate(to, rows, count, length);
    const Runs factors = WeightsFrom(position);
    reducer.Accumulate(to, rows, count, length, &factors);
  }

  void AddOutside(const Runs& to, int64_t length, int64_t position, int64_t& count) {
    if (bags.rule.out_of_bounds == OutOfBounds::kError) refused = true;
    if (bags.rule.out_of_bounds != OutOfBounds::kFill) {
      --count;
      return;
    }
    alignas(kCacheLine) std::byte row[kSumBytes];
    Scalar zero;
    const int64_t size = table.element_size();
    MoveRuns({row, size}, {bags.fill_value ? bags.fill_value.data() : zero.bytes}, length, size);
    Add(to, {row}, 1, length, position);
  }
};

}  // namespace

absl::StatusOr<Tensor> ReduceBags(const Tensor& table, const Bags& bags, const Reducer& reducer,
                                  const Context& context) {
  const int64_t total = bags.indices.element_count();
  Dims shape = table.shape();
  shape[0] = (bags.offsets ? bags.offsets : bags.indices).shape()[0];
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate({table.dtype(), shape}, *context.allocator));
  ASSIGN_OR_RETURN(const Tensor starts,
                   bags.offsets ? CheckedOffsets(bags.offsets, total, context) : Tensor());
  ASSIGN_OR_RETURN(const Tensor weights,
                   bags.weights ? Flattened(bags.weights, context) : Tensor());
  ASSIGN_OR_RETURN(const Tensor indices, Flattened(bags.indices, context));
  if (context.dry_run) return result;

  const auto rows_at = [&](const Tensor& row_numbers) {
    Addressing addressing{
        .field = "indices", .indices = row_numbers, .index_map = {0}, .rule = bags.rule};
    addressing.AddIndexDims();
    return addressing;
  };
  const Dims row_count = {table.shape()[0]};
  if (table.element_count() == 0)
    RETURN_IF_ERROR(CheckIndices(rows_at(bags.indices), row_count, context));
  if (result.element_count() == 0 || total == 0) {
    RETURN_IF_ERROR(FillWith(result, {}, context));
    return result;
  }

  const IndexWalk walk(IndexSpace::Of(rows_at(indices), table.layout(), {0}));
  IndexSpace row;
  for (int d = 1; d < table.rank(); ++d) {
    AppendAxis(row.axes, {shape[d], {table.layout().strides[d], result.layout().strides[d]}});
  }
  row.FormRun(/*may_overlap=*/false);
  BagReduction reduction{table,
                         bags,
                         reducer,
                         result,
                         walk,
                         weights,
                         starts ? starts.span<int64_t>().data() : nullptr,
                         total / shape[0],
                         context.IsCold(table),
                         context.ShouldBypassCache(result.byte_size(), table.byte_size()),
                         context};
  const int64_t width = std::min(row.run_length, kSumBytes / reducer.size());

  const int64_t most_bags = reduction.SumsInResult(width)
                                ? kBatchSize
                                : std::min(kBatchSize, kSumBytes / reducer.size() / width);
  const int64_t bag_cost = SaturatingProduct(
      reduction.bag_size + 1, Context::RunCost(result.byte_stride(0), reduction.cold));
  RETURN_IF_ERROR(context.ParallelFor(shape[0], bag_cost, [&](Range range, int /*worker*/) {
    int64_t unpolled = 0;
    for (int64_t bag = range.begin; bag < range.end; bag += most_bags) {
      Cursor cursor(row.axes);
      for (int64_t left = PositionCount(row.axes); left > 0; --left, cursor.Next()) {
        for (int64_t column = 0; column < row.run_length; column += width) {
          reduction.Reduce({bag, std::min(range.end, bag + most_bags)},
                           {cursor.offsets()[kTable] + column, cursor.offsets()[kDense] + column},
                           std::min(width, row.run_length - column), unpolled);
        }
      }
    }
  }));
  RETURN_IF_ERROR(reduction.cause);
  if (reduction.refused) RETURN_IF_ERROR(CheckIndices(rows_at(bags.indices), row_count, context));
  return result;
}

}  // namespace tensorops
