#include "client/cli/connection.h"

#include <cstdlib>
#include <string>

#include "client/cli/exit.h"
#include "core/tensor/status.h"
#include "proto/token_file.h"

namespace tensorops::cli {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::StatusOr<std::string> TokenOf(const GlobalArguments& global) {
  if (global.token) return *global.token;
  const std::string file =
      global.token_file.empty() ? Variable("TENSOROPS_TOKEN_FILE") : global.token_file;
  if (file.empty()) return Variable("TENSOROPS_TOKEN");
  return wire::ReadToken(file);
}

}  // namespace

absl::StatusOr<std::unique_ptr<client::Client>> Connect(const GlobalArguments& global) {
  client::ConnectOptions options = global.connect;
  ASSIGN_OR_RETURN(options.token, TokenOf(global));
  return client::Connect(options);
}

client::CallOptions CallOptionsOf(const GlobalArguments& global) {
  return {global.timeout, CheckSignals};
}

}  // namespace tensorops::cli
