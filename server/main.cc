// tensorops-server: puts the store or the gateway, the RPC layer and the metrics together.

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "core/base/address.h"
#include "core/base/read_file.h"
#include "core/base/status.h"
#include "core/engines/vector/target_name.h"
#include "core/parallel/context.h"
#include "proto/transport/process.h"
#include "server/base/log.h"
#include "server/flags.h"
#include "server/gateway/gateway.h"
#include "server/host.h"
#include "server/library_logs.h"
#include "server/metrics.h"
#include "server/request_log.h"
#include "server/rpc/rpc_server.h"
#include "server/signals.h"
#include "server/store/store.h"
#include "server/verify.h"

namespace tensorops::server {
namespace {

// Empty if no file is named.
absl::StatusOr<std::string> ReadFlagFile(absl::string_view flag, const std::string& path) {
  if (path.empty()) return "";
  absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return WithContext(flag, text.status());
  if (text->empty()) return InvalidArgument(flag, ": ", path, " is empty");
  return text;
}

absl::StatusOr<RpcOptions> RpcOptionsFrom(const Flags& flags, int threads) {
  RpcOptions options;
  ASSIGN_OR_RETURN(options.address, Address::Resolve(flags.listen));
  if (!IsLoopback(flags.listen) && flags.token_file.empty() && flags.tls_client_ca.empty() &&
      !flags.allow_anonymous) {
    return InvalidArgument("anyone who can reach ", flags.listen, " could read and change every ",
                           "tensor. Give --token-file, or --tls-client-ca for mutual TLS, or ",
                           "--allow-anonymous if the network is trusted");
  }
  ASSIGN_OR_RETURN(options.tls.certificate, ReadFlagFile("--tls-cert", flags.tls_cert));
  ASSIGN_OR_RETURN(options.tls.key, ReadFlagFile("--tls-key", flags.tls_key));
  ASSIGN_OR_RETURN(options.tls.client_ca, ReadFlagFile("--tls-client-ca", flags.tls_client_ca));
  if (!flags.token_file.empty()) {
    ASSIGN_OR_RETURN(const std::string text, ReadFlagFile("--token-file", flags.token_file));
    absl::StatusOr<Tokens> tokens = Tokens::Parse(text);
    if (!tokens.ok()) return WithContext("--token-file " + flags.token_file, tokens.status());
    options.tokens = *std::move(tokens);
  }
  const int cores = std::min<int>(threads, std::thread::hardware_concurrency());
  options.event_loops =
      flags.network_threads > 0 ? flags.network_threads : std::clamp(cores / 2, 1, 32);
  return options;
}

absl::StatusOr<std::unique_ptr<Backend>> StoreFrom(const Flags& flags, Metrics& metrics,
                                                   MemoryPool& pool, ThreadPool& threads) {
  const StoreOptions options{
      .disk = {.data_dir = flags.data_dir,
               .checkpoint_bytes = flags.checkpoint_size,
               .on_sync = [&](absl::Duration time) { metrics.OnSync(time); },
               .on_checkpoint = [&](absl::Duration time) { metrics.OnCheckpoint(time); }},
      .request_id_lifetime = flags.limits.request_id_lifetime,
      .memory_wait = flags.memory_wait};
  return Store::Open(options, pool, threads);
}

// Null if there is to be none. Several servers on one machine cannot all have the default address.
absl::StatusOr<std::unique_ptr<MetricsEndpoint>> ExposeMetrics(const Flags& flags, Metrics& metrics,
                                                               const Service& service) {
  if (flags.metrics_listen == "off") return nullptr;
  auto endpoint = metrics.Expose(flags.metrics_listen, service.backend, service.pool);
  if (endpoint.ok()) {
    Log(LogLevel::kInfo, "serving metrics", {{"port", absl::StrCat((*endpoint)->port())}});
  } else if (!flags.metrics_required) {
    Log(LogLevel::kWarning, "no metrics until --metrics-listen names a free address",
        {{"error", endpoint.status().message()}});
    return nullptr;
  }
  return endpoint;
}

absl::Status Serve(const Flags& flags) {
  HandleSignals();
  RaiseFileLimit();

  ThreadPool threads(flags.threads);
  MemoryPool pool(flags.memory_limit);
  ASSIGN_OR_RETURN(RpcOptions rpc_options, RpcOptionsFrom(flags, threads.threads()));
  RETURN_IF_ERROR(rpc_options.address.CheckFree());  // Before a long recovery.
  const std::unique_ptr<Metrics> metrics = Metrics::Create();
  RequestLog request_log(*metrics, flags.slow_request);
  const bool is_gateway = !flags.gateway.shards.address.empty();
  ASSIGN_OR_RETURN(const auto backend,
                   is_gateway ? OpenGateway(flags.gateway, flags.memory_wait, pool, threads)
                              : StoreFrom(flags, *metrics, pool, threads));
  Service service{*backend, request_log, pool, flags.limits, threads.threads()};
  ASSIGN_OR_RETURN(const auto endpoint, ExposeMetrics(flags, *metrics, service));
  ASSIGN_OR_RETURN(const auto server, RpcServer::Start(service, std::move(rpc_options)));

  Log(LogLevel::kInfo, "serving",
      {{"address", server->address()},
       {is_gateway ? "shards" : "data_dir",
        is_gateway ? flags.gateway.shards.address : flags.data_dir},
       {"stored_tensors", absl::StrCat(is_gateway ? 0 : backend->GetUsage().stored_tensors)},
       {"memory_limit", absl::StrCat(flags.memory_limit)},
       {"threads", absl::StrCat(threads.threads())},
       {"vector_target", VectorTarget()}});
  AwaitStopSignal([&] { std::cout << "listening on " << server->address() << '\n' << std::flush; });
  Log(LogLevel::kInfo, "stopping");
  if (!server->Drain(flags.shutdown_delay, flags.drain_timeout)) {
    // Every acknowledged write is on disk, and an unfinished one is whole or absent at the next
    // start.
    Log(LogLevel::kWarning, "stopped with requests still running");
    std::_Exit(0);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tensorops::server

int main(int argc, char** argv) {
  namespace server = tensorops::server;
  tensorops::wire::PollOnWaitingThreads();
  tensorops::wire::SkipLockOrderChecks();
  const std::variant<server::Flags, int> parsed = server::ParseFlags(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const auto& flags = std::get<server::Flags>(parsed);
  server::ConfigureLog(flags.log_format, flags.log_level);
  server::CaptureLibraryLogs();
  const absl::Status status = flags.verify ? server::VerifyFolder(flags) : server::Serve(flags);
  if (!status.ok())
    Log(server::LogLevel::kError, flags.verify ? "the check failed" : "cannot start",
        {{"error", status.message()}});
  return status.ok() ? 0 : 1;
}
