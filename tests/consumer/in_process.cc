// Scatters into a table and gathers from it, with no server.
#include <iostream>
#include <vector>

#include "borrow.h"
#include "core/program/program.h"

int main() {
  std::vector<float> table = {10, 20, 30};
  std::vector<float> updates = {1, 2};
  std::vector<int64_t> ids = {2, 2};

  tensorops::Put put{.operand = "table", .indices = "ids", .updates = "updates"};
  put.update_rule.combiner = tensorops::Combiner::kAdd;
  const tensorops::Take take{.operand = "sums", .indices = "ids"};
  const tensorops::Outcome outcome =
      tensorops::RunProgram({.steps = {{put, {"sums"}}, {take}}},
                            {{"table", Borrow(tensorops::Dtype::kF32, table)},
                             {"updates", Borrow(tensorops::Dtype::kF32, updates)},
                             {"ids", Borrow(tensorops::Dtype::kI64, ids)}})
          .value();
  std::cout << "30 + 1 + 2 = " << outcome.outputs[0].tensor.span<float>()[0] << "\n";
}
