#include "client/cli/connection.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/cli/exit.h"
#include "client/cpp/read_file.h"
#include "core/tensor/status.h"

namespace tensorops::cli {

absl::StatusOr<std::unique_ptr<client::Client>> Connect(const GlobalArguments& global) {
  client::ConnectOptions options = global.connect;
  if (!global.token_file.empty()) {
    ASSIGN_OR_RETURN(const std::string text, client::ReadFile(global.token_file));
    options.token =
        std::string(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf")));
    if (options.token.empty()) return InvalidArgument(global.token_file, " holds no token");
  }
  return client::Connect(options);
}

client::CallOptions CallOptionsOf(const GlobalArguments& global) {
  return {global.timeout, CheckSignals};
}

}  // namespace tensorops::cli
