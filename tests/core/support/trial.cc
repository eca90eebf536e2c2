#include "tests/core/support/trial.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "tests/core/support/tensors.h"

namespace tensorops::testing {
namespace {

template <typename... Pieces>
absl::Status Wrong(const Pieces&... pieces) {
  return absl::InternalError(absl::StrCat(pieces...));
}

// Another buffer's memory, filled with garbage so that an element that is never written shows.
class GarbageBuffer final : public Buffer {
 public:
  explicit GarbageBuffer(BufferPtr owner)
      : Buffer(owner->data(), owner->size()), owner_(std::move(owner)) {
    std::fill_n(data(), size(), std::byte{0x5b});
  }

 private:
  BufferPtr owner_;
};

// Gives buffers of garbage, and fails once `allocations_left` runs out.
class FaultyAllocator final : public Allocator {
 public:
  absl::StatusOr<BufferPtr> Allocate(int64_t size) override {
    if (allocations_left-- <= 0) return absl::ResourceExhaustedError("injected");
    ASSIGN_OR_RETURN(BufferPtr buffer, pool.Allocate(size));
    if (keeps_fresh_zeros && buffer->began_as_zeros()) return buffer;
    return std::make_shared<GarbageBuffer>(std::move(buffer));
  }

  MemoryPool pool{int64_t{1} << 32};
  std::atomic<int64_t> allocations_left = INT64_MAX;
  bool keeps_fresh_zeros = false;  // A fill of zeros leaves such pages untouched.
};

// A tensor that was passed in, and the bytes that its buffer had.
class Original {
 public:
  explicit Original(Tensor passed)
      : tensor_(std::move(passed)),
        bytes_(tensor_.buffer()->data(), tensor_.buffer()->data() + tensor_.buffer()->size()) {}

  const Tensor& tensor() const { return tensor_; }

  // Whether the bytes that the buffer had have changed only where `footprints` say.
  bool ChangedOnlyIn(const std::vector<Footprint>& footprints) const {
    return MatchesOutside(footprints, std::ssize(bytes_));
  }

  // The same, and any bytes that it has gained are zeros outside the footprints.
  bool ChangedOrGrewOnlyIn(const std::vector<Footprint>& footprints) const {
    return MatchesOutside(footprints, tensor_.buffer()->size());
  }

 private:
  bool MatchesOutside(const std::vector<Footprint>& footprints, int64_t length) const {
    std::vector<std::byte> bytes = bytes_;
    bytes.resize(tensor_.buffer()->size());
    const std::byte* now = tensor_.buffer()->data();
    for (const Footprint& footprint : footprints) {
      for (const int64_t start : footprint.offsets()) {
        if (start < 0 || start + footprint.run_bytes > std::ssize(bytes)) return false;
        std::copy_n(now + start, footprint.run_bytes, bytes.begin() + start);
      }
    }
    return std::ssize(bytes) >= length && std::equal(now, now + length, bytes.begin());
  }

  Tensor tensor_;
  std::vector<std::byte> bytes_;
};

bool WithinRounding(const Scalar& actual, const Scalar& expected) {
  if (!reference::IsInexact(expected.dtype)) return false;
  const reference::FloatFormat format = reference::FormatOf(expected.dtype);
  // The tolerance allows for thousands of roundings in the accumulator. Halves accumulate in f32,
  // so only their final rounding counts.
  const double relative = std::ldexp(IsHalf(expected.dtype) ? 2 : 1024, -format.fraction_bits);
  const double magnitude =
      std::max(std::hypot(expected.real, expected.imag), std::ldexp(1, 1 - format.bias()));
  return std::hypot(actual.real - expected.real, actual.imag - expected.imag) <=
         relative * magnitude;
}

absl::Status Compare(const Array& actual, const Array& expected, bool any_order) {
  if (actual.type() != expected.type()) {
    return Wrong("is ", ToString(actual.type()), ", not ", ToString(expected.type()));
  }
  for (size_t i = 0; i < actual.values.size(); ++i) {
    const Scalar& a = actual.values[i];
    const Scalar& e = expected.values[i];
    if (Identical(a, e) || (any_order && WithinRounding(a, e))) continue;
    return Wrong("element ", i, " is ", ToString(a), ", not ", ToString(e), "\n  actual   ",
                 ToString(actual), "\n  expected ", ToString(expected));
  }
  return absl::OkStatus();
}

class Trial {
 public:
  Trial(const Case& test_case, Expectation& expectation, ThreadPool& threads, uint64_t seed)
      : case_(test_case), expectation_(expectation), draw_(seed) {
    options_.context.allocator = &allocator_;
    options_.context.threads = &threads;
    ChooseOptions();
    LayOutValues();
  }

  absl::Status Run() {
    const absl::StatusOr<Plan> plan = CheckProgram(case_.program, types_, options_);
    if (expectation_.trace && draw_.OneIn(6)) InjectFault();
    const absl::StatusOr<Outcome> outcome = RunProgram(case_.program, std::move(values_), options_);
    if (!outcome.ok()) {
      const bool injected = outcome.status().message().find("injected") != std::string::npos;
      if (!injected && (expectation_.trace || !absl::IsOutOfRange(outcome.status()))) {
        return Wrong("the run failed: ", outcome.status().ToString());
      }
      return WithContext("after a failure", CheckUnchanged());
    }
    if (!expectation_.trace) return Wrong("the run should have failed with OUT_OF_RANGE");
    RETURN_IF_ERROR(CheckOutputs(outcome->outputs));
    if (!std::ranges::equal(outcome->first_rows, expectation_.trace->first_rows)) {
      return Wrong("first_rows is ", ToString(outcome->first_rows));
    }
    RETURN_IF_ERROR(CheckWrites(outcome->writes));
    RETURN_IF_ERROR(CheckFootprints(outcome->undo_log));
    if (!plan.ok()) return Wrong("only the check failed: ", plan.status().ToString());
    return CheckPlan(*plan);
  }

  const std::string& settings() const { return settings_; }

 private:
  void ChooseOptions() {
    Tuning& tuning = options_.context.tuning;
    for (int64_t* bytes : {&tuning.task_bytes, &tuning.cache_bytes, &tuning.stream_bytes}) {
      *bytes = draw_.Among<int64_t>({*bytes, 1, draw_.Int(1, 100), int64_t{1} << draw_.Int(0, 14)});
      absl::StrAppend(&settings_, bytes == &tuning.task_bytes ? "tuning " : "/", *bytes);
    }
    allocator_.keeps_fresh_zeros = draw_.OneIn(4);
    if (allocator_.keeps_fresh_zeros) settings_ += ", fresh zeros";
    options_.keep_undo_log = draw_.OneIn(2);
    if (options_.keep_undo_log) settings_ += ", undo log";
    if (draw_.OneIn(2)) {
      settings_ += ", grow";
      options_.grow = [this](Buffer& buffer, int64_t size) {
        if (allocator_.allocations_left-- <= 0) return absl::ResourceExhaustedError("injected");
        return buffer.Resize(size);
      };
    }
    if (draw_.OneIn(2)) return;
    settings_ += ", before_write";
    options_.before_write = [this](const Name& name, const Footprint& footprint) {
      notified_late_ |= !originals_.at(name).ChangedOnlyIn(notified_[name]);
      notified_[name].push_back({ToTensor(ToArray(footprint.starts)), footprint.run_bytes});
    };
  }

  void LayOutValues() {
    as_planned_ = draw_.OneIn(3);
    const bool some_strided = !as_planned_ && !draw_.OneIn(4);
    for (const auto& [name, array] : case_.values) {
      const bool strided = some_strided && (IsStored(name) ? draw_.OneIn(6) : !draw_.OneIn(3));
      Tensor tensor = strided ? ToStridedTensor(array, draw_) : ToTensor(array);
      if (strided)
        absl::StrAppend(&settings_, ", ", name, " strides ", ToString(tensor.layout().strides));
      // The test keeps only some inputs, so that the program may reuse the buffers of the others.
      if (IsStored(name) || (!as_planned_ && draw_.OneIn(2))) originals_.emplace(name, tensor);
      types_.push_back({name, array.type()});
      values_.push_back({name, std::move(tensor)});
    }
  }

  void InjectFault() {
    const int64_t after = draw_.Int(0, 4 * std::ssize(case_.program.steps));
    if (draw_.OneIn(2)) {
      absl::StrAppend(&settings_, ", no memory after ", after, " allocations");
      allocator_.allocations_left = after;
      return;
    }
    absl::StrAppend(&settings_, ", interrupted after ", after, " polls");
    polls_left_ = after;
    options_.context.interrupt = [this] {
      return polls_left_-- > 0 ? absl::OkStatus() : absl::CancelledError("injected");
    };
  }

  absl::Status CheckValue(const Name& name, const Tensor& tensor) {
    if (!tensor.layout().IsContiguous()) return Wrong(name, " is not contiguous");
    const Array actual = ToArray(tensor);
    RETURN_IF_ERROR(
        WithContext(name, Compare(actual, expectation_.trace->values.at(name), case_.any_order)));
    if (!case_.any_order) return absl::OkStatus();
    const Array& earlier = expectation_.seen.try_emplace(name, actual).first->second;
    return WithContext(name + " against an earlier run", Compare(actual, earlier, false));
  }

  absl::Status CheckOutputs(const std::vector<Output>& outputs) {
    Names names;
    for (const Output& output : outputs) names.push_back(output.name);
    if (names != expectation_.trace->outputs) return Wrong("the outputs have other names");
    for (const Output& output : outputs) RETURN_IF_ERROR(CheckValue(output.name, output.tensor));
    for (const auto& [name, original] : originals_) {
      for (const Output& output : outputs) {
        if (IsStored(name) && output.tensor.buffer() == original.tensor().buffer() &&
            output.stored_in.empty() && !Writes(name)) {
          return Wrong(output.name, " lies in ", name, ", but does not say so");
        }
      }
    }
    return absl::OkStatus();
  }

  bool Writes(const Name& name) const {
    return std::ranges::any_of(case_.program.steps, [&](const Step& step) {
      return std::ranges::contains(step.results, name);
    });
  }

  absl::Status CheckWrites(const std::vector<StoredWrite>& writes) {
    std::map<Name, BufferPtr> store;
    for (const auto& [name, original] : originals_) {
      if (IsStored(name) && !Writes(name)) store[name] = original.tensor().buffer();
    }
    for (const auto& [name, tensor, in_place, is_zero] : writes) {
      RETURN_IF_ERROR(CheckValue(name, tensor));
      if (is_zero && std::ranges::count(tensor.span<const char>(), 0) != tensor.byte_size()) {
        return Wrong(name, " is said to be all zeros, but is not");
      }
      const auto original = originals_.find(name);
      if (in_place &&
          (original == originals_.end() || original->second.tensor().buffer() != tensor.buffer())) {
        return Wrong(name, " is said to be written in place, but has a new buffer");
      }
      if (!in_place && tensor.byte_size() != tensor.buffer()->size()) {
        return Wrong(name, " is only part of its buffer");
      }
      for (const auto& [other, buffer] : store) {
        if (buffer == tensor.buffer()) return Wrong(name, " shares its buffer with ", other);
      }
      store[name] = tensor.buffer();
    }
    for (const auto& [name, array] : expectation_.trace->values) {
      if (IsStored(name) && !store.contains(name))
        return Wrong("the write to ", name, " is missing");
    }
    return absl::OkStatus();
  }

  absl::Status CheckFootprints(const std::vector<UndoRecord>& undo_log) {
    if (notified_late_) return Wrong("bytes changed before the call of before_write");
    for (const auto& [name, original] : originals_) {
      std::vector<Footprint> logged;
      for (const UndoRecord& record : undo_log) {
        if (record.name == name) logged.push_back(record.footprint);
      }
      if (!Writes(name) && !original.ChangedOnlyIn({})) return Wrong(name, " was changed");
      if (options_.keep_undo_log && !original.ChangedOrGrewOnlyIn(logged)) {
        return Wrong(name, " changed outside its undo records");
      }
      if (options_.before_write && !original.ChangedOnlyIn(notified_[name])) {
        return Wrong(name, " changed outside what before_write was told");
      }
    }
    if (!options_.keep_undo_log) return absl::OkStatus();
    RollBack(undo_log);
    return WithContext("after the rollback", CheckUnchanged());
  }

  absl::Status CheckUnchanged() const {
    for (const auto& [name, original] : originals_) {
      if (!original.ChangedOnlyIn({})) return Wrong(name, " is not as it was");
    }
    return absl::OkStatus();
  }

  absl::Status CheckPlan(const Plan& plan) const {
    const std::vector<TensorType>& types = expectation_.trace->result_types;
    if (plan.results.size() != types.size()) return Wrong("the plan has other results");
    for (size_t i = 0; i < types.size(); ++i) {
      const std::optional<TensorType>& inferred = plan.results[i].type;
      const auto fits = [](int64_t size, int64_t actual) {
        return size == kUnknownSize || size == actual;
      };
      const bool agrees = inferred
                              ? inferred->dtype == types[i].dtype &&
                                    std::equal(inferred->shape.begin(), inferred->shape.end(),
                                               types[i].shape.begin(), types[i].shape.end(), fits)
                              : i > 0;
      if (!agrees) return Wrong("the plan has another type for ", plan.results[i].name);
    }
    if (plan.memory_is_known && as_planned_ && allocator_.pool.peak() > plan.memory) {
      return Wrong("the run held ", allocator_.pool.peak(), " bytes, but planned ", plan.memory);
    }
    return absl::OkStatus();
  }

  const Case& case_;
  Expectation& expectation_;
  Draw draw_;
  FaultyAllocator allocator_;
  RunOptions options_;
  std::string settings_;
  std::vector<NamedType> types_;
  std::vector<NamedTensor> values_;
  std::map<Name, Original> originals_;
  std::map<Name, std::vector<Footprint>> notified_;
  std::atomic<int64_t> polls_left_ = 0;
  bool notified_late_ = false;
  // The inputs are row-major and moved in, as a plan's bound on memory assumes.
  bool as_planned_ = false;
};

}  // namespace

absl::Status RunTrial(const Case& test_case, Expectation& expectation, ThreadPool& threads,
                      uint64_t seed) {
  Trial trial(test_case, expectation, threads, seed);
  const absl::Status status = trial.Run();
  return WithContext(trial.settings(), status);
}

}  // namespace tensorops::testing
