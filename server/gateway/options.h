// What a gateway is told about its shards.
#pragma once

#include <string>

#include "absl/time/time.h"
#include "client/cpp/options.h"

namespace tensorops::server {

struct GatewayOptions {
  // With no address, the server is not a gateway.
  client::ConnectOptions shards{.address = "", .retry_time = absl::Seconds(10)};
  std::string token_file;  // Its first read-write token is given to the shards.
};

}  // namespace tensorops::server
