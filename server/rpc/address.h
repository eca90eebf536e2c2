// The address that the server listens on.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tensorops::server {

class Address {
 public:
  // "HOST:PORT", "[IPV6]:PORT" or "unix:PATH". Fails if the host is unknown.
  static absl::StatusOr<Address> Resolve(const std::string& text);

  const std::string& text() const { return text_; }

  // Fails, with the system's reason, if it cannot be bound. gRPC would make do with some of a
  // host's addresses, and would take a Unix socket away from a running server.
  absl::Status CheckFree() const;

  // With the port that the system chose in place of 0.
  std::string Bound(int port) const;

 private:
  std::string text_;
  std::string host_;                           // Empty for a Unix socket.
  std::vector<std::string> socket_addresses_;  // Each a sockaddr's bytes.
};

}  // namespace tensorops::server
