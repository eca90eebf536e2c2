// Scatters into a table on the server at $TENSOROPS_ADDRESS, and gathers from it in process.
#include <cstdlib>
#include <iostream>
#include <vector>

#include "borrow.h"
#include "client/cpp/client.h"
#include "core/program/program.h"

int main() {
  std::vector<float> table = {10, 20, 30};
  std::vector<float> updates = {1, 2};
  std::vector<int64_t> rows = {2, 2};
  const tensorops::Tensor ids = Borrow(tensorops::Dtype::kI64, rows);

  const char* address = std::getenv("TENSOROPS_ADDRESS");
  const auto client = tensorops::client::Connect({.address = address ? address : ""}).value();
  client->Upload({"@consumer", Borrow(tensorops::Dtype::kF32, table)}).value();

  tensorops::client::Request request{
      .inputs = {{"ids", ids}, {"updates", Borrow(tensorops::Dtype::kF32, updates)}}};
  tensorops::v1::Step& step = *request.message.add_steps();
  step.add_results("@consumer");
  step.mutable_put()->set_operand("@consumer");
  step.mutable_put()->set_indices("ids");
  step.mutable_put()->set_updates("updates");
  step.mutable_put()->set_combiner(tensorops::v1::COMBINER_ADD);
  client->Execute(request).value();

  const tensorops::Program take{.steps = {{tensorops::Take{.operand = "table", .indices = "ids"}}}};
  const tensorops::Outcome outcome =
      RunProgram(take, {{"table", client->Download("@consumer").value()}, {"ids", ids}}).value();
  const float gathered = outcome.outputs[0].tensor.span<float>()[0];
  std::cout << "30 + 1 + 2 = " << gathered << "\n";
  return gathered == 33 ? EXIT_SUCCESS : EXIT_FAILURE;
}
