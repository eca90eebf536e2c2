// Serves a Backend over gRPC.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/rpc/address.h"
#include "server/rpc/service.h"
#include "server/rpc/tokens.h"

namespace tensorops::server {

// PEM text. With no certificate, calls are in clear text.
struct Tls {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If set, clients must show a certificate that it signed.
};

struct RpcOptions {
  Address address;
  Tls tls;
  Tokens tokens;
  int event_loops = 1;
};

class RpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(Service& service, RpcOptions options);

  // Cancels the calls that are still open, and waits for their handlers.
  virtual ~RpcServer() = default;

  virtual const std::string& address() const = 0;

  // Turns health to NOT_SERVING, and goes on serving for `delay`. Then stops listening, tells every
  // peer to go elsewhere, and waits up to `timeout` for the requests under way. Returns false if
  // some still run, and the destructor would wait for them.
  virtual bool Drain(absl::Duration delay, absl::Duration timeout) = 0;
};

}  // namespace tensorops::server
