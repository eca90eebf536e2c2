// Passes an upload or a download on a block at a time, so that the gateway never holds the tensor.
//
// The RPC layer pushes inputs and pulls outputs, and the client does the opposite, so the request
// runs on a thread of its own between them. Bytes that have been passed on are gone: where the
// client would start over, the call fails with UNAVAILABLE, and the gateway's caller repeats it.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/shards/execution.h"
#include "server/backend/backend.h"

namespace tensorops::server {

// Enough for the blocks of one relay.
inline constexpr int64_t kRelayBytes = 10 << 20;

// A little less than the caller has, so that it is still there to hear which shards have a write.
absl::Duration TimeForShards(const Caller& caller);

// A request with all that it needs, which may pass from one thread to another.
struct ForwardedRequest {
  ForwardedRequest(shards::Cluster& cluster, shards::ShardedRequest sharded, Reservation reserved);

  Reservation memory;  // The execution allocates here.
  shards::BorrowedStreams streams;
  shards::Execution execution;
};

class Relay {
 protected:
  explicit Relay(const Caller& caller) : caller_(caller) {}

  void Start(std::unique_ptr<ForwardedRequest> forwarded, client::OutputSink* sink);
  // The subclass's destructor must call it.
  void Stop();

  // For the relay's thread, and for the caller's.
  absl::Status AwaitCaller() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitShards() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::unique_ptr<ForwardedRequest> forwarded_;
  absl::Mutex mutex_;
  absl::CondVar changed_;
  std::optional<absl::StatusOr<client::Reply>> outcome_ ABSL_GUARDED_BY(mutex_);

 private:
  absl::Status CheckStopped() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  const Caller caller_;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

class UploadRelay final : public InputStream, private Relay {
 public:
  // `sharded` lacks only its one input.
  UploadRelay(shards::Cluster& cluster, shards::ShardedRequest sharded, const NamedType& input,
              Reservation memory, const Caller& caller);
  ~UploadRelay() override { Stop(); }

  absl::Status Append(absl::Span<const std::byte> bytes) override;

  // Once every byte has come.
  absl::StatusOr<client::Reply> Finish();

 private:
  absl::StatusOr<Tensor> Load(const Tensor& part);

  int64_t position_ ABSL_GUARDED_BY(mutex_) = 0;  // Of the next byte to arrive.
  // The bytes that the client waits for. Those before them are for a shard that has its part.
  int64_t wanted_from_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Span<std::byte> wanted_ ABSL_GUARDED_BY(mutex_);
};

class DownloadRelay final : public BlockSource, private client::OutputSink, private Relay {
 public:
  // Waits for the outputs' types. `forwarded` has been prepared, and streams.
  static absl::StatusOr<Reply> Open(std::unique_ptr<ForwardedRequest> forwarded,
                                    const Caller& caller);

  explicit DownloadRelay(const Caller& caller) : Relay(caller) {}
  ~DownloadRelay() override { Stop(); }

  absl::StatusOr<BufferPtr> Next() override;

 private:
  absl::Status Begin(absl::Span<const NamedType> outputs) override;
  absl::Status Append(const wire::Pieces& bytes) override;

  std::optional<std::vector<NamedType>> outputs_ ABSL_GUARDED_BY(mutex_);
  std::deque<BufferPtr> blocks_ ABSL_GUARDED_BY(mutex_);

  // The relay's thread's. No block has bytes of two outputs.
  std::deque<int64_t> missing_bytes_;  // Of each output, after the block that is being filled.
  BufferPtr filling_;
  int64_t filled_ = 0;
};

}  // namespace tensorops::server
