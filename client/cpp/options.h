// How to reach a server, and how long to try.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "proto/wire/protocol.h"

namespace tensorops::client {

struct ConnectOptions {
  // HOST:PORT, or unix:PATH. With commas, the list of shards: "a:1,b:1", or "a:1," for just one.
  std::string address = wire::kDefaultAddress;

  // A bearer token. Without TLS it is sent only to this machine, unless that is allowed here.
  std::string token;
  bool allow_clear_text_token = false;

  // Any of the settings below also turns TLS on. The files are PEM.
  bool tls = false;
  std::string tls_ca;    // In place of the system's roots.
  std::string tls_cert;  // With `tls_key`, for mutual TLS.
  std::string tls_key;
  std::string tls_server_name;  // The name in the server's certificate, if not the address's.

  // How long a call waits for a server that this client has never reached.
  absl::Duration connect_time = absl::Seconds(1);
  // How long a call is retried after it loses the server. Zero turns retries off.
  absl::Duration retry_time = absl::Seconds(30);
};

struct CallOptions {
  // For the whole call, retries included.
  absl::Duration timeout = absl::InfiniteDuration();
  // Optional. Polled on the calling thread while it waits; an error ends the call, and is returned.
  std::function<absl::Status()> interrupt;
};

struct UploadOptions {
  bool overwrite = false;
  bool ephemeral = false;
  std::string request_id;  // Optional, as in ExecuteRequest.
};

}  // namespace tensorops::client
