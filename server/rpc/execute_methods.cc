// Execute and Session.
#include <functional>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "proto/transport/grpc_codec.h"
#include "proto/wire/errors.h"
#include "proto/wire/program.h"
#include "server/rpc/handler.h"
#include "server/rpc/incoming_request.h"
#include "server/rpc/reply_writer.h"
#include "server/rpc/request_reader.h"

namespace tensorops::server {
namespace {

// In a Session, a failure is a message and the stream goes on.
grpc::ByteBuffer ErrorMessage(const absl::Status& status) {
  v1::ExecuteResponse response;
  response.set_last(true);
  *response.mutable_error() = wire::ToError(status);
  return wire::Encode(response);
}

absl::string_view OperationOf(const v1::ExecuteRequest& request) {
  if (!request.steps().empty()) return wire::OperationName(*request.steps().rbegin());
  return request.attributes().empty() ? "download" : "attributes";
}

// What a reply needs to know of its request.
struct ReplyContext {
  absl::string_view operation;
  absl::Time start;
  bool readable = false;
  bool writes = false;
};

class ReplyMessages final : public Outgoing {
 public:
  ReplyMessages(Reply reply, Call& call, const ReplyContext& context, bool in_session)
      : await_sync_(std::exchange(reply.await_sync, nullptr)),
        writer_(std::move(reply), context.readable),
        call_(call),
        context_(context),
        in_session_(in_session) {}

  ~ReplyMessages() override {
    call_.Report(context_.operation, done_ ? status_ : absl::CancelledError(""), context_.start);
  }

  bool must_await() const override { return await_sync_ != nullptr; }
  void Await() override { status_ = std::exchange(await_sync_, nullptr)(); }

  absl::StatusOr<grpc::ByteBuffer> Next() override {
    absl::StatusOr<grpc::ByteBuffer> message = status_.ok() ? writer_.Next() : status_;
    done_ = !message.ok() || writer_.done();
    if (!message.ok()) {
      message = WithDefaultOutcome(
          context_.writes ? WriteOutcome::kApplied : WriteOutcome::kNotApplied, message.status());
    }
    if (done_) status_ = message.status();
    if (!message.ok() && in_session_) message = ErrorMessage(status_);
    return message;
  }

  bool done() const override { return done_; }
  int64_t size() const override { return writer_.size(); }

 private:
  std::function<absl::Status()> await_sync_;
  ReplyWriter writer_;
  Call& call_;
  const ReplyContext context_;
  const bool in_session_;
  bool done_ = false;
  absl::Status status_;
};

// Takes in one request at a time, and answers it.
class RequestHandler : public Handler {
 protected:
  RequestHandler(Call& call, bool in_session) : call_(call), in_session_(in_session) {}

  // `read` is what the reader said of the first message. After an error from Begin or Run, the
  // caller must Abandon.
  absl::Status Begin(const absl::Status& read) {
    context_ = {.start = absl::Now()};
    RETURN_IF_ERROR(read);
    wire::ReceivedRequest& first = reader_.received();
    context_.operation = OperationOf(first.message);
    context_.readable = first.message.readable();
    ASSIGN_OR_RETURN(const DecodedRequest* const decoded, reader_.Decode());
    context_.writes = !decoded->request.stored.written.empty();
    ASSIGN_OR_RETURN(incoming_, IncomingRequest::Start(first, *decoded, call_.service(),
                                                       call_.may_write(), call_.caller()));
    return absl::OkStatus();
  }

  absl::Status Run() {
    reader_.Release();
    ASSIGN_OR_RETURN(Reply reply, std::move(*incoming_).Run(call_.service().backend));
    incoming_.reset();
    call_.Send(std::make_unique<ReplyMessages>(std::move(reply), call_, context_, in_session_));
    return absl::OkStatus();
  }

  // Returns the failure, with its outcome.
  absl::Status Abandon(const absl::Status& status) {
    const bool started = incoming_ && incoming_->has_reached_backend();
    incoming_.reset();
    call_.Report(context_.operation, status, context_.start);
    return WithDefaultOutcome(started ? WriteOutcome::kUnknown : WriteOutcome::kNotExamined,
                              status);
  }

  Call& call_;
  RequestReader reader_{call_};
  std::optional<IncomingRequest> incoming_;  // Set while a request is unfinished.
  ReplyContext context_;

 private:
  const bool in_session_;
};

class ExecuteHandler final : public RequestHandler {
 public:
  explicit ExecuteHandler(Call& call) : RequestHandler(call, /*in_session=*/false) {}

  void OnMessage(grpc::ByteBuffer& message) override {
    absl::Status status = Begin(reader_.Read(message));
    if (status.ok()) status = Run();
    if (!status.ok()) status = Abandon(status);
    reader_.Release();
    call_.Finish(status);
  }

  void OnEnd() override { call_.Finish(NoRequest()); }
};

class SessionHandler final : public RequestHandler {
 public:
  explicit SessionHandler(Call& call) : RequestHandler(call, /*in_session=*/true) {}

  void OnMessage(grpc::ByteBuffer& message) override {
    const absl::Status read = reader_.Read(message);
    if (incoming_ && absl::IsInvalidArgument(read)) {
      // It may be payload or a new request, so the answers could no longer be matched up.
      End(read);
    } else if (!read.ok() || reader_.received().starts_request) {
      if (incoming_) Fail(incoming_->CheckComplete());
      dropping_ = false;
      Proceed(Begin(read));
    } else if (incoming_) {
      Proceed(incoming_->Append(reader_.received().payload));
    } else if (!dropping_) {
      End(InvalidArgument("a message has nothing but data, and no request is waiting for any"));
    }
    reader_.Release();
    call_.SetWriteUnderWay(incoming_ && incoming_->has_reached_backend());
    if (call_.service().draining) OnTick();
  }

  void OnEnd() override {
    if (incoming_) Fail(incoming_->CheckComplete());
    call_.Finish(absl::OkStatus());
  }

  bool is_idle() const override { return !incoming_; }

  void OnTick() override {
    if (incoming_) Proceed(incoming_->Append({}));  // Its time may be up.
    if (!incoming_ && call_.service().draining) call_.Finish(Stopping());
  }

 private:
  void Proceed(absl::Status status) {
    if (status.ok() && incoming_->missing_bytes() == 0) status = Run();
    if (!status.ok()) Fail(status);
  }

  void Fail(const absl::Status& status) {
    dropping_ = true;
    call_.Send(ErrorMessage(Abandon(status)));
  }

  void End(const absl::Status& status) {
    context_ = {.start = absl::Now()};
    call_.Finish(Abandon(status));
  }

  bool dropping_ = false;  // The rest of a failed request's payload.
};

}  // namespace

absl::Span<const Method> ExecuteMethods() {
  static const Method kMethods[] = {
      {wire::kExecuteMethod, "Execute", Access::kToken, Make<ExecuteHandler>},
      {wire::kSessionMethod, "Session", Access::kToken, Make<SessionHandler>},
  };
  return kMethods;
}

}  // namespace tensorops::server
