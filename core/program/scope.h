// The names of a running program, and who owns the memory behind each.
//
// Names are values, yet views share memory and updates run in place. So before a step writes a
// buffer, every other name that still needs the old contents gets a copy of its own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "core/ops/frame.h"
#include "core/program/program.h"

namespace tensorops {

// Where a value's memory came from.
struct Provenance {
  bool owned = true;       // Its buffer is this run's, to store or to reuse.
  bool in_stored = false;  // Its buffer is that of a stored tensor that was passed in.
  absl::string_view base;  // The first name that its buffer had.
};

struct Binding : Value, Provenance {
  static constexpr size_t kAlwaysNeeded = SIZE_MAX;

  explicit Binding(absl::string_view name) : name(name) {}

  // Takes a tensor that shares its memory with no other name.
  void Own(Tensor own);

  // Fails unless it is defined. `field` is where the name was given.
  absl::Status CheckDefined(absl::string_view field) const {
    return defined ? absl::OkStatus() : Undefined(field);
  }
  absl::Status Undefined(absl::string_view field) const;

  Inferred Describe() const;

  absl::string_view name;
  bool defined = false;
  bool written = false;
  size_t needed_until = 0;  // One past the last step that reads it.
};

// Borrowed buffers can be different objects over the same memory.
bool Overlap(const Tensor& a, const Tensor& b);

class Scope {
 public:
  // Bindings stay where they are for up to this many names.
  void Reserve(size_t names);

  // The name's binding, which is made if it is new. The name must outlive the scope.
  Binding& operator[](absl::string_view name);

  absl::Span<Binding* const> stored() const { return stored_; }

  // The stored tensor whose buffer this is, or null.
  const Binding* StoredIn(const BufferPtr& buffer) const;

  // Gives a copy to every other binding that overlaps `target` and is needed from `step` on.
  absl::Status CopyAliases(const Binding& target, size_t step, const Context& context);

  // `tensor` made fit to be stored: row-major, in a buffer of its own.
  absl::StatusOr<Tensor> ToStore(const Tensor& tensor, bool owned, const Context& context) const;

 private:
  static constexpr size_t kFewNames = 8;

  Binding& Add(absl::string_view name);

  absl::InlinedVector<Binding, kFewNames> bindings_;
  absl::flat_hash_map<absl::string_view, Binding*> by_name_;  // Those after the first few.
  absl::InlinedVector<Binding*, 2> stored_;
};

}  // namespace tensorops
