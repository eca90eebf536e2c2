// The built-in workloads. Each works on a table whose every value can be predicted.
//
// A row starts as Base(row) + column, and a write adds 1 to each value in its rows. All are small
// whole numbers, which f32 adds exactly in any order.

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "client/cli/bench/indices.h"
#include "client/cli/bench/workload.h"
#include "core/base/status.h"
#include "proto/wire/tensors.h"

namespace tensorops::cli {
namespace {

using client::Reply;
using client::Request;

constexpr int64_t kPeriod = 1 << 10;        // Columns count from 0 again after this many.
constexpr int64_t kLargestExact = 1 << 24;  // In f32, adding 1 to this changes nothing.
constexpr int64_t kPartBytes = 16 << 20;

uint64_t Hash(uint64_t number) { return (number + 1) * 0x9e3779b97f4a7c15; }
int64_t Base(int64_t row) { return static_cast<int64_t>(Hash(row) >> 51); }

template <typename... Pieces>
absl::Status Wrong(const Pieces&... pieces) {
  return absl::DataLossError(absl::StrCat(pieces...));
}

class TableWorkload final : public Workload {
 public:
  TableWorkload(const BenchArguments& arguments, ScratchTensors& scratch, IndexBatches batches)
      : scratch_(scratch),
        name_(scratch.NewName()),
        bags_(arguments.workload == "bag"),
        histogram_(arguments.workload == "histogram"),
        write_fraction_(arguments.workload == "mix"                  ? arguments.write_fraction
                        : arguments.workload == "push" || histogram_ ? 1
                                                                     : 0),
        rows_(arguments.rows),
        width_(histogram_ ? 1 : arguments.width),
        batch_(arguments.batch),
        batches_(std::move(batches)),
        column_offsets_(width_),
        acknowledged_(batches_.count()),
        failed_(batches_.count()) {
    const int64_t rows_in_sum = bags_ ? arguments.bag_size : 1;
    for (int64_t i = 0; i < width_; ++i)
      column_offsets_[i] = static_cast<float>(i % kPeriod * rows_in_sum);
  }

  absl::Status SetUp() {
    Request create;
    v1::Step& step = *create.message.add_steps();
    wire::EncodeType(TypeOfRows(rows_), *step.mutable_fill());
    step.add_results(name_);
    RETURN_IF_ERROR(scratch_.Create(std::move(create)).status());
    if (histogram_) {
      ASSIGN_OR_RETURN(ones_, Tensor::Allocate({Dtype::kI64, {}}, DefaultPool()));
      ones_.span<int64_t>()[0] = 1;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(ones_, Tensor::Allocate(TypeOfRows(batch_), DefaultPool()));
    std::ranges::fill(ones_.span<float>(), 1.0F);
    return ForEachPart([&](Range rows) { return WriteFirstValues(rows); });
  }

  Request MakeCall(uint64_t number) override {
    Request request{.inputs = {{"ids", batches_[batches_.BatchOf(number)]}}};
    v1::Step& step = *request.message.add_steps();
    const auto name_operands = [&](auto& operation) {
      operation.set_operand(name_);
      operation.set_indices("ids");
    };
    if (!IsWrite(number)) {
      bags_ ? name_operands(*step.mutable_bag()) : name_operands(*step.mutable_take());
      return request;
    }
    name_operands(*step.mutable_put());
    step.mutable_put()->set_updates("ones");
    step.mutable_put()->set_combiner(v1::COMBINER_ADD);
    step.add_results(name_);
    request.inputs.push_back({"ones", ones_});
    return request;
  }

  absl::Status CheckCall(uint64_t number, const absl::StatusOr<Reply>& reply) override {
    const int64_t batch = batches_.BatchOf(number);
    if (IsWrite(number)) {
      ++(reply.ok() ? acknowledged_ : failed_)[batch];
      return absl::OkStatus();
    }
    if (!reply.ok()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Tensor values, OnlyOutput(*reply, batch_));
    const absl::Span<const int64_t> ids = batches_[batch].span<const int64_t>();
    const int64_t per_row = std::ssize(ids) / batch_;
    const absl::Span<const float> all = values.span<const float>();
    for (int64_t i = 0; i < batch_; ++i) {
      const absl::Span<const float> row = all.subspan(i * width_, width_);
      int64_t first = 0;
      for (const int64_t id : ids.subspan(i * per_row, per_row)) first += Base(id);
      // With concurrent writers, a row may have had any number of pushes. Each is atomic, so the
      // row's first value tells what the rest must be.
      if (write_fraction_ > 0 && row[0] > static_cast<float>(first) && row[0] <= kLargestExact) {
        first = static_cast<int64_t>(row[0]);
      }
      if (!RowIs(row, first)) return Wrong("row ", i, " of an answer is wrong");
    }
    return absl::OkStatus();
  }

  absl::Status CheckStored() override {
    if (write_fraction_ == 0) return absl::OkStatus();
    // The least and the most pushes that each row may hold: a write that failed may have been
    // applied all the same.
    std::vector<Range> pushes(rows_);
    for (int64_t batch = 0; batch < batches_.count(); ++batch) {
      const Tensor ids = batches_[batch];
      for (const int64_t id : ids.span<const int64_t>()) {
        pushes[id].begin += acknowledged_[batch];
        pushes[id].end += acknowledged_[batch] + failed_[batch];
      }
    }
    return ForEachPart([&](Range rows) { return CheckPushes(rows, pushes); });
  }

 private:
  TensorType TypeOfRows(int64_t rows) const {
    return histogram_ ? TensorType{Dtype::kI64, {rows}} : TensorType{Dtype::kF32, {rows, width_}};
  }

  // Whether row[i] is first + column_offsets_[i] for every i, capped at the greatest count that f32
  // can reach.
  bool RowIs(absl::Span<const float> row, int64_t first) const {
    const auto start = static_cast<float>(std::min(first, kLargestExact));
    int wrong = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      wrong |= row.data()[i] != std::min(start + column_offsets_[i], float{kLargestExact}) ? 1 : 0;
    }
    return wrong == 0;
  }

  bool IsWrite(uint64_t number) const {
    return static_cast<double>(Hash(number) >> 11) < write_fraction_ * 0x1p53;
  }

  absl::StatusOr<Tensor> OnlyOutput(const Reply& reply, int64_t rows) const {
    if (reply.outputs.size() == 1 && reply.outputs[0].tensor.type() == TypeOfRows(rows)) {
      return reply.outputs[0].tensor;
    }
    return Wrong("an answer is not one ", ToString(TypeOfRows(rows)));
  }

  // Visits the table's rows in parts, since the table may be larger than this machine's memory.
  absl::Status ForEachPart(absl::FunctionRef<absl::Status(Range)> visit) const {
    const int64_t step = std::max<int64_t>(kPartBytes / *ByteSize(TypeOfRows(1)), 1);
    for (int64_t row = 0; row < rows_; row += step) {
      RETURN_IF_ERROR(visit({row, std::min(row + step, rows_)}));
    }
    return absl::OkStatus();
  }

  absl::Status WriteFirstValues(Range rows) const {
    ASSIGN_OR_RETURN(const Tensor part, Tensor::Allocate(TypeOfRows(rows.size()), DefaultPool()));
    float* value = part.span<float>().data();
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t i = 0; i < width_; ++i) *value++ = static_cast<float>(Base(row) + i % kPeriod);
    }
    Request request{.inputs = {{"part", part}}};
    v1::Step& step = *request.message.add_steps();
    v1::UpdateSlice& update = *step.mutable_update_slice();
    update.set_operand(name_);
    update.set_update("part");
    update.add_start_indices(rows.begin);
    update.add_start_indices(0);
    step.add_results(name_);
    return scratch_.Create(std::move(request)).status();
  }

  absl::StatusOr<Tensor> ReadRows(Range rows) const {
    Request request;
    v1::Slice& slice = *request.message.add_steps()->mutable_slice();
    slice.set_operand(name_);
    slice.add_start_indices(rows.begin);
    slice.add_limit_indices(rows.end);
    if (!histogram_) {
      slice.add_start_indices(0);
      slice.add_limit_indices(width_);
    }
    ASSIGN_OR_RETURN(const Reply reply,
                     scratch_.server().Execute(std::move(request), scratch_.options()));
    return OnlyOutput(reply, rows.size());
  }

  absl::Status CheckPushes(Range rows, const std::vector<Range>& pushes) const {
    ASSIGN_OR_RETURN(const Tensor part, ReadRows(rows));
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto [least, most] = pushes[row];
      bool right = false;
      if (histogram_) {
        const int64_t count = part.span<const int64_t>()[row - rows.begin];
        right = count >= least && count <= most;
      } else {
        const auto values = part.span<const float>().subspan((row - rows.begin) * width_, width_);
        const int64_t found =
            values[0] >= 0 && values[0] <= kLargestExact ? static_cast<int64_t>(values[0]) : 0;
        right = RowIs(values, std::clamp(found, Base(row) + least, Base(row) + most));
      }
      if (!right) return Wrong("row ", row, " does not hold its ", least, " acknowledged updates");
    }
    return absl::OkStatus();
  }

  ScratchTensors& scratch_;
  const Name name_;
  const bool bags_;
  const bool histogram_;
  const double write_fraction_;
  const int64_t rows_;
  const int64_t width_;
  const int64_t batch_;
  const IndexBatches batches_;
  std::vector<float> column_offsets_;  // How far each column of an answer is above its first.
  Tensor ones_;
  // For each batch of indices, how many of its writes were acknowledged, and how many failed.
  std::vector<std::atomic<int64_t>> acknowledged_;
  std::vector<std::atomic<int64_t>> failed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Workload>> MakeBuiltInWorkload(const BenchArguments& arguments,
                                                              ScratchTensors& scratch) {
  Dims shape = {arguments.batch};
  if (arguments.workload == "bag") shape.push_back(arguments.bag_size);
  ASSIGN_OR_RETURN(IndexBatches batches, IndexBatches::Draw(arguments, shape));
  auto workload = std::make_unique<TableWorkload>(arguments, scratch, std::move(batches));
  RETURN_IF_ERROR(workload->SetUp());
  return workload;
}

}  // namespace tensorops::cli
