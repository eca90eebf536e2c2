// The command attrs, which shows or changes a stored tensor's attributes.

#include "proto/wire/attributes.h"

#include <utility>

#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/format.h"
#include "client/cli/replies.h"
#include "client/cli/requests.h"
#include "client/cli/terminal.h"
#include "core/base/status.h"

namespace tensorops::cli {
namespace {

absl::Status ShowAttributes(const GlobalArguments& global, const Name& name) {
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  ASSIGN_OR_RETURN(const v1::StoredTensor tensor, server->Describe(name, CallOptionsOf(global)));
  ASSIGN_OR_RETURN(const Attributes attributes, wire::DecodeAttributes(tensor.attributes()));
  PrintLine(FormatJsonAttributes(attributes));
  return absl::OkStatus();
}

absl::StatusOr<v1::AttributeChange> ChangeOf(const AttributeArguments& arguments) {
  v1::AttributeChange change;
  change.set_name(StoredName(arguments.name));
  change.set_clear(arguments.clear);
  for (const std::string& key : arguments.remove) change.add_remove(key);
  for (const std::string& assignment : arguments.assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) {
      return InvalidArgument(Quoted(assignment), " must be KEY=JSON, as in step=7");
    }
    (*change.mutable_set())[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  absl::Status status = wire::DecodeAttributes(change.set()).status();
  if (absl::IsInvalidArgument(status)) {
    return InvalidArgument(status.message(), R"(; text goes in quotes, as in 'model="v2"')");
  }
  RETURN_IF_ERROR(status);
  return change;
}

}  // namespace

absl::Status ShowOrChangeAttributes(const GlobalArguments& global,
                                    const AttributeArguments& arguments,
                                    const ExecuteArguments& execute) {
  if (arguments.assignments.empty() && arguments.remove.empty() && !arguments.clear) {
    if (!execute.if_versions.empty()) return InvalidArgument("--if-version needs a change");
    return ShowAttributes(global, StoredName(arguments.name));
  }
  client::Request request;
  ASSIGN_OR_RETURN(*request.message.add_attributes(), ChangeOf(arguments));
  request.message.set_request_id(execute.request_id);
  RETURN_IF_ERROR(AddVersions(execute.if_versions, *request.message.mutable_if_versions()));
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  ASSIGN_OR_RETURN(const client::Reply reply,
                   server->Execute(std::move(request), CallOptionsOf(global)));
  global.json ? PrintJsonReply(reply, nullptr) : PrintReply(reply);
  return absl::OkStatus();
}

}  // namespace tensorops::cli
