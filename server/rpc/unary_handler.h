// A method with one request and one response.
#pragma once

#include <memory>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "proto/transport/grpc_codec.h"
#include "proto/wire/protocol.h"
#include "server/rpc/handler.h"

namespace tensorops::server {

// Refuses a message that is too long, or has a field that the server does not know.
template <typename Message>
absl::StatusOr<Message> DecodeKnown(const grpc::ByteBuffer& buffer,
                                    size_t most_bytes = wire::kMaxProgramBytes) {
  if (buffer.Length() > most_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the request has ", buffer.Length(), " bytes, but the limit is ", most_bytes));
  }
  Message message;
  RETURN_IF_ERROR(wire::Decode(buffer, message));
  RETURN_IF_ERROR(wire::RefuseUnknownFields(message));
  return message;
}

using UnaryFunction = absl::StatusOr<grpc::ByteBuffer> (*)(grpc::ByteBuffer&, Call&);

class UnaryHandler final : public Handler {
 public:
  UnaryHandler(Call& call, UnaryFunction function) : call_(call), function_(function) {}

  void OnMessage(grpc::ByteBuffer& message) override {
    const absl::Time start = absl::Now();
    const absl::StatusOr<grpc::ByteBuffer> response = function_(message, call_);
    if (response.ok()) call_.Send(*response);
    call_.Report("", response.status(), start);
    call_.Finish(response.status());
  }

  void OnEnd() override { call_.Finish(NoRequest()); }

 private:
  Call& call_;
  const UnaryFunction function_;
};

template <UnaryFunction function>
std::unique_ptr<Handler> MakeUnary(Call& call) {
  return std::make_unique<UnaryHandler>(call, function);
}

}  // namespace tensorops::server
