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
  bool owned = true;       // This run owns the buffer, and may store it or reuse it.
  bool in_stored = false;  // The buffer is that of a stored tensor that was passed in.
  absl::string_view base;  // The first name that the buffer had.
};

struct Binding : Value, Provenance {
  static constexpr size_t kAlwaysNeeded = SIZE_MAX;

  explicit Binding(absl::string_view name) : name(name) {}

  // Binds the name to a tensor that shares its memory with no other name.
  void Own(Tensor own);

  // Fails unless the name has a value. `field` is the step's field that used it, for the message.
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

// Whether two tensors' buffers share memory. Borrowed buffers can do so while being different
// objects.
bool Overlap(const Tensor& a, const Tensor& b);

class Scope {
 public:
  // Reserves room, so that references to bindings stay valid for up to this many names.
  void Reserve(size_t names);

  // The name's binding, which is made if it is new. The name must outlive the scope.
  Binding& operator[](absl::string_view name);

  absl::Span<Binding* const> stored() const { return stored_; }

  // Returns the binding of the stored tensor that has this buffer, or null.
  const Binding* StoredIn(const BufferPtr& buffer) const;

  // Gives a copy to every other binding that overlaps `target` and is needed from `step` on.
  absl::Status CopyAliases(const Binding& target, size_t step, const Context& context);

  // Returns `tensor` in a form that can be stored: row-major, and filling a buffer that no stored
  // tensor has. It is copied unless it is `owned` and already so.
  absl::StatusOr<Tensor> ToStore(const Tensor& tensor, bool owned, const Context& context) const;

 private:
  static constexpr size_t kFewNames = 8;

  Binding& Add(absl::string_view name);

  absl::InlinedVector<Binding, kFewNames> bindings_;
  // The bindings after the first kFewNames, which are found by a linear search.
  absl::flat_hash_map<absl::string_view, Binding*> by_name_;
  absl::InlinedVector<Binding*, 2> stored_;
};

}  // namespace tensorops
