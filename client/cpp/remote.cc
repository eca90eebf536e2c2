// The client of one server.

#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "client/cpp/client.h"
#include "client/cpp/idle_pool.h"
#include "client/cpp/session.h"
#include "core/base/status.h"
#include "proto/wire/program.h"

namespace tensorops::client {
namespace {

using google::protobuf::Message;

absl::Status CheckInterrupt(const CallOptions& options) {
  return options.interrupt ? options.interrupt() : absl::OkStatus();
}

// The answer to an import whose commit was sent. Only a server's own word clears it of doubt.
absl::Status WithOutcomeOfCommit(const absl::Status& answer) {
  const WriteOutcome outcome = OutcomeOf(answer);
  if (answer.ok() || outcome == WriteOutcome::kApplied) return answer;
  if (outcome == WriteOutcome::kNotApplied || outcome == WriteOutcome::kNotExamined ||
      absl::IsUnimplemented(answer)) {
    return WithOutcome(WriteOutcome::kNotApplied, answer);
  }
  return WithOutcome(WriteOutcome::kUnknown,
                     WithContext("the tensors may or may not have been stored", answer));
}

class RemoteClient final : public Client {
 public:
  explicit RemoteClient(std::unique_ptr<Channel> channel) : channel_(std::move(channel)) {}

  absl::StatusOr<Reply> Execute(Request request, const CallOptions& options) override {
    RETURN_IF_ERROR(CheckNotForked());
    std::unique_ptr<Session> session = TakeSession();
    session->Send(std::move(request), options.timeout);
    while (true) {
      if (auto outcome = session->Receive(absl::Now() + kInterruptPeriod)) {
        idle_.Give(std::move(session));
        return *std::move(outcome);
      }
      if (absl::Status status = CheckInterrupt(options); !status.ok())
        return session->Abandon(status);
    }
  }

  std::unique_ptr<Pipeline> OpenPipeline() override { return std::make_unique<Session>(*channel_); }

  absl::StatusOr<v1::InferResponse> Infer(Request request, const CallOptions& options) override {
    DeclareInputs(request);
    return Call<v1::InferResponse>(wire::kInferMethod, request.message, options);
  }

  absl::StatusOr<v1::ListTensorsResponse> ListPage(const v1::ListTensorsRequest& request,
                                                   const CallOptions& options) override {
    return Call<v1::ListTensorsResponse>(wire::kListTensorsMethod, request, options);
  }

  absl::Status Delete(v1::DeleteTensorRequest request, const CallOptions& options) override {
    return Write<v1::DeleteTensorResponse>(wire::kDeleteTensorMethod, std::move(request), options);
  }

  absl::Status ChangeCatalog(v1::ChangeCatalogRequest request,
                             const CallOptions& options) override {
    return Write<v1::ChangeCatalogResponse>(wire::kChangeCatalogMethod, std::move(request),
                                            options);
  }

  absl::StatusOr<v1::ListSnapshotsResponse> ListSnapshots(const CallOptions& options) override {
    return Call<v1::ListSnapshotsResponse>(wire::kListSnapshotsMethod, v1::ListSnapshotsRequest(),
                                           options);
  }

  absl::Status Export(const std::string& prefix, ExportSink& sink,
                      const CallOptions& options) override {
    v1::ExportTensorsRequest request;
    request.set_prefix(prefix);
    RetryState retries(*channel_, options.timeout);
    return Retry(options, retries, [&]() -> absl::Status {
      if (retries.has_failed()) RETURN_IF_ERROR(sink.Restart());
      ExportReader reader(sink);
      v1::ExportTensorsResponse response;
      const auto send = [&](Stream& stream) {
        stream.Write(request, {}, Stream::Then::kClose);
        return absl::OkStatus();
      };
      const auto receive = [&](Stream& stream) -> absl::Status {
        RETURN_IF_ERROR(stream.TakeMessage(response));
        return reader.Add(response);
      };
      RETURN_IF_ERROR(TryStream(wire::kExportTensorsMethod, send, receive, options, retries));
      return reader.CheckWhole();
    });
  }

  absl::Status Import(const ImportRequest& request, const CallOptions& options) override {
    RetryState retries(*channel_, options.timeout);
    bool committed = false;
    absl::Status answer;
    RETURN_IF_ERROR(Retry(options, retries, [&] {
      ImportWriter writer(request);
      const auto send = [&](Stream& stream) -> absl::Status {
        v1::ImportTensorsRequest message;
        ASSIGN_OR_RETURN(const wire::Chunk payload, writer.Next(message));
        committed = message.commit();
        stream.Write(message, {payload}, committed ? Stream::Then::kClose : Stream::Then::kFlush);
        return absl::OkStatus();
      };
      const auto ignore = [](Stream&) { return absl::OkStatus(); };
      answer = TryStream(wire::kImportTensorsMethod, send, ignore, options, retries);
      if (answer.ok() && !committed) answer = absl::InternalError("the import was ended early");
      // A try that has sent its commit is the last one.
      return committed ? absl::OkStatus() : answer;
    }));
    return WithOutcomeOfCommit(answer);
  }

  absl::StatusOr<v1::GetServerInfoResponse> Info(const CallOptions& options) override {
    return Call<v1::GetServerInfoResponse>(wire::kGetServerInfoMethod, v1::GetServerInfoRequest(),
                                           options);
  }

  absl::Status CheckHealth(const CallOptions& options) override {
    // grpc.health.v1's two messages are one string and one enum, which these encode alike.
    constexpr int kServing = 1;
    const google::protobuf::StringValue whole_server;
    google::protobuf::Int32Value state;
    RetryState retries(*channel_, options.timeout);
    RETURN_IF_ERROR(TryUnary(wire::kHealthCheckMethod, whole_server, state, options, retries));
    if (state.value() == kServing) return absl::OkStatus();
    return absl::UnavailableError(absl::StrCat(channel_->options().address, " is not serving"));
  }

 private:
  static constexpr auto kNothing = [] {};

  using StreamAction = absl::FunctionRef<absl::Status(Stream&)>;

  std::unique_ptr<Session> TakeSession() {
    std::unique_ptr<Session> session = idle_.Take();
    return session ? std::move(session) : std::make_unique<Session>(*channel_);
  }

  // A unary call that writes. It is given a request id, unless the caller has chosen one.
  template <typename Response, typename WriteRequest>
  absl::Status Write(const char* method, WriteRequest request, const CallOptions& options) {
    if (!request.request_id().empty()) {
      return WriteWithId<Response>(method, request, /*first_try=*/false, options);
    }
    RETURN_IF_ERROR(CheckNotForked());
    std::unique_ptr<Session> session = TakeSession();
    absl::Status status;
    do {
      request.set_request_id(session->ids().Next());
      status = WriteWithId<Response>(method, request, /*first_try=*/true, options);
    } while (session->ids().Resynchronize(status));
    session->ids().Finish(status);
    idle_.Give(std::move(session));
    return status;
  }

  template <typename Response, typename WriteRequest>
  absl::Status WriteWithId(const char* method, WriteRequest request, bool first_try,
                           const CallOptions& options) {
    RetryState retries(*channel_, options.timeout);
    retries.MarkAsWrite(request.request_id(), first_try);
    const absl::Duration given_age = wire::DecodeDuration(request.resent_after());
    const auto set_age = [&] {
      if (!retries.has_failed()) return;
      wire::EncodeDuration(given_age + retries.ResentAfter(), *request.mutable_resent_after());
    };
    Response response;
    return Retry(options, retries,
                 [&] { return TryUnary(method, request, response, options, retries, set_age); });
  }

  template <typename Response>
  absl::StatusOr<Response> Call(const char* method, const Message& request,
                                const CallOptions& options) {
    Response response;
    RetryState retries(*channel_, options.timeout);
    RETURN_IF_ERROR(Retry(options, retries,
                          [&] { return TryUnary(method, request, response, options, retries); }));
    return response;
  }

  static absl::Status Retry(const CallOptions& options, RetryState& retries,
                            absl::FunctionRef<absl::Status()> try_once) {
    while (true) {
      absl::Status status = try_once();
      if (status.ok()) return status;
      const bool expired = absl::Now() >= retries.Limit(/*connected=*/false);
      const std::optional<absl::Time> next = expired ? std::nullopt : retries.After(status);
      if (!next) return retries.Final(status);
      absl::SleepFor(*next - absl::Now());
      if (status = CheckInterrupt(options); !status.ok()) return retries.Final(status);
    }
  }

  absl::Status TryUnary(const char* method, const Message& request, Message& response,
                        const CallOptions& options, RetryState& retries,
                        absl::FunctionRef<void()> before_send = kNothing) {
    absl::Status decoded = absl::InternalError("the server sent no reply");
    const auto send = [&](Stream& stream) {
      before_send();
      stream.Write(request, {}, Stream::Then::kClose);
      retries.NoteSent(/*whole=*/true);
      return absl::OkStatus();
    };
    const auto receive = [&](Stream& stream) {
      decoded = stream.TakeMessage(response);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(TryStream(method, send, receive, options, retries));
    return decoded;
  }

  // Calls `send` whenever the stream can take a message, and `receive` whenever it has one.
  absl::Status TryStream(const char* method, StreamAction send, StreamAction receive,
                         const CallOptions& options, const RetryState& retries) {
    RETURN_IF_ERROR(CheckNotForked());
    Stream stream(*channel_, method, retries.has_failed());
    absl::Time next_poll = absl::Now() + kInterruptPeriod;
    while (true) {
      if (stream.writable()) RETURN_IF_ERROR(send(stream));
      const absl::Time limit = retries.Limit(stream.connected());
      const absl::Time now = absl::Now();
      if (now >= limit) return retries.Expired();
      if (now >= next_poll) {
        RETURN_IF_ERROR(CheckInterrupt(options));
        next_poll = now + kInterruptPeriod;
      }
      const Stream::Event event = stream.Wait(std::min(limit, next_poll));
      if (event == Stream::Event::kMessage) RETURN_IF_ERROR(receive(stream));
      if (event == Stream::Event::kEnd) return stream.status();
    }
  }

  const std::unique_ptr<Channel> channel_;
  IdlePool<Session> idle_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> ConnectToServer(const ConnectOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Channel> channel, Channel::Open(options));
  return std::make_unique<RemoteClient>(std::move(channel));
}

}  // namespace tensorops::client
