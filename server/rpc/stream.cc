#include "server/rpc/stream.h"

#include <chrono>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "proto/transport/grpc_codec.h"
#include "proto/wire/errors.h"
#include "server/rpc/dispatcher.h"

namespace tensorops::server {
namespace {

// A peer that does not read is not read from, past this many replies or bytes.
constexpr size_t kMostQueuedReplies = 64;
constexpr int64_t kMostQueuedBytes = 4 << 20;

// Pipelined replies share one write to the socket, up to this many or this many bytes.
constexpr size_t kMostHeldReplies = 16;
constexpr int64_t kMostHeldBytes = 128 << 10;

// A request that comes sooner than this after a reply did not wait for it.
constexpr absl::Duration kLeastRoundTrip = absl::Microseconds(3);

class OneMessage final : public Outgoing {
 public:
  explicit OneMessage(const grpc::ByteBuffer& message) : message_(message) {}

  absl::StatusOr<grpc::ByteBuffer> Next() override {
    done_ = true;
    return message_;
  }
  bool done() const override { return done_; }
  int64_t size() const override { return static_cast<int64_t>(message_.Length()); }

 private:
  const grpc::ByteBuffer message_;
  bool done_ = false;
};

absl::string_view AuthorizationOf(const grpc::ServerContext& context) {
  const auto found = context.client_metadata().find(wire::kAuthorizationKey);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

absl::Time DeadlineOf(const grpc::ServerContext& context) {
  const std::chrono::system_clock::time_point deadline = context.deadline();
  return deadline == std::chrono::system_clock::time_point::max() ? absl::InfiniteFuture()
                                                                  : absl::FromChrono(deadline);
}

}  // namespace

void Stream::Tag::Handle(bool ok) {
  Stream* const stream = stream_;
  (stream->*method_)(ok);
  if (--stream->tags_out_ == 0) delete stream;
}

EventLoop::Event* Stream::Hold(Tag& tag) {
  ++tags_out_;
  return &tag;
}

void Stream::Await(Dispatcher& dispatcher, grpc::AsyncGenericService& generic,
                   grpc::ServerCompletionQueue& queue) {
  auto* const stream = new Stream(dispatcher, generic, queue);
  stream->context_.AsyncNotifyWhenDone(stream->Hold(stream->done_tag_));
  generic.RequestCall(&stream->context_, &stream->stream_, &queue, &queue,
                      stream->Hold(stream->call_tag_));
}

Stream::Stream(Dispatcher& dispatcher, grpc::AsyncGenericService& generic,
               grpc::ServerCompletionQueue& queue)
    : dispatcher_(dispatcher), generic_(generic), queue_(queue) {
  dispatcher_.OnCreated();
}

Stream::~Stream() {
  if (admitted_) dispatcher_.Remove(*this, *method_);
  // Both report to the monitor, and hold the backend's memory.
  handler_ = nullptr;
  outgoing_.clear();
  dispatcher_.OnDestroyed();
}

Service& Stream::service() const { return dispatcher_.service(); }

void Stream::OnCall(bool ok) {
  if (!ok) {
    --tags_out_;  // A call that never started is never done.
    return;
  }
  Await(dispatcher_, generic_, queue_);
  start_ = absl::Now();
  peer_ = context_.peer();
  caller_ = {.deadline = DeadlineOf(context_),
             .cancelled = &cancelled_,
             .will_block = EventLoop::WillBlock,
             .stopping = &service().draining};
  if (absl::Status status = Open(); !status.ok()) {
    Report("", status, start_);
    Finish(std::move(status));
  }
  const absl::MutexLock lock(&mutex_);
  Pump();
}

absl::Status Stream::Open() {
  method_ = Dispatcher::FindMethod(context_.method());
  if (method_ == nullptr) return absl::UnimplementedError("the server has no such method");
  if (method_->access == Access::kToken) {
    ASSIGN_OR_RETURN(const Role role, dispatcher_.tokens().RoleOf(AuthorizationOf(context_)));
    may_write_ = role == Role::kReadWrite;
    if (service().draining) return Stopping();
  }
  {
    const absl::MutexLock handler_lock(&handler_mutex_);
    handler_ = method_->make(*this);
    const absl::MutexLock lock(&mutex_);
    last_active_ = start_;
  }
  RETURN_IF_ERROR(dispatcher_.Add(*this, *method_));
  admitted_ = true;
  return absl::OkStatus();
}

void Stream::OnRead(bool ok) {
  const absl::MutexLock handler_lock(&handler_mutex_);
  bool wanted = false;
  {
    const absl::MutexLock lock(&mutex_);
    wanted = !closed_ && !final_status_;
    handling_ = true;
    peer_ended_ = !ok;
    pipelined_ |= writing_ || !outgoing_.empty() || absl::Now() - last_active_ < kLeastRoundTrip;
  }
  if (wanted && ok) {
    caller_.held_bytes = static_cast<int64_t>(incoming_.Length());
    service().monitor.OnBytesReceived(caller_.held_bytes);
    handler_->OnMessage(incoming_);
  } else if (wanted) {
    handler_->OnEnd();
  }
  incoming_.Clear();
  const absl::MutexLock lock(&mutex_);
  reading_ = handling_ = false;
  last_active_ = absl::Now();
  Pump();
}

void Stream::OnWritten(bool ok) {
  const absl::MutexLock lock(&mutex_);
  writing_ = buffering_ = false;
  last_active_ = absl::Now();
  if (ok) return Pump();
  closed_ = true;
  context_.TryCancel();
}

void Stream::OnFlush(bool /*ok*/) {
  const absl::MutexLock lock(&mutex_);
  deferred_ = false;
  if (due_ == 0 && outgoing_.size() == 1) pipelined_ = false;  // It waited for nothing.
  due_ = outgoing_.size();
  Pump();
}

void Stream::OnAwait(bool /*ok*/) {
  mutex_.Lock();
  Outgoing* const messages = unready_;
  mutex_.Unlock();
  messages->Await();
  const absl::MutexLock lock(&mutex_);
  unready_ = nullptr;
  last_active_ = absl::Now();
  Pump();
}

void Stream::OnFinished(bool /*ok*/) {}

void Stream::OnDone(bool /*ok*/) {
  cancelled_ = true;
  const absl::MutexLock lock(&mutex_);
  closed_ = true;
}

void Stream::Send(std::unique_ptr<Outgoing> messages) {
  const int64_t size = messages->size();
  const absl::MutexLock lock(&mutex_);
  if (messages->must_await()) {
    unready_ = messages.get();
    EventLoop::AwaitLater(*Hold(await_tag_));
  } else if (final_status_) {
    return;
  }
  queued_bytes_ += size;
  outgoing_.push_back({std::move(messages), size});
}

void Stream::Send(const grpc::ByteBuffer& message) { Send(std::make_unique<OneMessage>(message)); }

void Stream::Finish(absl::Status status) {
  const absl::MutexLock lock(&mutex_);
  if (!final_status_) final_status_ = std::move(status);
}

void Stream::Report(absl::string_view operation, const absl::Status& status, absl::Time start) {
  service().monitor.OnRequest({.method = method_ == nullptr ? "Unknown" : method_->name,
                               .operation = operation,
                               .peer = peer_,
                               .status = status,
                               .duration = absl::Now() - start});
}

void Stream::Tick(absl::Time now) {
  if (!handler_mutex_.TryLock()) return;  // A call that is being served is not idle.
  handler_->OnTick();
  // A gateway holds the lock while it waits for a shard's next block.
  if (mutex_.TryLock()) {
    const absl::Duration limit = service().limits.idle_timeout;
    // With its requests all in, a call that has nothing to send is a health watch.
    if (!closed_ && unready_ == nullptr && now - last_active_ > limit &&
        (writing_ || !peer_ended_)) {
      if (writing_) context_.TryCancel();
      if (!final_status_) {
        final_status_ =
            WithCause(Cause::kIdleStream,
                      absl::UnavailableError(absl::StrCat("the stream was idle for more than ",
                                                          absl::FormatDuration(limit))));
      }
    }
    Pump();
    mutex_.Unlock();
  }
  handler_mutex_.Unlock();
}

absl::Time Stream::last_active() {
  if (!mutex_.TryLock()) return absl::InfiniteFuture();
  const absl::Time time = handling_ ? absl::InfiniteFuture() : last_active_;
  mutex_.Unlock();
  return time;
}

bool Stream::EndIfIdle() {
  if (!handler_mutex_.TryLock()) return false;
  bool idle = handler_->is_idle() && mutex_.TryLock();
  if (idle) {
    idle = !closed_ && !final_status_ && !writing_ && outgoing_.empty();
    if (idle) {
      final_status_ =
          WithCause(Cause::kIdleStream,
                    absl::UnavailableError(
                        "the stream was idle, and the server needed it for another caller"));
      Pump();
    }
    mutex_.Unlock();
  }
  handler_mutex_.Unlock();
  return idle;
}

bool Stream::IsReceiving(bool even_if_replying) {
  if (!mutex_.TryLock()) return false;
  const bool receiving = reading_ && !handling_ && !closed_ && (even_if_replying || !writing_);
  mutex_.Unlock();
  return receiving;
}

void Stream::Shed() {
  const absl::MutexLock lock(&mutex_);
  if (!reading_ || handling_ || closed_) return;
  // The status waits behind replies, which the peer is not reading.
  if (final_status_) return context_.TryCancel();
  final_status_ = RetryLater(OutOfMemory("the server is receiving more than it has memory for"));
  Report("", *final_status_, absl::Now());
  Pump();
}

void Stream::Pump() {
  if (closed_ || unready_ != nullptr) return;
  if (!writing_ && !outgoing_.empty() && !HoldBack()) WriteNext();
  // The read goes after the last write. With no message waiting, it makes gRPC reopen the peer's
  // window, which takes a system call of its own unless a write has just done that.
  if (!closed_ && !reading_ && !buffering_ && !peer_ended_ && !final_status_ &&
      outgoing_.size() < kMostQueuedReplies && queued_bytes_ < kMostQueuedBytes) {
    reading_ = true;
    stream_.Read(&incoming_, Hold(read_tag_));
  }
  if (!closed_ && !writing_ && outgoing_.empty() && final_status_) {
    closed_ = true;
    // Every request that has run has been answered by now, so only one that is under way
    // can have changed anything.
    const absl::Status status = WithDefaultOutcome(
        write_under_way_ ? WriteOutcome::kUnknown : WriteOutcome::kNotExamined, *final_status_);
    const auto add_trailer = [&](const char* key, const std::string& value) {
      context_.AddTrailingMetadata(key, value);
    };
    stream_.Finish(wire::ToGrpcStatus(status, add_trailer), Hold(finish_tag_));
  }
}

// Lets the replies to requests that have already arrived gather.
bool Stream::HoldBack() {
  if (due_ > 0) return false;
  if (pipelined_ && !final_status_ && outgoing_.size() < kMostHeldReplies &&
      queued_bytes_ < kMostHeldBytes) {
    if (deferred_) return true;
    deferred_ = EventLoop::Defer(*Hold(flush_tag_));
    if (deferred_) return true;
    --tags_out_;
  }
  due_ = outgoing_.size();
  return false;
}

void Stream::WriteNext() {
  Outgoing& messages = *outgoing_.front().messages;
  absl::StatusOr<grpc::ByteBuffer> message = messages.Next();
  if (!message.ok()) {
    final_status_ = message.status();
    outgoing_.clear();
    return;
  }
  const auto size = static_cast<int64_t>(message->Length());
  service().monitor.OnBytesSent(size);
  if (messages.done()) {
    queued_bytes_ -= outgoing_.front().size;
    outgoing_.pop_front();
    --due_;
  }
  if (outgoing_.empty() && final_status_ && final_status_->ok()) {
    closed_ = true;
    stream_.WriteAndFinish(*message, {}, grpc::Status::OK, Hold(finish_tag_));
    return;
  }
  // A buffered write completes at once, unless it carries the headers, which would never be sent.
  grpc::WriteOptions options;
  buffering_ = due_ > 0 && has_written_ && size < kMostHeldBytes;
  if (buffering_) options.set_buffer_hint();
  writing_ = has_written_ = true;
  stream_.Write(*message, options, Hold(write_tag_));
}

}  // namespace tensorops::server
