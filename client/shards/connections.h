// The connections to the shards, in the core's types.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "client/cpp/idle_pool.h"
#include "client/cpp/options.h"
#include "client/cpp/reply.h"
#include "client/cpp/request_id_source.h"
#include "client/shards/request.h"

namespace tensorops::client {
class Client;
class Pipeline;
}  // namespace tensorops::client

namespace tensorops::shards {

// CallOptions for several calls in a row, which share the timeout.
class CallDeadline {
 public:
  explicit CallDeadline(const client::CallOptions& options)
      : options_(options), deadline_(absl::Now() + options.timeout) {}

  absl::Duration remaining() const { return deadline_ - absl::Now(); }
  // When to call CheckInterrupt next.
  static absl::Time NextPoll();
  absl::Status CheckInterrupt() const {
    return options_.interrupt ? options_.interrupt() : absl::OkStatus();
  }

 private:
  const client::CallOptions& options_;
  absl::Time deadline_;
};

// A request to one shard.
struct ShardCall {
  int shard = 0;
  Program program;
  std::vector<client::Input> inputs;
  RequestOptions options;
  client::OutputSink* sink = nullptr;
};

// A stream to each shard, for one thread at a time.
class ShardStreams {
 public:
  explicit ShardStreams(std::vector<std::unique_ptr<client::Pipeline>> pipelines);
  ~ShardStreams();

  // As in Pipeline.
  void Send(ShardCall call, absl::Duration timeout);
  std::optional<absl::StatusOr<client::Reply>> Receive(int shard, absl::Time until);

  bool idle() const { return in_flight_ == 0; }

  // For the writes that span shards, which need one id on them all.
  client::RequestIdSource& ids() { return ids_; }

 private:
  std::vector<std::unique_ptr<client::Pipeline>> pipelines_;
  int64_t in_flight_ = 0;
  client::RequestIdSource ids_;
};

class Connections;

// ShardStreams with calls in flight are destroyed and not kept, which cancels those.
struct ReturnStreams {
  Connections* connections = nullptr;
  void operator()(ShardStreams* streams) const;
};

using BorrowedStreams = std::unique_ptr<ShardStreams, ReturnStreams>;

// Thread-safe.
class Connections {
 public:
  // The address is the list of shards. Nothing connects before its first call.
  static absl::StatusOr<std::unique_ptr<Connections>> Open(const client::ConnectOptions& options);
  ~Connections();

  int count() const { return static_cast<int>(addresses_.size()); }
  client::Client& server(int shard) const { return *servers_[shard]; }

  // "shard 1 (HOST:PORT)".
  std::string NameOf(int shard) const;

  BorrowedStreams BorrowStreams();

  // Runs call(shard, options) for all shards at once, and gives each one's outcome.
  std::vector<absl::Status> OnEach(
      const CallDeadline& deadline,
      absl::FunctionRef<absl::Status(int, const client::CallOptions&)> call) const;

  // The first of those that failed, with its shard's name.
  absl::Status FirstFailure(absl::Span<const absl::Status> outcomes) const;

  // These are calls to one shard. List gives the first `count` names after `after`.
  absl::StatusOr<std::vector<Listing>> List(int shard, const Name& prefix, const Name& after,
                                            int64_t count,
                                            const client::CallOptions& options) const;
  absl::Status Delete(int shard, const Name& name, const RequestOptions& conditions,
                      const client::CallOptions& options) const;
  absl::StatusOr<int64_t> StoredBytes(int shard, const client::CallOptions& options) const;

 private:
  friend ReturnStreams;

  Connections() = default;

  std::vector<std::string> addresses_;
  std::vector<std::unique_ptr<client::Client>> servers_;
  client::IdlePool<ShardStreams> idle_;
};

}  // namespace tensorops::shards
