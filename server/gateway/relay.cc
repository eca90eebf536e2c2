#include "server/gateway/relay.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

constexpr size_t kMostQueuedBlocks = 4;

shards::ShardedRequest Using(shards::ShardedRequest sharded, Allocator& memory) {
  sharded.context.allocator = &memory;
  return sharded;
}

absl::Status StartsOver() {
  return absl::UnavailableError(
      "the transfer broke off, and a gateway keeps no copy to go on from: send it again");
}

}  // namespace

absl::Duration TimeForShards(const Caller& caller) {
  const absl::Duration left = caller.deadline - absl::Now();
  return left - std::min(left / 8, absl::Milliseconds(250));
}

ForwardedRequest::ForwardedRequest(shards::Cluster& cluster, shards::ShardedRequest sharded,
                                   Reservation reserved)
    : memory(std::move(reserved)),
      streams(cluster.connections().BorrowStreams()),
      execution(cluster, *streams, Using(std::move(sharded), memory)) {}

void Relay::Start(std::unique_ptr<ForwardedRequest> forwarded, client::OutputSink* sink) {
  forwarded_ = std::move(forwarded);
  thread_ = std::thread([this, sink] {
    const client::CallOptions options{TimeForShards(caller_), [this] {
                                        const absl::MutexLock lock(&mutex_);
                                        return CheckStopped();
                                      }};
    absl::StatusOr<client::Reply> outcome =
        forwarded_->execution.Run(shards::CallDeadline(options), sink);
    const absl::MutexLock lock(&mutex_);
    outcome_ = std::move(outcome);
    changed_.SignalAll();
  });
}

void Relay::Stop() {
  {
    const absl::MutexLock lock(&mutex_);
    stopped_ = true;
    changed_.SignalAll();
  }
  thread_.join();
}

absl::Status Relay::CheckStopped() const {
  return stopped_ ? absl::CancelledError("the caller has left") : absl::OkStatus();
}

absl::Status Relay::AwaitCaller() {
  if (!stopped_) changed_.Wait(&mutex_);
  return CheckStopped();
}

absl::Status Relay::AwaitShards() {
  caller_.will_block();
  // The shards may take the write whether or not the caller still waits for it.
  return WithOutcome(WriteOutcome::kUnknown, caller_.Wait(changed_, mutex_));
}

UploadRelay::UploadRelay(shards::Cluster& cluster, shards::ShardedRequest sharded,
                         const NamedType& input, Reservation memory, const Caller& caller)
    : Relay(caller) {
  const Tensor stand_in(input.type, BorrowBuffer(nullptr, 0));
  sharded.inputs = {{input.name, stand_in, [this](const Tensor& part) { return Load(part); }}};
  sharded.loads_in_order = true;
  Start(std::make_unique<ForwardedRequest>(cluster, std::move(sharded), std::move(memory)),
        nullptr);
}

absl::StatusOr<Tensor> UploadRelay::Load(const Tensor& part) {
  ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(part.type(), forwarded_->memory));
  const absl::MutexLock lock(&mutex_);
  wanted_from_ = part.layout().offset * part.element_size();
  if (wanted_from_ < position_) return StartsOver();
  wanted_ = values.span<std::byte>();
  changed_.SignalAll();
  absl::Status status;
  while (status.ok() && !wanted_.empty()) status = AwaitCaller();
  wanted_ = {};
  RETURN_IF_ERROR(status);
  return values;
}

absl::Status UploadRelay::Append(absl::Span<const std::byte> bytes) {
  const absl::MutexLock lock(&mutex_);
  while (!bytes.empty()) {
    if (outcome_) return outcome_->status();
    if (wanted_.empty()) {
      RETURN_IF_ERROR(AwaitShards());
      continue;
    }
    const bool skips = position_ < wanted_from_;
    const int64_t count =
        std::min(std::ssize(bytes), skips ? wanted_from_ - position_ : std::ssize(wanted_));
    if (!skips) {
      std::memcpy(wanted_.data(), bytes.data(), count);
      wanted_.remove_prefix(count);
      if (wanted_.empty()) changed_.SignalAll();
    }
    bytes.remove_prefix(count);
    position_ += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<client::Reply> UploadRelay::Finish() {
  const absl::MutexLock lock(&mutex_);
  while (!outcome_) RETURN_IF_ERROR(AwaitShards());
  return *outcome_;
}

absl::StatusOr<Reply> DownloadRelay::Open(std::unique_ptr<ForwardedRequest> forwarded,
                                          const Caller& caller) {
  const auto relay = std::make_shared<DownloadRelay>(caller);
  relay->Start(std::move(forwarded), relay.get());
  const absl::MutexLock lock(&relay->mutex_);
  while (!relay->outputs_) {
    if (relay->outcome_) return relay->outcome_->status();
    RETURN_IF_ERROR(relay->AwaitShards());
  }
  Reply reply;
  for (const auto& [name, type] : *relay->outputs_) {
    Tensor tensor(type, nullptr);
    const bool empty = tensor.element_count() == 0;
    if (empty) {
      ASSIGN_OR_RETURN(tensor, Tensor::Allocate(type, relay->forwarded_->memory));
    }
    reply.outputs.push_back({name, std::move(tensor)});
    reply.sources.push_back(empty ? nullptr : relay);
  }
  return reply;
}

absl::Status DownloadRelay::Begin(absl::Span<const NamedType> outputs) {
  const absl::MutexLock lock(&mutex_);
  if (outputs_) return StartsOver();
  outputs_.emplace(outputs.begin(), outputs.end());
  for (const NamedType& output : outputs) missing_bytes_.push_back(*ByteSize(output.type));
  changed_.SignalAll();
  return absl::OkStatus();
}

absl::Status DownloadRelay::Append(const wire::Pieces& bytes) {
  for (wire::Bytes piece : bytes) {
    while (!piece.empty()) {
      if (filling_ == nullptr) {
        while (missing_bytes_.front() == 0) missing_bytes_.pop_front();
        const int64_t size = std::min(missing_bytes_.front(), wire::kChunkBytes);
        missing_bytes_.front() -= size;
        ASSIGN_OR_RETURN(filling_, forwarded_->memory.Allocate(size));
        filled_ = 0;
      }
      const int64_t count = std::min(std::ssize(piece), filling_->size() - filled_);
      std::memcpy(filling_->data() + filled_, piece.data(), count);
      piece.remove_prefix(count);
      filled_ += count;
      if (filled_ < filling_->size()) continue;
      const absl::MutexLock lock(&mutex_);
      while (blocks_.size() >= kMostQueuedBlocks) RETURN_IF_ERROR(AwaitCaller());
      blocks_.push_back(std::exchange(filling_, nullptr));
      changed_.SignalAll();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<BufferPtr> DownloadRelay::Next() {
  const absl::MutexLock lock(&mutex_);
  while (blocks_.empty()) {
    if (outcome_) return outcome_->status();
    RETURN_IF_ERROR(AwaitShards());
  }
  BufferPtr block = std::move(blocks_.front());
  blocks_.pop_front();
  changed_.SignalAll();
  return block;
}

}  // namespace tensorops::server
