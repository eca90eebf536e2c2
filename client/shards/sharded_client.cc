#include "client/shards/sharded_client.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "client/cpp/exchange.h"
#include "client/cpp/fork.h"
#include "client/shards/execution.h"
#include "core/base/status.h"
#include "proto/wire/listing.h"
#include "proto/wire/program.h"
#include "proto/wire/protocol.h"
#include "proto/wire/tensors.h"

namespace tensorops::shards {
namespace {

using client::CallOptions;
using client::Reply;
using client::Request;

// All but the inputs.
absl::StatusOr<ShardedRequest> ToShardedRequest(const v1::ExecuteRequest& message) {
  RETURN_IF_ERROR(client::CheckNotForked());
  ASSIGN_OR_RETURN(Program program, wire::DecodeProgram(message));
  return ShardedRequest{.program = std::move(program), .options = wire::DecodeOptions(message)};
}

// Shortens `timeout` to the message's own.
absl::StatusOr<ShardedRequest> ToShardedRequest(Request request, absl::Duration& timeout) {
  ASSIGN_OR_RETURN(ShardedRequest sharded, ToShardedRequest(request.message));
  RETURN_IF_ERROR(client::CheckNotEmpty(request.message));
  ASSIGN_OR_RETURN(const absl::Duration own_timeout, wire::DecodeTimeout(request.message));
  timeout = std::min(timeout, own_timeout);
  ASSIGN_OR_RETURN(sharded.inputs, client::TakeInputs(request));
  return sharded;
}

// The caller's own id, if an earlier call may have sent it.
std::string ResentId(const Request& request) {
  return request.first_try ? "" : request.message.request_id();
}

// Only a gateway, which does not know of its caller's earlier tries, passes on kNotExamined.
absl::Status ForCaller(const absl::Status& status, const std::string& resent_id) {
  Failure failure = FailureOf(status);
  if (failure.outcome != WriteOutcome::kNotExamined) {
    return WithDefaultOutcome(WriteOutcome::kNotApplied, status);
  }
  failure.outcome = resent_id.empty() ? WriteOutcome::kNotApplied : WriteOutcome::kUnknown;
  failure.request_id = resent_id;
  return WithFailure(status, failure);
}

absl::StatusOr<Reply> ForCaller(absl::StatusOr<Reply> reply, const std::string& resent_id) {
  if (reply.ok()) return reply;
  return ForCaller(reply.status(), resent_id);
}

absl::Status NeedsOneServer(absl::string_view calls) {
  return WithFailure(
      absl::UnimplementedError(absl::StrCat(calls, " are not available on sharded tensors")),
      {Cause::kInvalidRequest, WriteOutcome::kNotApplied});
}

class ShardedPipeline final : public client::Pipeline {
 public:
  explicit ShardedPipeline(Cluster& cluster)
      : cluster_(cluster), streams_(cluster.connections().BorrowStreams()) {}

  void Send(Request request, absl::Duration timeout) override {
    Entry& entry = entries_.emplace_back();
    entry.sink = request.sink;
    entry.resent_id = ResentId(request);
    absl::StatusOr<ShardedRequest> sharded = ToShardedRequest(std::move(request), timeout);
    entry.deadline = absl::Now() + timeout;
    entry.fault = sharded.status();
    if (sharded.ok())
      entry.execution = std::make_unique<Execution>(cluster_, *streams_, *std::move(sharded));
    if (started_ + 1 == entries_.size()) StartMore();
  }

  std::optional<absl::StatusOr<Reply>> Receive(absl::Time until) override {
    if (entries_.empty()) return std::nullopt;
    const Entry& oldest = entries_.front();
    absl::StatusOr<Reply> outcome;
    if (oldest.execution == nullptr) {
      outcome = oldest.fault;
    } else {
      if (oldest.execution->started() && !oldest.execution->Await(until)) return std::nullopt;
      if (started_ > 1) oldest.execution->ForbidRepeat();
      const CallOptions options{oldest.deadline - absl::Now()};
      outcome = oldest.execution->Run(CallDeadline(options), oldest.sink);
    }
    outcome = ForCaller(std::move(outcome), oldest.resent_id);
    entries_.pop_front();
    if (started_ > 0) --started_;
    if (started_ == 0) StartMore();
    return outcome;
  }

 private:
  struct Entry {
    std::unique_ptr<Execution> execution;
    absl::Status fault;  // The outcome, if there is no execution.
    client::OutputSink* sink = nullptr;
    absl::Time deadline;
    std::string resent_id;
  };

  void StartMore() {
    for (; started_ < entries_.size(); ++started_) {
      const Entry& entry = entries_[started_];
      if (entry.execution == nullptr ||
          !entry.execution->StartAtOnce(entry.deadline - absl::Now(), entry.sink != nullptr)) {
        return;
      }
    }
  }

  Cluster& cluster_;
  const BorrowedStreams streams_;
  std::deque<Entry> entries_;
  size_t started_ = 0;  // The first this many entries have been sent.
};

class ShardedClient final : public client::Client {
 public:
  explicit ShardedClient(std::unique_ptr<Cluster> cluster) : cluster_(std::move(cluster)) {}

  absl::StatusOr<Reply> Execute(Request request, const CallOptions& options) override {
    client::OutputSink* const sink = request.sink;
    const std::string resent_id = ResentId(request);
    CallOptions limited = options;
    absl::StatusOr<ShardedRequest> sharded = ToShardedRequest(std::move(request), limited.timeout);
    if (!sharded.ok()) return ForCaller(sharded.status(), resent_id);
    const BorrowedStreams streams = cluster_->connections().BorrowStreams();
    return ForCaller(
        Execution(*cluster_, *streams, *std::move(sharded)).Run(CallDeadline(limited), sink),
        resent_id);
  }

  std::unique_ptr<client::Pipeline> OpenPipeline() override {
    return std::make_unique<ShardedPipeline>(*cluster_);
  }

  absl::StatusOr<v1::InferResponse> Infer(Request request, const CallOptions& options) override {
    ASSIGN_OR_RETURN(const ShardedRequest sharded, ToShardedRequest(request.message));
    ASSIGN_OR_RETURN(wire::InputTypes inputs, client::InputTypesOf(request));
    ASSIGN_OR_RETURN(const Plan plan, cluster_->Infer(sharded, std::move(inputs.types), options));
    return wire::EncodePlan(plan, inputs.bytes);
  }

  absl::StatusOr<v1::ListTensorsResponse> ListPage(const v1::ListTensorsRequest& request,
                                                   const CallOptions& options) override {
    RETURN_IF_ERROR(client::CheckNotForked());
    return wire::ListPage(request, [&](const Name& prefix, const Name& after, int count) {
      return cluster_->List(prefix, after, count, options);
    });
  }

  absl::Status Delete(v1::DeleteTensorRequest request, const CallOptions& options) override {
    RETURN_IF_ERROR(client::CheckNotForked());
    return ForCaller(
        cluster_->Delete(request.name(), wire::DecodeOptions(request), options).status(),
        request.request_id());
  }

  absl::Status ChangeCatalog(v1::ChangeCatalogRequest, const CallOptions&) override {
    return NeedsOneServer("renames and snapshots");
  }

  absl::StatusOr<v1::ListSnapshotsResponse> ListSnapshots(const CallOptions&) override {
    return NeedsOneServer("snapshots");
  }

  absl::Status Export(const std::string&, client::ExportSink&, const CallOptions&) override {
    return NeedsOneServer("exports");
  }

  absl::Status Import(const client::ImportRequest&, const CallOptions&) override {
    return NeedsOneServer("imports");
  }

  // The first shard's version and limits, with every shard's threads and memory.
  absl::StatusOr<v1::GetServerInfoResponse> Info(const CallOptions& options) override {
    RETURN_IF_ERROR(client::CheckNotForked());
    const Connections& connections = cluster_->connections();
    std::vector<v1::GetServerInfoResponse> infos(connections.count());
    const auto ask = [&](int shard, const CallOptions& call) -> absl::Status {
      ASSIGN_OR_RETURN(infos[shard], connections.server(shard).Info(call));
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(connections.FirstFailure(connections.OnEach(CallDeadline(options), ask)));
    v1::GetServerInfoResponse total = infos[0];
    v1::Limits& limits = *total.mutable_limits();
    for (const v1::GetServerInfoResponse& info : absl::MakeSpan(infos).subspan(1)) {
      total.set_threads(total.threads() + info.threads());
      total.set_memory_used_bytes(total.memory_used_bytes() + info.memory_used_bytes());
      total.set_stored_bytes(total.stored_bytes() + info.stored_bytes());
      limits.set_memory_bytes(limits.memory_bytes() + info.limits().memory_bytes());
    }
    ASSIGN_OR_RETURN(const int64_t count, cluster_->CountTensors(options));
    total.set_stored_tensors(count);
    return total;
  }

  absl::Status CheckHealth(const CallOptions& options) override {
    RETURN_IF_ERROR(client::CheckNotForked());
    const Connections& connections = cluster_->connections();
    return connections.FirstFailure(connections.OnEach(
        CallDeadline(options),
        [&](int shard, const auto& call) { return connections.server(shard).CheckHealth(call); }));
  }

 private:
  const std::unique_ptr<Cluster> cluster_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<client::Client>> ConnectToShards(
    const client::ConnectOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Cluster> cluster, Cluster::Open(options));
  return std::make_unique<ShardedClient>(std::move(cluster));
}

}  // namespace tensorops::shards
