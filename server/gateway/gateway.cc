#include "server/gateway/gateway.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/base/status.h"
#include "core/base/token_file.h"
#include "server/backend/memory_gate.h"
#include "server/gateway/relay.h"

namespace tensorops::server {
namespace {

// Metrics are wanted most when a shard is down.
constexpr absl::Duration kUsageTimeout = absl::Milliseconds(500);

client::CallOptions OptionsFor(const Caller& caller) {
  caller.will_block();
  return {TimeForShards(caller),
          [left = Caller{.cancelled = caller.cancelled}] { return left.Check(); }};
}

bool IsUpload(const Request& request, absl::Span<const NamedType> inputs) {
  const std::vector<Step>& steps = request.program.steps;
  if (steps.size() != 1 || inputs.size() != 1 || request.stored.written.empty()) return false;
  const auto* copy = std::get_if<Copy>(&steps[0].operation);
  return copy != nullptr && copy->operand == inputs[0].name;
}

absl::StatusOr<Reply> ToReply(absl::StatusOr<client::Reply> answer) {
  RETURN_IF_ERROR(answer.status());
  Reply reply{.replayed = answer->replayed};
  for (auto& [name, tensor] : answer->outputs) {
    reply.outputs.push_back({std::move(name), std::move(tensor)});
  }
  return reply;
}

absl::Status NotOnShards(absl::string_view what) {
  return WithOutcome(WriteOutcome::kNotApplied,
                     absl::UnimplementedError(absl::StrCat("sharded tensors have no ", what)));
}

class Gateway final : public Backend {
 public:
  Gateway(std::unique_ptr<shards::Cluster> cluster, absl::Duration memory_wait, MemoryPool& pool,
          ThreadPool& threads)
      : cluster_(std::move(cluster)),
        pool_(pool),
        threads_(threads),
        gate_(pool, memory_wait, {}) {}

  absl::StatusOr<Reservation> Reserve(int64_t size, const Caller& caller) override {
    return gate_.Reserve(size, caller);
  }

  absl::StatusOr<Admission> Admit(const Request& request, absl::Span<const NamedType> inputs,
                                  int64_t input_bytes, const Caller& caller) override {
    if (input_bytes <= kRelayBytes || !request.inputs_are_streamed || !IsUpload(request, inputs)) {
      // Inputs are held twice: as they came, and sorted by shard.
      const int64_t wanted = std::min(SaturatingProduct(input_bytes, 2), pool_.limit());
      ASSIGN_OR_RETURN(Reservation memory, Reserve(std::max(input_bytes, wanted), caller));
      return Admission{std::move(memory)};
    }
    ASSIGN_OR_RETURN(Reservation blocks, Reserve(kRelayBytes, caller));
    ASSIGN_OR_RETURN(Reservation nothing, pool_.Reserve(0));
    return Admission{.memory = std::move(nothing),
                     .stream = std::make_unique<UploadRelay>(*cluster_, ToShardedRequest(request),
                                                             inputs[0], std::move(blocks), caller)};
  }

  absl::StatusOr<Reply> Execute(Request request, Admission admission,
                                const Caller& caller) override {
    if (admission.stream) return ToReply(static_cast<UploadRelay&>(*admission.stream).Finish());
    const client::CallOptions options = OptionsFor(caller);
    const shards::CallDeadline deadline(options);
    shards::ShardedRequest sharded = ToShardedRequest(std::move(request));
    sharded.context.interrupt = [caller] { return caller.Check(); };
    auto forwarded = std::make_unique<ForwardedRequest>(*cluster_, std::move(sharded),
                                                        std::move(admission.memory));
    RETURN_IF_ERROR(
        WithOutcome(WriteOutcome::kNotExamined, forwarded->execution.Prepare(deadline)));
    if (!forwarded->execution.streams_outputs())
      return ToReply(forwarded->execution.Run(deadline, nullptr));
    ASSIGN_OR_RETURN(forwarded->memory, Reserve(kRelayBytes, caller));
    return DownloadRelay::Open(std::move(forwarded), caller);
  }

  absl::StatusOr<Plan> Infer(const Request& request, absl::Span<const NamedType> inputs,
                             const Caller& caller) override {
    return cluster_->Infer(ToShardedRequest(request), {inputs.begin(), inputs.end()},
                           OptionsFor(caller));
  }

  absl::StatusOr<Reply> Delete(const Name& name, const RequestOptions& options,
                               uint64_t /*fingerprint*/, const Caller& caller) override {
    ASSIGN_OR_RETURN(const bool replayed, cluster_->Delete(name, options, OptionsFor(caller)));
    return Reply{.replayed = replayed};
  }

  absl::StatusOr<std::vector<Listing>> List(const Name& prefix, const Name& after, int count,
                                            const Caller& caller) override {
    return cluster_->List(prefix, after, count, OptionsFor(caller));
  }

  absl::StatusOr<Reply> Change(const CatalogChange& /*change*/, const RequestOptions& /*options*/,
                               uint64_t /*fingerprint*/, const Caller& /*caller*/) override {
    return NotOnShards("renames and snapshots");
  }
  absl::StatusOr<std::vector<SnapshotListing>> ListSnapshots(const Caller& /*caller*/) override {
    return NotOnShards("snapshots");
  }
  absl::StatusOr<std::unique_ptr<Exporter>> Export(const Name& /*prefix*/,
                                                   const Caller& /*caller*/) override {
    return NotOnShards("exports");
  }
  absl::StatusOr<std::unique_ptr<Importer>> Import(bool /*overwrite*/,
                                                   const Caller& /*caller*/) override {
    return NotOnShards("imports");
  }

  // What the shards store, as they last said.
  Usage GetUsage() override {
    const client::CallOptions options{kUsageTimeout};
    const shards::Connections& connections = cluster_->connections();
    std::atomic<int64_t> bytes = 0;
    const auto ask = [&](int shard, const client::CallOptions& call) -> absl::Status {
      if (shard == 0) {
        ASSIGN_OR_RETURN(stored_tensors_, cluster_->CountTensors(call));
      }
      ASSIGN_OR_RETURN(const int64_t held, connections.StoredBytes(shard, call));
      bytes += held;
      return absl::OkStatus();
    };
    if (connections.FirstFailure(connections.OnEach(shards::CallDeadline(options), ask)).ok()) {
      stored_bytes_ = bytes.load();
    }
    return {stored_tensors_, stored_bytes_, gate_.waiting()};
  }

 private:
  shards::ShardedRequest ToShardedRequest(Request request) const {
    shards::ShardedRequest sharded{.program = std::move(request.program),
                                   .options = std::move(request.options),
                                   .context = {.threads = &threads_}};
    for (auto& [name, tensor] : request.inputs) {
      sharded.inputs.push_back({std::move(name), std::move(tensor)});
    }
    return sharded;
  }

  const std::unique_ptr<shards::Cluster> cluster_;
  MemoryPool& pool_;
  ThreadPool& threads_;
  MemoryGate gate_;
  std::atomic<int64_t> stored_tensors_ = 0;
  std::atomic<int64_t> stored_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> OpenGateway(const GatewayOptions& options,
                                                     absl::Duration memory_wait, MemoryPool& pool,
                                                     ThreadPool& threads) {
  client::ConnectOptions connect = options.shards;
  // A shard that is not up yet is waited for like one that restarts.
  connect.connect_time = connect.retry_time;
  if (!options.token_file.empty()) {
    absl::StatusOr<std::string> token = ReadToken(options.token_file);
    if (!token.ok()) return WithContext("--shard-token-file", token.status());
    connect.token = *std::move(token);
  }
  absl::StatusOr<std::unique_ptr<shards::Cluster>> cluster = shards::Cluster::Open(connect);
  if (!cluster.ok()) {
    return WithContext("--shards (a gateway's flags for them begin with --shard-)",
                       cluster.status());
  }
  return std::make_unique<Gateway>(*std::move(cluster), memory_wait, pool, threads);
}

}  // namespace tensorops::server
