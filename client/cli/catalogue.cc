// The commands that ask about the server: ls, rm, info and health.

#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/exit.h"
#include "client/cli/format.h"
#include "client/cli/requests.h"
#include "client/cli/terminal.h"
#include "client/files/json.h"
#include "core/base/status.h"
#include "proto/wire/attributes.h"
#include "proto/wire/program.h"
#include "proto/wire/tensors.h"

namespace tensorops::cli {

absl::Status List(const GlobalArguments& global, const std::string& prefix) {
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  ASSIGN_OR_RETURN(const auto tensors, server->List(prefix, CallOptionsOf(global)));
  std::vector<Strings> rows = {{"NAME", "TYPE", "SIZE", "VERSION", "KIND"}};
  Strings objects;
  for (const v1::StoredTensor& tensor : tensors) {
    ASSIGN_OR_RETURN(const TensorType type, wire::DecodeType(tensor));
    ASSIGN_OR_RETURN(const Attributes attributes, wire::DecodeAttributes(tensor.attributes()));
    const int64_t bytes = *ByteSize(type);
    rows.push_back({Printable(tensor.name()), ToString(type), FormatBytes(bytes),
                    absl::StrCat(tensor.version()), tensor.ephemeral() ? "ephemeral" : "durable"});
    objects.push_back(absl::StrCat("{", FormatJsonMembers(tensor.name(), type), R"(, "bytes": )",
                                   bytes, R"(, "version": ")", tensor.version(),
                                   R"(", "ephemeral": )", tensor.ephemeral() ? "true" : "false",
                                   R"(, "attributes": )", FormatJsonAttributes(attributes), "}"));
  }
  PrintLine(global.json ? absl::StrCat("[", absl::StrJoin(objects, ", "), "]") : FormatTable(rows));
  return absl::OkStatus();
}

absl::Status Remove(const GlobalArguments& global, const Strings& names,
                    const ExecuteArguments& execute) {
  if ((!execute.if_versions.empty() || !execute.request_id.empty()) && names.size() > 1) {
    return InvalidArgument("with --if-version or --request-id, delete one tensor at a time");
  }
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  for (size_t i = 0; i < names.size(); ++i) {
    v1::DeleteTensorRequest request;
    request.set_name(StoredName(names[i]));
    request.set_request_id(execute.request_id);
    RETURN_IF_ERROR(AddVersions(execute.if_versions, *request.mutable_if_versions()));
    RETURN_IF_ERROR(StoppedAfter(i, names.size(), server->Delete(request, CallOptionsOf(global))));
  }
  return absl::OkStatus();
}

absl::Status Info(const GlobalArguments& global) {
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  ASSIGN_OR_RETURN(const v1::GetServerInfoResponse info, server->Info(CallOptionsOf(global)));
  const v1::Limits& limits = info.limits();
  const auto time = [](const google::protobuf::Duration& duration) {
    return absl::FormatDuration(wire::DecodeDuration(duration));
  };
  const std::vector<Strings> rows = {
      {"version", Printable(info.version())},
      {"threads", absl::StrCat(info.threads(), " (", Printable(info.vector_target()), ")")},
      {"stored",
       absl::StrCat(info.stored_tensors(), " tensors, ", FormatBytes(info.stored_bytes()))},
      {"memory",
       FormatBytes(info.memory_used_bytes()) + " of " + FormatBytes(limits.memory_bytes())},
      {"max rank", absl::StrCat(limits.max_rank())},
      {"max steps", absl::StrCat(limits.max_steps())},
      {"max message", FormatBytes(limits.max_message_bytes())},
      {"max program", FormatBytes(limits.max_program_bytes())},
      {"max attributes", FormatBytes(limits.max_attribute_bytes())},
      {"max snapshots", absl::StrCat(limits.max_snapshots())},
      {"max streams", absl::StrCat(limits.max_streams())},
      {"idle timeout", time(limits.idle_timeout())},
      {"request ids kept", time(limits.request_id_lifetime())}};
  PrintLine(global.json ? files::ToJson(info) : FormatTable(rows));
  return absl::OkStatus();
}

absl::Status Health(const GlobalArguments& global) {
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  client::CallOptions options = CallOptionsOf(global);
  if (options.timeout == absl::InfiniteDuration()) options.timeout = absl::Seconds(5);
  RETURN_IF_ERROR(server->CheckHealth(options));
  PrintLine(global.json ? R"({"status": "SERVING"})" : "SERVING");
  return absl::OkStatus();
}

}  // namespace tensorops::cli
