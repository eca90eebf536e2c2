#include "client/cpp/transport.h"

#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <string>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "core/base/address.h"
#include "core/base/read_file.h"
#include "core/base/status.h"
#include "core/base/token_file.h"
#include "proto/transport/grpc_codec.h"
#include "proto/transport/poller.h"
#include "proto/transport/process.h"

namespace tensorops::client {
namespace {

bool UsesTls(const ConnectOptions& options) {
  return options.tls || !options.tls_ca.empty() || !options.tls_cert.empty() ||
         !options.tls_key.empty() || !options.tls_server_name.empty();
}

absl::Status CheckOptions(const ConnectOptions& options) {
  if (options.address.empty() || absl::StartsWith(options.address, "http://") ||
      absl::StartsWith(options.address, "https://") || !absl::StrContains(options.address, ':')) {
    return InvalidArgument("the address is ", Quoted(options.address),
                           ", but must be HOST:PORT or unix:PATH");
  }
  if (!IsToken(options.token)) {
    return InvalidArgument("the token must be one word of at most ", kMaxTokenBytes,
                           " printable ASCII characters");
  }
  if (!options.token.empty() && !UsesTls(options) && !options.allow_clear_text_token &&
      !IsLoopback(options.address)) {
    return InvalidArgument("the token would travel to ", options.address,
                           " in clear text: use TLS, or on a trusted network allow that "
                           "(--allow-clear-text-token, allow_clear_text_token)");
  }
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return InvalidArgument("mutual TLS needs both a certificate and its key");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (absl::StrContains(text, "-----BEGIN ")) return text;
  return InvalidArgument(path, " is not a PEM file");
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(
    const ConnectOptions& options) {
  if (!UsesTls(options)) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions tls;
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(options.tls_ca));
  ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadPem(options.tls_cert));
  ASSIGN_OR_RETURN(tls.pem_private_key, ReadPem(options.tls_key));
  return grpc::SslCredentials(tls);
}

grpc::ChannelArguments Arguments(const ConnectOptions& options) {
  const auto milliseconds = [](absl::Duration time) {
    return static_cast<int>(absl::ToInt64Milliseconds(time));
  };
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, milliseconds(wire::kKeepaliveTime));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, milliseconds(wire::kKeepaliveTimeout));
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // gRPC's own retries would buffer every message, and know nothing of request ids.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // gRPC would send even loopback traffic, and its token, to $http_proxy.
  if (IsLoopback(options.address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (!options.tls_server_name.empty()) arguments.SetSslTargetNameOverride(options.tls_server_name);
  return arguments;
}

}  // namespace

struct Channel::Grpc {
  grpc::GenericStub stub;
};

absl::StatusOr<std::unique_ptr<Channel>> Channel::Open(const ConnectOptions& options) {
  RETURN_IF_ERROR(CheckNotForked());
  RETURN_IF_ERROR(CheckOptions(options));
  WatchForForks();
  wire::KeepHeapWarm();
  ASSIGN_OR_RETURN(const auto credentials, Credentials(options));
  const grpc::GenericStub stub(
      grpc::CreateCustomChannel(options.address, credentials, Arguments(options)));
  return std::unique_ptr<Channel>(new Channel(options, std::make_unique<Grpc>(Grpc{stub})));
}

Channel::Channel(ConnectOptions options, std::unique_ptr<Grpc> grpc)
    : options_(std::move(options)), grpc_(std::move(grpc)) {}

Channel::~Channel() {
  // The parent's connections and locks are not ours to touch.
  if (ForkedAfterUse()) std::ignore = grpc_.release();
}

// Each `bool` says that an operation is pending, and its address is that operation's tag.
struct Stream::Grpc {
  grpc::CompletionQueue queue;
  wire::Poller poller{queue};
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call;
  grpc::ByteBuffer message;
  wire::ReceivedBytes bytes;
  wire::ReceivedResponse response;
  grpc::Status status;
  bool starting = true;
  bool writing = false;
  bool reading = false;
  bool finishing = false;

  bool connected = false;
  bool buffering = false;  // The latest write is to go with the next.
  bool closed = false;     // To writes.

  // Reads, and waits for an operation to end. False if `until` comes first.
  bool Next(void** tag, bool* ok, absl::Time until) {
    constexpr auto kGotEvent = grpc::CompletionQueue::GOT_EVENT;
    // A read that finds no message makes gRPC write to the socket, so it follows a burst of writes.
    if (buffering && writing && poller.Poll(tag, ok) == kGotEvent) return true;
    if (connected && !reading && !finishing) {
      reading = true;
      call->Read(&message, &reading);
    }
    return poller.Next(tag, ok, until) == kGotEvent;
  }

  // Whether every pending operation had ended by then.
  bool Drain(absl::Time until) {
    void* tag = nullptr;
    bool ok = false;
    auto next = grpc::CompletionQueue::GOT_EVENT;
    while (next == grpc::CompletionQueue::GOT_EVENT) {
      next = queue.AsyncNext(&tag, &ok, absl::ToChronoTime(until));
    }
    return next == grpc::CompletionQueue::SHUTDOWN;
  }
};

Stream::Stream(Channel& channel, const char* method, bool wait_for_ready)
    : channel_(channel), grpc_(std::make_unique<Grpc>()) {
  grpc_->context.set_wait_for_ready(wait_for_ready);
  if (const std::string& token = channel.options().token; !token.empty()) {
    grpc_->context.AddMetadata(wire::kAuthorizationKey, wire::kBearerPrefix + token);
  }
  grpc_->call = channel.grpc_->stub.PrepareCall(&grpc_->context, method, &grpc_->queue);
  grpc_->call->StartCall(&grpc_->starting);
}

Stream::~Stream() {
  if (ForkedAfterUse()) {
    std::ignore = grpc_.release();
    return;
  }
  grpc_->context.TryCancel();
  grpc_->queue.Shutdown();
  // A write into a full socket outlasts its cancellation, and must not hold up a deadline.
  if (!grpc_->Drain(absl::Now() + absl::Milliseconds(50))) {
    std::thread([grpc = std::move(grpc_)] { grpc->Drain(absl::InfiniteFuture()); }).detach();
  }
}

bool Stream::connected() const { return grpc_->connected; }

bool Stream::writable() const { return grpc_->connected && !grpc_->writing && !grpc_->closed; }

void Stream::Write(const google::protobuf::Message& message, absl::Span<const wire::Chunk> payload,
                   Then then) {
  grpc::WriteOptions options;
  grpc_->buffering = then == Then::kMoreAtOnce;
  if (grpc_->buffering) options.set_buffer_hint();
  if (then == Then::kClose) {
    options.set_last_message();
    grpc_->closed = true;
  }
  grpc_->writing = true;
  grpc_->call->Write(wire::Encode(message, payload), options, &grpc_->writing);
}

Stream::Event Stream::Wait(absl::Time until) {
  Grpc& grpc = *grpc_;
  void* tag = nullptr;
  bool ok = false;
  while (grpc.Next(&tag, &ok, until)) {
    *static_cast<bool*>(tag) = false;
    if (tag == &grpc.finishing) return Event::kEnd;
    if (ok) {
      if (tag == &grpc.starting) channel_.reached_ = grpc.connected = true;
      return tag == &grpc.reading ? Event::kMessage : Event::kWritable;
    }
    // After a failed write, replies may still be waiting to be read.
    grpc.closed = true;
    if (tag != &grpc.writing) {
      grpc.finishing = true;
      grpc.call->Finish(&grpc.status, &grpc.finishing);
    }
  }
  return Event::kTimeout;
}

absl::Status Stream::TakeResponse(
    absl::FunctionRef<absl::Status(const wire::ReceivedResponse&)> use) {
  ASSIGN_OR_RETURN(const wire::Pieces pieces, grpc_->bytes.Take(grpc_->message));
  absl::Status status = wire::ParseResponse(pieces, grpc_->response);
  if (status.ok()) status = use(grpc_->response);
  grpc_->bytes.Release();
  return status;
}

absl::Status Stream::TakeMessage(google::protobuf::Message& message) {
  return wire::Decode(grpc_->message, message);
}

absl::Status Stream::status() const {
  const auto& trailers = grpc_->context.GetServerTrailingMetadata();
  std::optional<std::string> error;
  if (const auto found = trailers.find(wire::kErrorKey); found != trailers.end()) {
    error.emplace(found->second.begin(), found->second.end());
  }
  absl::Status status = wire::FromGrpcStatus(grpc_->status, error);
  if (!absl::IsUnavailable(status)) return status;
  const ConnectOptions& options = channel_.options();
  return WithContext(absl::StrCat(grpc_->connected ? "lost the server at " : "cannot reach ",
                                  options.address, UsesTls(options) ? " (TLS)" : " (no TLS)"),
                     status);
}

}  // namespace tensorops::client
