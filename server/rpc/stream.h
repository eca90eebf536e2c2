// One gRPC call: its reads, its queue of replies and its end.
#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/handler.h"

namespace tensorops::server {

class Dispatcher;

// It deletes itself once the call is over and gRPC has returned all its tags.
class Stream final : public Call {
 public:
  // Asks gRPC for the next call.
  static void Await(Dispatcher& dispatcher, grpc::AsyncGenericService& generic,
                    grpc::ServerCompletionQueue& queue);

  // Lets the handler look at the time and the server's state, and ends a call that is idle.
  void Tick(absl::Time now);

  // The infinite future while it is busy.
  absl::Time last_active();
  // Ends the call if it is between requests. Returns whether it has.
  bool EndIfIdle();

  // Whether gRPC may be gathering a message for it. Unless `even_if_replying`, a reply must be
  // absent.
  bool IsReceiving(bool even_if_replying);
  absl::Time start() const { return start_; }

  // Ends the call with "retry later", and so frees that message. It spares a request that is
  // running.
  void Shed();

  Service& service() const override;
  const Caller& caller() const override { return caller_; }
  bool may_write() const override { return may_write_; }
  void Send(std::unique_ptr<Outgoing> messages) override;
  void Send(const grpc::ByteBuffer& message) override;
  void Finish(absl::Status status) override;
  void SetWriteUnderWay(bool under_way) override { write_under_way_ = under_way; }
  void Report(absl::string_view operation, const absl::Status& status, absl::Time start) override;

 private:
  class Tag final : public EventLoop::Event {
   public:
    Tag(Stream* stream, void (Stream::*method)(bool)) : stream_(stream), method_(method) {}
    void Handle(bool ok) override;

   private:
    Stream* stream_;
    void (Stream::*method_)(bool);
  };

  struct Queued {
    std::unique_ptr<Outgoing> messages;
    int64_t size = 0;
  };

  Stream(Dispatcher& dispatcher, grpc::AsyncGenericService& generic,
         grpc::ServerCompletionQueue& queue);
  ~Stream();

  void OnCall(bool ok);
  void OnRead(bool ok);
  void OnWritten(bool ok);
  void OnFlush(bool ok);
  void OnAwait(bool ok);
  void OnFinished(bool ok);
  void OnDone(bool ok);

  absl::Status Open();

  // The tag to give gRPC, which keeps the stream alive until it comes back.
  EventLoop::Event* Hold(Tag& tag);

  // Starts whatever can start now.
  void Pump() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HoldBack() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WriteNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Dispatcher& dispatcher_;
  grpc::AsyncGenericService& generic_;
  grpc::ServerCompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  Tag call_tag_{this, &Stream::OnCall};
  Tag read_tag_{this, &Stream::OnRead};
  Tag write_tag_{this, &Stream::OnWritten};
  Tag flush_tag_{this, &Stream::OnFlush};
  Tag await_tag_{this, &Stream::OnAwait};
  Tag finish_tag_{this, &Stream::OnFinished};
  Tag done_tag_{this, &Stream::OnDone};
  std::atomic<int> tags_out_ = 0;

  // Set when the call starts.
  const Method* method_ = nullptr;
  bool admitted_ = false;
  bool may_write_ = false;
  absl::Time start_;
  std::string peer_;
  Caller caller_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> write_under_way_ = false;

  absl::Mutex handler_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::unique_ptr<Handler> handler_ ABSL_GUARDED_BY(handler_mutex_);
  grpc::ByteBuffer incoming_;

  absl::Mutex mutex_;
  std::deque<Queued> outgoing_ ABSL_GUARDED_BY(mutex_);
  // The last of those, until it has been awaited. Nothing starts meanwhile.
  Outgoing* unready_ ABSL_GUARDED_BY(mutex_) = nullptr;
  int64_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<absl::Status> final_status_ ABSL_GUARDED_BY(mutex_);
  absl::Time last_active_ ABSL_GUARDED_BY(mutex_);
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;   // Until the handler has seen the message.
  bool handling_ ABSL_GUARDED_BY(mutex_) = false;  // The handler has it.
  bool peer_ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool buffering_ ABSL_GUARDED_BY(mutex_) = false;  // That write is to go with the next.
  bool has_written_ ABSL_GUARDED_BY(mutex_) = false;
  bool pipelined_ ABSL_GUARDED_BY(mutex_) = false;  // Requests arrive before their replies leave.
  bool deferred_ ABSL_GUARDED_BY(mutex_) = false;   // `flush_tag_` is out.
  size_t due_ ABSL_GUARDED_BY(mutex_) = 0;          // Queued replies that may wait no longer.
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;     // Nothing more may be started.
};

}  // namespace tensorops::server
