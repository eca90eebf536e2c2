// Feeds raw bytes, cut into pieces, to the wire codec, and holds it against protobuf's own parser.
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "proto/wire/messages.h"
#include "proto/wire/program.h"
#include "proto/wire/tensors.h"
#include "tests/fuzz/check.h"

namespace tensorops::wire {
namespace {

std::string Joined(const Pieces& pieces) {
  std::string joined;
  for (const Bytes piece : pieces) {
    joined.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  }
  return joined;
}

std::string Canonical(const google::protobuf::Message& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  message.SerializeToCodedStream(&coded);
  coded.Trim();
  return bytes;
}

absl::Status DecodeAll(const ReceivedRequest& request) {
  MemoryPool pool(1 << 20);
  DecodeProgram(request.message).IgnoreError();
  DecodeTimeout(request.message).IgnoreError();
  ASSIGN_OR_RETURN(const InputTypes types, DecodeInputTypes(request.message));
  RETURN_IF_ERROR(CheckValueCounts(request, types));
  ASSIGN_OR_RETURN(InputAssembler assembler, InputAssembler::Start(request, types, pool));
  ASSIGN_OR_RETURN(const std::vector<NamedTensor> inputs, std::move(assembler).Finish());
  FUZZ_CHECK(pool.used() == types.bytes);
  std::vector<Output> outputs;
  outputs.reserve(inputs.size());
  for (const auto& [name, tensor] : inputs) outputs.push_back({name, tensor});
  v1::ExecuteResponse response;
  FUZZ_CHECK(EncodeOutputs(outputs, /*readable=*/true, response).ok());
  return absl::OkStatus();
}

void FuzzRequest(const Pieces& pieces) {
  ReceivedRequest request;
  if (!ParseRequest(pieces, request).ok()) return;
  DecodeAll(request).IgnoreError();
  v1::ExecuteRequest expected;
  if (!expected.ParseFromString(Joined(pieces))) return;  // It alone refuses overlong varints.
  v1::ExecuteRequest& message = request.message;
  FUZZ_CHECK(std::ssize(request.input_data) == message.inputs_size());
  message.set_data(Joined(request.payload));
  for (int i = 0; i < message.inputs_size(); ++i) {
    message.mutable_inputs(i)->set_data(Joined(request.input_data[i]));
  }
  message.DiscardUnknownFields();
  expected.DiscardUnknownFields();
  FUZZ_CHECK(Canonical(message) == Canonical(expected));
}

void FuzzResponse(const Pieces& pieces) {
  ReceivedResponse response;
  if (!ParseResponse(pieces, response).ok()) return;
  MemoryPool pool(1 << 20);
  for (const v1::Tensor& output : response.message.outputs()) {
    DecodeTensor(output, pool).IgnoreError();
  }
  v1::ExecuteResponse expected;
  if (!expected.ParseFromString(Joined(pieces))) return;
  FUZZ_CHECK(Joined(response.payload) == expected.data());
}

}  // namespace
}  // namespace tensorops::wire

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  // Each piece has an allocation of its own, so that a read past its end is caught.
  const size_t piece_size = data[0] + 1;
  const auto* bytes = reinterpret_cast<const std::byte*>(data);
  std::vector<std::vector<std::byte>> copies;
  for (size_t start = 1; start < size; start += piece_size) {
    copies.emplace_back(bytes + start, bytes + std::min(size, start + piece_size));
  }
  const tensorops::wire::Pieces pieces(copies.begin(), copies.end());
  tensorops::wire::FuzzRequest(pieces);
  tensorops::wire::FuzzResponse(pieces);
  return 0;
}
