// A user's computation, type-checked and ready to run over vectors of elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/engines/rules.h"
#include "core/engines/vector/combine.h"
#include "core/engines/vector/elementwise.h"
#include "core/parallel/scratch.h"
#include "core/tensor/element.h"

namespace tensorops {

// Every value has a register of kLanes elements, and every instruction is one loop over registers.
class Function {
 public:
  static constexpr int64_t kLanes = 1024;

  // Compiles a combiner. `dtypes` are those of the N tensors.
  static absl::StatusOr<Function> Compile(const Computation& computation,
                                          absl::Span<const Dtype> dtypes);

  // Compiles a function of the arguments "x0", "x1", ..., whose results may have any dtypes.
  static absl::StatusOr<Function> CompileMap(const Computation& computation,
                                             absl::Span<const Dtype> dtypes);

  size_t result_count() const { return results_.size(); }
  Dtype result_dtype(size_t i) const { return results_[i].dtype; }

  // Registers for each worker, with the constants set.
  absl::StatusOr<Scratch> AllocateRegisters(int workers, const Context& context) const;

  // Results share no register with an argument.
  std::byte* Argument(std::byte* registers, size_t i) const { return registers + arguments_[i].at; }
  std::byte* Old(std::byte* registers, size_t i) const { return registers + arguments_[2 * i].at; }
  std::byte* New(std::byte* registers, size_t i) const {
    return registers + arguments_[2 * i + 1].at;
  }
  std::byte* Result(std::byte* registers, size_t i) const { return registers + results_[i].at; }

  void Evaluate(std::byte* registers, int64_t count) const;

 private:
  class Compiler;

  struct Register {
    Dtype dtype = Dtype::kBool;
    int64_t at = 0;
  };

  // A conversion, unless it has a loop.
  struct Code {
    Register result;
    std::array<Register, 3> operands;
    ElementwiseLoop elementwise = nullptr;
    CombineLoops combine;
  };

  struct Literal {
    Register place;
    Scalar value;
  };

  std::vector<Register> arguments_;
  std::vector<Register> results_;
  std::vector<Literal> literals_;
  std::vector<Code> code_;
  int64_t register_bytes_ = 0;
};

}  // namespace tensorops
