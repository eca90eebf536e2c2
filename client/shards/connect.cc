// Connect chooses between the client of one server and that of shards, so it lives above both.
#include "client/cpp/client.h"
#include "client/shards/sharded_client.h"

namespace tensorops::client {

absl::StatusOr<std::unique_ptr<Client>> Connect(const ConnectOptions& options) {
  return options.address.contains(',') ? shards::ConnectToShards(options)
                                       : ConnectToServer(options);
}

}  // namespace tensorops::client
