// Stores a table, adds to a row and reads it back: lookup HOST:PORT

#include <iostream>
#include <numeric>

#include "client/cpp/client.h"
#include "core/tensor/status.h"

namespace {

using tensorops::Dtype;
using tensorops::Tensor;
using tensorops::client::Request;

absl::Status Run(const char* address) {
  ASSIGN_OR_RETURN(const auto client, tensorops::client::Connect({.address = address}));

  ASSIGN_OR_RETURN(const Tensor table,
                   Tensor::Allocate({Dtype::kF32, {4, 2}}, tensorops::DefaultPool()));
  std::iota(table.span<float>().begin(), table.span<float>().end(), 0);
  RETURN_IF_ERROR(client->Upload({"@lookup-example", table}).status());

  // Any memory can be an input.
  int64_t row = 3;
  const Tensor ids(Dtype::kI64, tensorops::Layout::RowMajor({}),
                   tensorops::BorrowBuffer(&row, sizeof(row)));

  // One atomic request of two steps: row 3 is added to itself.
  Request request{.inputs = {{"ids", ids}}};
  tensorops::v1::Step& read = *request.message.add_steps();
  read.mutable_take()->set_operand("@lookup-example");
  read.mutable_take()->set_indices("ids");
  read.add_results("row");
  tensorops::v1::Step& write = *request.message.add_steps();
  write.mutable_put()->set_operand("@lookup-example");
  write.mutable_put()->set_indices("ids");
  write.mutable_put()->set_updates("row");
  write.mutable_put()->set_combiner(tensorops::v1::COMBINER_ADD);
  write.add_results("@lookup-example");
  RETURN_IF_ERROR(client->Execute(request).status());

  ASSIGN_OR_RETURN(const Tensor back, client->Download("@lookup-example"));
  std::cout << "row 3 is now " << back.span<float>()[6] << ", " << back.span<float>()[7] << "\n";

  tensorops::v1::DeleteTensorRequest remove;
  remove.set_name("@lookup-example");
  return client->Delete(remove);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : tensorops::wire::kDefaultAddress);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
