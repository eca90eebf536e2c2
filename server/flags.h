// The server's command line and environment.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "absl/time/time.h"
#include "server/base/log.h"
#include "server/gateway/options.h"
#include "server/rpc/service.h"
#include "server/store/store.h"

namespace tensorops::server {

struct Flags {
  std::string listen;
  std::string data_dir;
  bool verify = false;
  int threads = 0;
  int network_threads = 0;
  int64_t memory_limit = 0;
  int64_t checkpoint_size = DiskOptions().checkpoint_bytes;
  Limits limits{.request_id_lifetime = StoreOptions().request_id_lifetime};
  absl::Duration memory_wait = StoreOptions().memory_wait;
  absl::Duration shutdown_delay;
  absl::Duration drain_timeout = absl::Seconds(20);

  std::string token_file;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  bool allow_anonymous = false;

  GatewayOptions gateway;

  std::string metrics_listen = "127.0.0.1:9464";
  bool metrics_required = false;  // The user chose the address.
  LogFormat log_format = LogFormat::kText;
  LogLevel log_level = LogLevel::kInfo;
  absl::Duration slow_request = absl::Seconds(1);
};

// The flags or, once help, the version or an error has been printed, the exit code.
std::variant<Flags, int> ParseFlags(int argc, const char* const* argv);

}  // namespace tensorops::server
