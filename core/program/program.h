// Programs: steps over named tensors, checked as a whole and run atomically.
//
//   Program program{.steps = {{Take{.operand = "@table", .indices = "ids"}}}};
//   absl::StatusOr<Outcome> outcome = RunProgram(program, {{"@table", table}, {"ids", ids}});
//
// The core keeps no tensors. The caller passes in the stored ones ("@name") that exist, keeps
// others from using them meanwhile, and takes the writes from the outcome.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/engines/scatter/footprint.h"
#include "core/ops/operations.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

inline bool IsStored(absl::string_view name) { return !name.empty() && name.front() == '@'; }

// Adds the leading "@", if it is missing.
inline Name StoredName(absl::string_view name) { return (IsStored(name) ? "" : "@") + Name(name); }

struct Step {
  Operation operation;
  Names results;  // Optional on the last step: "result", or "result0", "result1", ...
};

Signature SignatureOf(const Step& step);

// Keys and their JSON texts, in the order of the keys.
using Attributes = std::vector<std::pair<std::string, std::string>>;

// service.proto explains each field.
struct AttributeChange {
  Name name;
  bool clear = false;
  std::vector<std::string> remove;
  Attributes set;
};

struct Program {
  std::vector<Step> steps;
  Names outputs;           // If empty: the last step's results that are not stored.
  bool overwrite = false;  // A stored tensor may take another shape or dtype.
  int max_rank = 64;       // Of every value; past it is RESOURCE_EXHAUSTED.
  // For whoever keeps the stored tensors to apply. Their names count as written.
  std::vector<AttributeChange> attributes;
};

// The stored tensors that a program names. Each list is sorted, and no name is in both.
struct StoredNames {
  Names read_only;
  Names written;
};

StoredNames StoredNamesOf(const Program& program);

// Whether the step's result `r` is also the operand that it is made from, so that a stored tensor
// of that name is changed where it lies.
bool UpdatesInPlace(const Step& step, const Signature& signature, size_t r);

// The stored tensors that the program may change in place, sorted. It wholly replaces the others
// that it writes.
Names UpdatedNamesOf(const Program& program);

// Whether every step only looks up a part of its operand, or makes a view of it.
bool OnlyLooksUp(const Program& program);

// Checking.

struct NamedType {
  Name name;
  TensorType type;
};

inline constexpr int64_t kUnknownSize = -1;

// Where a view lies in the memory of `base`, in elements. What depends on data is unset.
struct InferredView {
  Name base;
  std::optional<int64_t> offset;
  std::optional<Dims> strides;
  bool row_major = false;
};

struct Inferred {
  Name name;
  // A size that depends on data is kUnknownSize. A step that reads such a value is checked only
  // when it runs, and its results have no type here.
  std::optional<TensorType> type;
  std::optional<InferredView> view;
};

struct Plan {
  std::vector<Inferred> results;  // Of every step, in order.
  std::vector<Inferred> outputs;
  // The most bytes that the run allocates at once, besides its inputs and the stored tensors. It
  // leaves out what depends on data, and then `memory_is_known` is false. It takes every
  // input to be row-major and moved in; any other may cost a copy more.
  int64_t memory = 0;
  bool memory_is_known = true;
};

struct RunOptions {
  Context context;

  // Return an UndoRecord for every in-place write, to log it or to roll it back.
  bool keep_undo_log = false;

  // Optional. Called before bytes of a stored tensor that was passed in are changed in place.
  std::function<void(const Name&, const Footprint&)> before_write;
  // Optional, for a program that writes no stored tensor. Called before bytes of one are read, or
  // handed out as an output. An error stops the run.
  std::function<absl::Status(const Buffer&, const Footprint&)> before_read;
  // Optional. Makes a stored tensor's buffer larger, so that its length can change in place. The
  // buffer may then be longer than the tensor, even after a failure, until the caller trims it.
  std::function<absl::Status(Buffer&, int64_t size)> grow;
};

// Checks every step and sizes the run, given the types of the inputs and of the stored tensors.
absl::StatusOr<Plan> CheckProgram(const Program& program, absl::Span<const NamedType> values,
                                  const RunOptions& options = {});

// Running.

struct NamedTensor {
  Name name;
  Tensor tensor;
};

struct Output {
  Name name;
  Tensor tensor;  // Contiguous.
  // Set if `tensor` lies in the memory of this stored tensor, as it is after the run. It is then
  // valid only until the next write to that tensor.
  Name stored_in;
};

// One in-place write to a stored tensor.
struct UndoRecord {
  Name name;
  BufferPtr target;
  Footprint footprint;
  BufferPtr old_bytes;  // As ReadFootprint gives them, or null for rows that are new.
};

struct StoredWrite {
  Name name;
  Tensor tensor;  // Row-major, and the whole of a buffer that no other stored tensor shares.
  // `tensor` is the one that was passed in, changed where the undo log says, and perhaps of another
  // length. Otherwise it is new, and takes the old one's place.
  bool in_place = false;
  bool is_zero = false;  // Every byte is known to be 0.
};

struct Outcome {
  std::vector<Output> outputs;
  std::vector<StoredWrite> writes;             // One for each name written.
  std::vector<UndoRecord> undo_log;            // In order; only with keep_undo_log.
  absl::InlinedVector<int64_t, 1> first_rows;  // Of each append.
};

// Restores the bytes that the writes changed.
void RollBack(absl::Span<const UndoRecord> undo_log);

// Runs the steps in order. If it fails, no stored tensor has changed. It makes every check itself,
// so CheckProgram is needed only to refuse a program early, or to size it.
//
// Inputs may have any layout. One that is moved in, with no other reference to its buffer, may be
// stored or reused for a result without a copy. A stored tensor is updated in place only if it is
// contiguous.
absl::StatusOr<Outcome> RunProgram(const Program& program, std::vector<NamedTensor>&& values,
                                   const RunOptions& options = {});
absl::StatusOr<Outcome> RunProgram(const Program& program, const std::vector<NamedTensor>& values,
                                   const RunOptions& options = {});

}  // namespace tensorops
