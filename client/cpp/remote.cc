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
    if (!request.request_id().empty()) return DeleteWithId(request, /*first_try=*/false, options);
    RETURN_IF_ERROR(CheckNotForked());
    std::unique_ptr<Session> session = TakeSession();
    absl::Status status;
    do {
      request.set_request_id(session->ids().Next());
      status = DeleteWithId(request, /*first_try=*/true, options);
    } while (session->ids().Resynchronize(status));
    session->ids().Finish(status);
    idle_.Give(std::move(session));
    return status;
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
    RETURN_IF_ERROR(Try({wire::kHealthCheckMethod, whole_server, state, options}, retries));
    if (state.value() == kServing) return absl::OkStatus();
    return absl::UnavailableError(absl::StrCat(channel_->options().address, " is not serving"));
  }

 private:
  static constexpr auto kNothing = [] {};

  struct UnaryCall {
    const char* method;
    const Message& request;
    Message& response;
    const CallOptions& options;
    absl::FunctionRef<void()> before_send = kNothing;
  };

  std::unique_ptr<Session> TakeSession() {
    std::unique_ptr<Session> session = idle_.Take();
    return session ? std::move(session) : std::make_unique<Session>(*channel_);
  }

  absl::Status DeleteWithId(v1::DeleteTensorRequest request, bool first_try,
                            const CallOptions& options) {
    RetryState retries(*channel_, options.timeout);
    retries.MarkAsWrite(request.request_id(), first_try);
    const absl::Duration given_age = wire::DecodeDuration(request.resent_after());
    const auto set_age = [&] {
      if (!retries.has_failed()) return;
      wire::EncodeDuration(given_age + retries.ResentAfter(), *request.mutable_resent_after());
    };
    v1::DeleteTensorResponse response;
    return Retry({wire::kDeleteTensorMethod, request, response, options, set_age}, retries);
  }

  template <typename Response>
  absl::StatusOr<Response> Call(const char* method, const Message& request,
                                const CallOptions& options) {
    Response response;
    RetryState retries(*channel_, options.timeout);
    RETURN_IF_ERROR(Retry({method, request, response, options}, retries));
    return response;
  }

  absl::Status Retry(const UnaryCall& call, RetryState& retries) {
    while (true) {
      absl::Status status = Try(call, retries);
      if (status.ok()) return status;
      const bool expired = absl::Now() >= retries.Limit(/*connected=*/false);
      const std::optional<absl::Time> next = expired ? std::nullopt : retries.After(status);
      if (!next) return retries.Final(status);
      absl::SleepFor(*next - absl::Now());
      if (status = CheckInterrupt(call.options); !status.ok()) return retries.Final(status);
    }
  }

  absl::Status Try(const UnaryCall& call, RetryState& retries) {
    RETURN_IF_ERROR(CheckNotForked());
    Stream stream(*channel_, call.method, retries.has_failed());
    absl::Status decoded = absl::InternalError("the server sent no reply");
    while (true) {
      if (stream.writable()) {
        call.before_send();
        stream.Write(call.request, {}, Stream::Then::kClose);
        retries.NoteSent(/*whole=*/true);
      }
      const absl::Time limit = retries.Limit(stream.connected());
      const absl::Time now = absl::Now();
      if (now >= limit) return retries.Expired();
      const Stream::Event event = stream.Wait(std::min(limit, now + kInterruptPeriod));
      if (event == Stream::Event::kTimeout) RETURN_IF_ERROR(CheckInterrupt(call.options));
      if (event == Stream::Event::kMessage) decoded = stream.TakeMessage(call.response);
      if (event == Stream::Event::kEnd) break;
    }
    RETURN_IF_ERROR(stream.status());
    return decoded;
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
