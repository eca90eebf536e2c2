// The client's whole use of gRPC: a channel, and calls that the waiting thread drives itself, so
// that a reply crosses no other thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/fork.h"
#include "client/cpp/options.h"
#include "proto/wire/messages.h"

namespace tensorops::client {

class Channel {
 public:
  static absl::StatusOr<std::unique_ptr<Channel>> Open(const ConnectOptions& options);
  ~Channel();

  const ConnectOptions& options() const { return options_; }

  // Whether any call has ever reached the server.
  bool reached() const { return reached_; }

 private:
  friend class Stream;
  struct Grpc;

  Channel(ConnectOptions options, std::unique_ptr<Grpc> grpc);

  const ConnectOptions options_;
  std::unique_ptr<Grpc> grpc_;
  std::atomic<bool> reached_ = false;
};

// One call of any shape, for one thread at a time. Destroying it cancels it.
class Stream {
 public:
  enum class Event : uint8_t { kTimeout, kWritable, kMessage, kEnd };
  enum class Then : uint8_t { kFlush, kMoreAtOnce, kClose };

  // With `wait_for_ready`, it waits for a connection, rather than fail without one.
  Stream(Channel& channel, const char* method, bool wait_for_ready);
  ~Stream();

  bool connected() const;

  bool writable() const;
  void Write(const google::protobuf::Message& message, absl::Span<const wire::Chunk> payload,
             Then then);

  // Reads, and waits for the next event. There is none after kEnd.
  Event Wait(absl::Time until);

  // After kMessage. A response lasts until `use` returns.
  absl::Status TakeResponse(absl::FunctionRef<absl::Status(const wire::ReceivedResponse&)> use);
  absl::Status TakeMessage(google::protobuf::Message& message);

  // After kEnd.
  absl::Status status() const;

 private:
  struct Grpc;

  Channel& channel_;
  std::unique_ptr<Grpc> grpc_;
};

}  // namespace tensorops::client
