#include "server/rpc/rpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <list>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "proto/wire/protocol.h"
#include "server/rpc/dispatcher.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/memory_watch.h"
#include "server/rpc/stream.h"

namespace tensorops::server {
namespace {

constexpr int kCallsAwaitedPerLoop = 8;
constexpr absl::Duration kLongestTick = absl::Seconds(1);
constexpr absl::Duration kDrainTick = absl::Milliseconds(10);

// For the last statuses and the goodbyes to reach the peers.
constexpr absl::Duration kCloseTime = absl::Milliseconds(200);

// A connection keeps up to 2 MiB of read buffers, which only closing it frees. Clients reconnect
// by themselves.
constexpr absl::Duration kMostTimeWithoutCalls = absl::Seconds(10);

constexpr int kWriteBufferBytes = 256 << 10;
constexpr int kMostFrameBytes = 4 << 20;

int Millis(absl::Duration duration) {
  return static_cast<int>(absl::ToInt64Milliseconds(duration));
}

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const Tls& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

// What a peer may send on a stream that is not being read. All streams' windows together take half
// of the allowance.
int StreamWindow(const Service& service) {
  const int64_t share = TransportAllowance(service) / 2 / service.limits.max_streams;
  return static_cast<int>(std::clamp<int64_t>(share, 64 << 10, 4 << 20));
}

void Configure(grpc::ServerBuilder& builder, const Service& service) {
  const Limits& limits = service.limits;
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.max_message_bytes));
  // gRPC 1.51 puts no bound on what a message inflates to.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  const std::pair<const char*, int> arguments[] = {
      {GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0},
      // Or a second server would share the port unnoticed.
      {GRPC_ARG_ALLOW_REUSEPORT, 0},
      {GRPC_ARG_ENABLE_CHANNELZ, 0},
      // Above our own limit, which refuses a call where this one would leave it waiting.
      {GRPC_ARG_MAX_CONCURRENT_STREAMS, 2 * limits.max_streams + 100},
      // Probing would open every stream's window to 4 MiB or more, whether or not it is read.
      {GRPC_ARG_HTTP2_BDP_PROBE, 0},
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, StreamWindow(service)},
      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kMostFrameBytes},
      {GRPC_ARG_HTTP2_WRITE_BUFFER_SIZE, kWriteBufferBytes},
      {GRPC_ARG_MAX_CONNECTION_IDLE_MS,
       Millis(std::min(limits.idle_timeout, kMostTimeWithoutCalls))},
      {GRPC_ARG_KEEPALIVE_TIME_MS, Millis(wire::kKeepaliveTime)},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, Millis(wire::kKeepaliveTimeout)},
      {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
      {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
      {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, Millis(wire::kMinPingInterval)},
  };
  for (const auto& [name, value] : arguments) builder.AddChannelArgument(name, value);
}

class GrpcServer final : public RpcServer {
 public:
  GrpcServer(Service& service, Tokens tokens) : dispatcher_(service, std::move(tokens)) {}

  absl::Status Listen(const RpcOptions& options) {
    RETURN_IF_ERROR(options.address.CheckFree());
    const Limits& limits = dispatcher_.service().limits;
    grpc::ServerBuilder builder;
    Configure(builder, dispatcher_.service());
    int port = 0;
    builder.AddListeningPort(options.address.text(), CredentialsFor(options.tls), &port);
    builder.RegisterAsyncGenericService(&generic_);
    for (int i = 0; i < options.event_loops; ++i) queues_.push_back(builder.AddCompletionQueue());
    server_ = builder.BuildAndStart();
    for (const auto& queue : queues_) loops_.emplace_back(*queue);
    if (server_ == nullptr) {
      return absl::UnavailableError(absl::StrCat(
          "cannot listen on ", options.address.text(),
          options.tls.key.empty() ? ""
                                  : "; are the TLS files PEM, and is the key the certificate's?"));
    }
    address_ = options.address.Bound(port);
    for (const auto& queue : queues_) {
      for (int i = 0; i < kCallsAwaitedPerLoop; ++i) Stream::Await(dispatcher_, generic_, *queue);
    }
    memory_watch_.emplace(dispatcher_);
    ticker_ = std::thread([this, tick = std::min(kLongestTick, limits.idle_timeout / 4)] {
      while (!stopping_.WaitForNotificationWithTimeout(tick)) dispatcher_.Tick();
    });
    return absl::OkStatus();
  }

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    stopping_.Notify();
    ticker_.join();
    memory_watch_.reset();
    if (closer_.joinable()) {
      closer_.join();
    } else {
      server_->Shutdown(absl::ToChronoTime(absl::Now() + kCloseTime));
    }
    dispatcher_.AwaitAllDestroyed();
    loops_.clear();
  }

  const std::string& address() const override { return address_; }

  bool Drain(absl::Duration delay, absl::Duration timeout) override {
    dispatcher_.service().healthy = false;
    dispatcher_.Tick();
    absl::SleepFor(delay);
    dispatcher_.service().draining = true;
    const absl::Time deadline = absl::Now() + timeout;
    // Shutdown sends GOAWAY at once, and cancels the calls that are open at its deadline.
    closer_ = std::thread([this, deadline] { server_->Shutdown(absl::ToChronoTime(deadline)); });
    while (dispatcher_.Tick() > 0) {
      if (absl::Now() >= deadline + kCloseTime) return false;
      absl::SleepFor(kDrainTick);
    }
    // A peer that has stalled would keep its connection, and so Shutdown, until the deadline.
    absl::SleepFor(kDrainTick);
    grpc_server_cancel_all_calls(server_->c_server());
    return true;
  }

 private:
  Dispatcher dispatcher_;
  grpc::AsyncGenericService generic_;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;
  std::unique_ptr<grpc::Server> server_;
  std::list<EventLoop> loops_;
  std::optional<MemoryWatch> memory_watch_;
  std::string address_;
  absl::Notification stopping_;
  std::thread ticker_;
  std::thread closer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Service& service, RpcOptions options) {
  auto server = std::make_unique<GrpcServer>(service, std::move(options.tokens));
  RETURN_IF_ERROR(server->Listen(options));
  return server;
}

}  // namespace tensorops::server
