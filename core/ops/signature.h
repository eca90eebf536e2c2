// The tensors that an operation names, and how it uses each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"

namespace tensorops {

// An input, an earlier result or, with a leading "@", a stored tensor. Empty if left out.
using Name = std::string;
using Names = std::vector<Name>;

enum class Use : uint8_t {
  kRead,
  kReadPart,  // The operation reports what it reads, with Frame::NotifyBeforeRead.
  kOptional,
  kUpdate,  // The step's next result is this operand, changed.
};

struct Operand {
  absl::string_view field;
  const Name& name;
  Use use = Use::kRead;
};

// It refers to the operation's names, so it must not outlive the operation.
struct Signature {
  Signature(absl::string_view operation, size_t results) : operation(operation), results(results) {}

  void Add(absl::string_view field, const Name& name, Use use) {
    operands.push_back({field, name, use});
  }
  void Add(absl::string_view field, const Names& names, Use use) {
    for (const Name& name : names) Add(field, name, use);
  }

  absl::string_view operation;
  absl::InlinedVector<Operand, 5> operands;  // Those that are updated come first.
  size_t results;
  // Each element of a result depends only on the operands' elements at its position, so a result
  // can be written over an operand.
  bool elementwise = false;
};

}  // namespace tensorops
