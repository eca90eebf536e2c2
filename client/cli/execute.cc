// The commands that send one request: run, infer, download and the operations.

#include <algorithm>
#include <cstdio>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/exit.h"
#include "client/cli/progress.h"
#include "client/cli/replies.h"
#include "client/cli/request_file.h"
#include "client/cli/requests.h"
#include "client/cli/upload.h"
#include "client/cpp/exchange.h"
#include "client/cpp/local.h"
#include "client/files/file_sink.h"
#include "client/files/tensor_file.h"
#include "core/base/status.h"
#include "core/program/stored.h"
#include "proto/wire/program.h"
#include "proto/wire/tensors.h"

namespace tensorops::cli {
namespace {

using client::Client;
using client::Reply;
using client::Request;

absl::Status ApplyFlags(const ExecuteArguments& arguments, v1::ExecuteRequest& message) {
  if (arguments.overwrite) message.set_overwrite(true);
  if (arguments.ephemeral) message.set_ephemeral(true);
  if (!arguments.request_id.empty()) message.set_request_id(arguments.request_id);
  return AddVersions(arguments.if_versions, *message.mutable_if_versions());
}

// What depends on data stands in as empty, which any file can hold.
absl::StatusOr<std::vector<NamedType>> OutputTypes(const v1::InferResponse& inferred) {
  std::vector<NamedType> outputs;
  for (const v1::InferredTensor& output : inferred.outputs()) {
    TensorType type{Dtype::kU8, {0}};
    if (!output.unknown()) {
      ASSIGN_OR_RETURN(type.dtype, wire::DecodeDtype(output.dtype()));
      type.shape.assign(output.shape().begin(), output.shape().end());
      std::ranges::replace(type.shape, kUnknownSize, 0);
    }
    outputs.push_back({output.name(), type});
  }
  return outputs;
}

// A mistake in -o must not come to light only after the write.
absl::Status CheckOutputFiles(Client& server, Request request, const files::FileSink& sink,
                              const client::CallOptions& options) {
  // Versions are left to the write, which may be a repeat that has changed them itself.
  request.message.clear_if_versions();
  const std::string request_id = request.message.request_id();
  const absl::StatusOr<v1::InferResponse> inferred = server.Infer(std::move(request), options);
  RETURN_IF_ERROR(BeforeResend(request_id, inferred.status()));
  ASSIGN_OR_RETURN(const std::vector<NamedType> outputs, OutputTypes(*inferred));
  return sink.Check(outputs);
}

// Has the server refuse to replace a tensor with a --result, and returns the names that must be
// free. An update of its own operand replaces nothing, and --if-version says what may be there.
absl::StatusOr<Names> RequireFreeNames(v1::ExecuteRequest& message) {
  Names names;
  if (message.overwrite()) return names;
  ASSIGN_OR_RETURN(const Program program, wire::DecodeProgram(message));
  const Names updated = UpdatedNamesOf(program);
  for (const Name& name : StoredNamesOf(program).written) {
    if (std::ranges::contains(updated, name) || message.if_versions().contains(name)) continue;
    (*message.mutable_if_versions())[name] = 0;
    names.push_back(name);
  }
  return names;
}

// Tells a name that was not free from a conflict with the user's own --if-version.
absl::Status ExplainConflict(const absl::Status& status, const Names& free_names, Client& server,
                             const client::CallOptions& options) {
  if (!client::IsVersionConflict(status)) return status;
  for (const Name& name : free_names) {
    if (server.Describe(name, options).ok())
      return client::AsNameTaken(status, NeedsOverwrite(name));
  }
  return status;
}

absl::Status CheckOverwriteLosesNoTensor(const std::string& input,
                                         const ExecuteArguments& arguments) {
  if (arguments.infer) return absl::OkStatus();
  for (const std::string& output : arguments.output_files) {
    RETURN_IF_ERROR(files::CheckOverwriteLosesNoTensor(input, output));
  }
  return absl::OkStatus();
}

absl::StatusOr<Reply> Send(Client* server, Request request, files::FileSink* sink,
                           const client::CallOptions& options) {
  Progress sending("sending");
  Progress receiving("receiving");
  for (client::Input& input : request.inputs) sending.Track(input);
  if (sink != nullptr) {
    request.sink = sink;
    sink->on_progress = [&](int64_t done, int64_t total) { receiving.Show(done, total); };
  }
  return server == nullptr ? client::ExecuteLocally(request, options)
                           : server->Execute(std::move(request), options);
}

// `server` is null for a local run.
absl::Status Execute(const GlobalArguments& global, Client* server, Request request,
                     const ExecuteArguments& arguments) {
  const client::CallOptions options = CallOptionsOf(global);
  if (arguments.infer) {
    ASSIGN_OR_RETURN(const v1::InferResponse response, server == nullptr
                                                           ? client::InferLocally(request)
                                                           : server->Infer(request, options));
    PrintInferred(response, global.json);
    return absl::OkStatus();
  }

  if (global.json && std::ranges::any_of(arguments.output_files, files::IsStandardOutput)) {
    return InvalidArgument("--json and -o cannot both write to standard output: give -o a file");
  }
  const bool writes = server != nullptr && client::Writes(request.message);
  std::optional<files::FileSink> sink;
  if (!arguments.output_files.empty()) {
    ASSIGN_OR_RETURN(sink, files::FileSink::Create(arguments.output_files));
    if (writes) RETURN_IF_ERROR(CheckOutputFiles(*server, request, *sink, options));
  }
  files::FileSink* files = sink ? &*sink : nullptr;
  ASSIGN_OR_RETURN(const Reply reply, Send(server, std::move(request), files, options));
  if (sink) {
    if (reply.replayed) {
      return WithFailure(
          absl::AbortedError("the request had been applied already, so it has no outputs"),
          {Cause::kOutputsLost, WriteOutcome::kApplied});
    }
    const absl::Status committed = sink->Commit();
    RETURN_IF_ERROR(writes ? WithOutcome(WriteOutcome::kApplied, committed) : committed);
  }
  if (global.json) {
    PrintJsonReply(reply, files);
  } else if (!sink) {
    PrintReply(reply);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Client>> ServerFor(const GlobalArguments& global,
                                                  const ExecuteArguments& arguments) {
  if (arguments.local) return nullptr;
  return Connect(global);
}

}  // namespace

absl::Status Run(const GlobalArguments& global, const RequestFile& file,
                 const ExecuteArguments& execute) {
  ASSIGN_OR_RETURN(Request request, ReadRequest(file, execute.infer));
  for (const std::string& input : file.inputs) {
    RETURN_IF_ERROR(CheckOverwriteLosesNoTensor(input.substr(input.find('=') + 1), execute));
  }
  RETURN_IF_ERROR(ApplyFlags(execute, request.message));
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> server, ServerFor(global, execute));
  return Execute(global, server.get(), std::move(request), execute);
}

absl::Status RunOperation(const GlobalArguments& global, const schema::OperationSchema& operation,
                          const OperationArguments& arguments, const ExecuteArguments& execute) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> server, ServerFor(global, execute));
  const client::CallOptions options = CallOptionsOf(global);
  absl::StatusOr<Request> built = BuildRequest(operation, arguments, server.get(), options);
  RETURN_IF_ERROR(BeforeResend(execute.request_id, built.status()));
  Request request = *std::move(built);
  RETURN_IF_ERROR(ApplyFlags(execute, request.message));
  for (const auto& [field, texts] : arguments.fields) {
    for (const std::string& text : texts)
      RETURN_IF_ERROR(CheckOverwriteLosesNoTensor(text, execute));
  }
  const bool writes = client::Writes(request.message);
  if (writes && server != nullptr) {
    ASSIGN_OR_RETURN(const Names free_names, RequireFreeNames(request.message));
    const absl::Status status = Execute(global, server.get(), std::move(request), execute);
    return ExplainConflict(status, free_names, *server, options);
  }
  RETURN_IF_ERROR(Execute(global, server.get(), std::move(request), execute));
  const auto operands = arguments.fields.find(operation.fields[0].name);
  if (operation.updates() && !writes && !execute.infer && !global.json &&
      operands != arguments.fields.end() && std::ranges::any_of(operands->second, IsStored)) {
    std::fputs("tensorops: that is a changed copy; --in-place changes the stored tensor\n", stderr);
  }
  return absl::OkStatus();
}

absl::Status Download(const GlobalArguments& global, const Strings& names, const Strings& files) {
  ExecuteArguments execute{.output_files = files};
  Request request;
  for (const std::string& name : names) {
    const bool is_file = files::LooksLikeTensorFile(name);
    if (files.empty() && names.size() > 1 && &name == &names.back() && is_file && !IsStored(name)) {
      execute.output_files = {name};
    } else {
      request.message.add_outputs(StoredName(name));
    }
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> server, Connect(global));
  return Execute(global, server.get(), std::move(request), execute);
}

}  // namespace tensorops::cli
