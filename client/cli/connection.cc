#include "client/cli/connection.h"

#include "client/cli/exit.h"
#include "core/base/status.h"
#include "core/base/token_file.h"

namespace tensorops::cli {

absl::StatusOr<std::unique_ptr<client::Client>> Connect(const GlobalArguments& global) {
  client::ConnectOptions options = global.connect;
  ASSIGN_OR_RETURN(options.token, ChooseToken(global.token, global.token_file));
  return client::Connect(options);
}

client::CallOptions CallOptionsOf(const GlobalArguments& global) {
  return {global.timeout, CheckSignals};
}

}  // namespace tensorops::cli
