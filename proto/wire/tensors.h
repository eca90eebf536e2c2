// Tensors to and from their messages.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/program/program.h"
#include "proto/wire/messages.h"
#include "proto/wire/payload.h"

namespace tensorops::wire {

absl::StatusOr<Dtype> DecodeDtype(int number);
inline v1::Dtype EncodeDtype(Dtype dtype) { return static_cast<v1::Dtype>(dtype); }

// For any message with a dtype and a shape. ByteSize accepts the result.
absl::StatusOr<TensorType> DecodeType(int dtype, DimSpan shape);
template <typename Message>
absl::StatusOr<TensorType> DecodeType(const Message& message) {
  return DecodeType(message.dtype(), message.shape());
}
template <typename Message>
void EncodeType(const TensorType& type, Message& message) {
  message.set_dtype(EncodeDtype(type.dtype));
  message.mutable_shape()->Add(type.shape.begin(), type.shape.end());
}

// Announces a tensor whose bytes follow in the payload.
void EncodeStreamed(const Name& name, const TensorType& type, v1::Tensor& message);

// A tensor whose values are in its own message.
absl::StatusOr<Tensor> DecodeTensor(const v1::Tensor& message, Allocator& allocator);

// INVALID_ARGUMENT if a contiguous bool tensor has a byte other than 0 and 1.
absl::Status CheckBools(const Tensor& tensor);

struct InputTypes {
  std::vector<NamedType> types;
  int64_t bytes = 0;           // Of all inputs.
  int64_t streamed_bytes = 0;  // The payload's length.
};

// Checks the inputs' names, dtypes and shapes, with no tensor allocated. This is all Infer needs.
absl::StatusOr<InputTypes> DecodeInputTypes(const v1::ExecuteRequest& request);

// The inputs of a request that holds all their values in its own fields.
absl::StatusOr<std::vector<NamedTensor>> DecodeInputs(const v1::ExecuteRequest& request,
                                                      Allocator& allocator);

// Checks that each input has as many values as its type needs, in just one field. With it, a
// request can be refused before memory is set aside for it.
absl::Status CheckValueCounts(const ReceivedRequest& request, const InputTypes& inputs);

// A request's inputs, each copied once into aligned memory as its bytes arrive.
class InputAssembler {
 public:
  // Allocates every input, and takes in all the values that the request's first message holds.
  static absl::StatusOr<InputAssembler> Start(const ReceivedRequest& request,
                                              const InputTypes& inputs, Allocator& allocator);

  // The payload of a further message.
  absl::Status Append(const Pieces& payload) { return payload_.Append(payload); }

  // Fails if bytes are missing. Nothing else refers to the tensors' buffers.
  absl::StatusOr<std::vector<NamedTensor>> Finish() &&;

 private:
  std::vector<NamedTensor> inputs_;
  PayloadReader payload_;
};

// Adds each output to `response`. With `readable`, small ones get their values there. The others
// are marked `streamed`, and their bytes are the caller's to send.
absl::Status EncodeOutputs(absl::Span<const Output> outputs, bool readable,
                           v1::ExecuteResponse& response);

}  // namespace tensorops::wire
