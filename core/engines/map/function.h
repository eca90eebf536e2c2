// A user's computation, type-checked and ready to run over vectors of elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/engines/rules.h"
#include "core/engines/vector/chain.h"
#include "core/engines/vector/combine.h"
#include "core/engines/vector/elementwise.h"
#include "core/parallel/scratch.h"
#include "core/tensor/element.h"

namespace tensorops {

// Every value has a register of up to kLanes elements, and every instruction, or chain of them, is
// one loop over registers. A worker's memory starts with the address of each, so that a register
// can be pointed at a tensor's own elements.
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
  Dtype result_dtype(size_t i) const { return dtypes_[results_[i]]; }

  // Estimates the work for one element, in the engines' unit.
  int64_t work() const { return work_; }

  // The elements in a register. FitLanes lowers that, so that all the registers stay in the L1
  // cache and none is much longer than `elements`. It must come before AllocateRegisters.
  int64_t lanes() const { return lanes_; }
  void FitLanes(int64_t elements);

  // Registers for each worker, with the constants set.
  absl::StatusOr<Scratch> AllocateRegisters(int workers, const Context& context) const;

  // The address of a value's register. Results share no register with an argument, and an
  // argument's is never written.
  static std::byte*& Argument(std::byte* registers, size_t i) { return Addresses(registers)[i]; }
  static std::byte* Old(std::byte* registers, size_t i) { return Argument(registers, 2 * i); }
  static std::byte* New(std::byte* registers, size_t i) { return Argument(registers, 2 * i + 1); }
  std::byte*& Result(std::byte* registers, size_t i) const {
    return Addresses(registers)[results_[i]];
  }

  // Whether the last instruction gives this result, which may then be pointed at an argument.
  bool IsComputedLast(size_t i) const {
    return !code_.empty() && code_.back().result == results_[i];
  }

  // It prefetches `count` elements of each stream, a part before each loop. That keeps memory busy
  // during the loops that use only registers.
  void Evaluate(std::byte* registers, int64_t count,
                absl::Span<const PrefetchStream> streams = {}) const;

 private:
  class Compiler;

  // The number of a register. The arguments' come first.
  using Register = uint16_t;

  // A conversion, unless it has one of the loops.
  struct Code {
    Register result = 0;
    std::array<Register, 3> operands = {};
    ElementwiseLoop elementwise = nullptr;
    decltype(CombineLoops::fold) fold = nullptr;
    ChainLoop chain = nullptr;
    LinkOp link_op = LinkOp::kLoad;  // What the instruction does, until JoinChains sets `links`.
    Range links;
  };

  struct Literal {
    Register place;
    Scalar value;
  };

  static std::byte** Addresses(std::byte* registers) {
    return reinterpret_cast<std::byte**>(registers);
  }

  int64_t BytesInLane() const;

  // These are defined in function_chains.cc.
  void JoinChains();
  Link LinkTo(LinkOp op, Register operand) const;

  absl::InlinedVector<Dtype, 16> dtypes_;  // Of each register.
  absl::InlinedVector<Register, 4> results_;
  absl::InlinedVector<Literal, 4> literals_;
  absl::InlinedVector<Code, 6> code_;
  absl::InlinedVector<Link, 16> links_;
  int64_t lanes_ = kLanes;
  int64_t work_ = 0;
};

}  // namespace tensorops
