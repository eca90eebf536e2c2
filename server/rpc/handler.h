// The two sides of a call: the method's logic, and the stream that carries it.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/base/failure.h"
#include "server/base/caller.h"
#include "server/rpc/service.h"

namespace tensorops::server {

// One or more messages, each made only when the peer is ready for it.
class Outgoing {
 public:
  virtual ~Outgoing() = default;

  // If it must wait for the disk, Await is called once before anything else, even if the call has
  // ended. No further message is read until then.
  virtual bool must_await() const { return false; }
  virtual void Await() {}

  // An error ends the call.
  virtual absl::StatusOr<grpc::ByteBuffer> Next() = 0;
  virtual bool done() const = 0;

  // Roughly, the bytes to come.
  virtual int64_t size() const = 0;
};

// For a handler to use from within its own methods.
class Call {
 public:
  virtual Service& service() const = 0;
  virtual const Caller& caller() const = 0;
  virtual bool may_write() const = 0;

  virtual void Send(std::unique_ptr<Outgoing> messages) = 0;
  virtual void Send(const grpc::ByteBuffer& message) = 0;

  // Ends the call once everything has been sent. The handler hears nothing more.
  virtual void Finish(absl::Status status) = 0;

  // Says whether a request that has no answer yet may have changed something, as an upload that a
  // gateway is passing on has. If the call ends meanwhile, its outcome is unknown.
  virtual void SetWriteUnderWay(bool under_way) = 0;

  // Counts and logs a request that began at `start`.
  virtual void Report(absl::string_view operation, const absl::Status& status,
                      absl::Time start) = 0;

 protected:
  ~Call() = default;
};

// No two methods of a handler run at once. They may block.
class Handler {
 public:
  virtual ~Handler() = default;

  // It may clear `message`, to free its memory early.
  virtual void OnMessage(grpc::ByteBuffer& message) = 0;

  // The peer will send no more.
  virtual void OnEnd() = 0;

  // Called now and then, and often while the server stops.
  virtual void OnTick() {}
  // Whether the call is between requests, so that its peer loses nothing if it ends.
  virtual bool is_idle() const { return false; }
};

enum class Access : uint8_t { kAnyone, kToken };

struct Method {
  absl::string_view path;
  absl::string_view name;
  Access access = Access::kToken;
  std::unique_ptr<Handler> (*make)(Call& call) = nullptr;
};

template <typename T>
std::unique_ptr<Handler> Make(Call& call) {
  return std::make_unique<T>(call);
}

// tensorops.v1.TensorOps.
absl::Span<const Method> ExecuteMethods();
absl::Span<const Method> CatalogMethods();
absl::Span<const Method> TransferMethods();

// Health and reflection. gRPC's own would start polling threads of their own, which then compete
// with the event loops for every read, and its reflection cannot ask for a token.
absl::Span<const Method> StandardMethods();

inline absl::Status NoRequest() { return absl::InvalidArgumentError("the call has no request"); }

}  // namespace tensorops::server
