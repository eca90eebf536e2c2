// A method with one request and one response.
#pragma once

#include <memory>

#include "absl/time/clock.h"
#include "server/rpc/handler.h"

namespace tensorops::server {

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
