#include "client/cpp/exchange.h"

#include <algorithm>

#include "core/base/status.h"
#include "proto/wire/tensors.h"

namespace tensorops::client {
namespace {

constexpr int64_t kPartBytes = 4 * wire::kChunkBytes;

}  // namespace

bool Writes(const v1::ExecuteRequest& message) {
  return !message.attributes().empty() ||
         std::ranges::any_of(message.steps(), [](const v1::Step& step) {
           return std::any_of(step.results().begin(), step.results().end(), IsStored);
         });
}

absl::Status CheckNotEmpty(const v1::ExecuteRequest& message) {
  if (message.steps().empty() && message.outputs().empty() && message.attributes().empty()) {
    return InvalidArgument("the request has no steps and no outputs");
  }
  return absl::OkStatus();
}

void DeclareInputs(Request& request) {
  for (const Input& input : request.inputs) {
    wire::EncodeStreamed(input.name, input.tensor.type(), *request.message.add_inputs());
  }
}

absl::StatusOr<wire::Chunks> RequestWriter::Next(const Request& request) {
  started_ = true;
  // A little more than a chunk goes whole, since a second message would cost more than it saves.
  constexpr int64_t kMostBytes = wire::kChunkBytes + wire::kChunkBytes / 4;
  while (payload_.remaining() <= kMostBytes && next_input_ < request.inputs.size()) {
    const Input& input = request.inputs[next_input_];
    const Tensor& tensor = input.tensor;
    if (!input.load && tensor.layout().IsContiguous()) {
      payload_.Add(tensor);
      elements_done_ = tensor.element_count();
    } else if (tensor.element_count() > 0) {
      const Tensor part = NextPart(tensor, elements_done_, kPartBytes / tensor.element_size());
      ASSIGN_OR_RETURN(const Tensor values, Load(input, part));
      payload_.Add(values);
      elements_done_ += part.element_count();
    }
    if (elements_done_ == tensor.element_count()) {
      ++next_input_;
      elements_done_ = 0;
    }
  }
  return payload_.Next(payload_.remaining() <= kMostBytes ? kMostBytes : wire::kChunkBytes);
}

absl::Status ReplyReader::Begin(const v1::ExecuteResponse& message, OutputSink* sink) {
  started_ = true;
  reply_.replayed = message.replayed();
  reply_.first_rows.assign(message.first_rows().begin(), message.first_rows().end());
  for (const auto& entry : message.versions()) {
    reply_.versions.emplace_back(entry.first, entry.second);
  }
  std::ranges::sort(reply_.versions);

  std::vector<NamedType> types;
  for (const v1::Tensor& output : message.outputs()) {
    ASSIGN_OR_RETURN(TensorType type, wire::DecodeType(output));
    if (__builtin_add_overflow(missing_bytes_, *ByteSize(type), &missing_bytes_)) {
      return absl::InternalError("the reply's outputs come to 2^63 bytes or more");
    }
    if (sink != nullptr) {
      types.push_back({output.name(), std::move(type)});
      continue;
    }
    ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, DefaultPool()));
    payload_.Add(tensor);
    reply_.outputs.push_back({output.name(), std::move(tensor)});
  }
  return sink == nullptr || reply_.replayed ? absl::OkStatus() : sink->Begin(types);
}

absl::Status ReplyReader::Add(const wire::ReceivedResponse& response, OutputSink* sink) {
  if (!started_) RETURN_IF_ERROR(Begin(response.message, sink));
  missing_bytes_ -= wire::TotalSize(response.payload);
  if (missing_bytes_ < 0 || (missing_bytes_ > 0 && response.message.last())) {
    return absl::InternalError("the reply's payload is not as long as its outputs");
  }
  if (response.payload.empty()) return absl::OkStatus();
  return sink == nullptr ? payload_.Append(response.payload) : sink->Append(response.payload);
}

}  // namespace tensorops::client
