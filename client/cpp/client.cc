#include "client/cpp/client.h"

#include "core/base/status.h"
#include "proto/wire/attributes.h"

namespace tensorops::client {

absl::StatusOr<std::vector<Input>> TakeInputs(Request& request) {
  ASSIGN_OR_RETURN(const auto held, wire::DecodeInputs(request.message, DefaultPool()));
  std::vector<Input> inputs = std::move(request.inputs);
  for (const auto& [name, tensor] : held) inputs.push_back({name, tensor});
  return inputs;
}

absl::StatusOr<wire::InputTypes> InputTypesOf(const Request& request) {
  ASSIGN_OR_RETURN(wire::InputTypes inputs, wire::DecodeInputTypes(request.message));
  for (const Input& input : request.inputs) {
    inputs.types.push_back({input.name, input.tensor.type()});
    inputs.bytes += input.tensor.byte_size();
  }
  return inputs;
}

bool IsVersionConflict(const absl::Status& status) {
  return absl::IsFailedPrecondition(status) && CauseOf(status) == Cause::kVersionConflict;
}

absl::Status AsNameTaken(const absl::Status& conflict, absl::string_view message) {
  return Reworded(WithCause(Cause::kNameTaken, conflict), absl::StatusCode::kAlreadyExists,
                  message);
}

absl::StatusOr<std::vector<v1::StoredTensor>> Client::List(const std::string& prefix,
                                                           const CallOptions& options) {
  std::vector<v1::StoredTensor> tensors;
  v1::ListTensorsRequest request;
  request.set_prefix(prefix);
  do {
    ASSIGN_OR_RETURN(const v1::ListTensorsResponse page, ListPage(request, options));
    tensors.insert(tensors.end(), page.tensors().begin(), page.tensors().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return tensors;
}

absl::StatusOr<v1::StoredTensor> Client::Describe(const Name& name, const CallOptions& options) {
  // A name sorts before every other that starts with it.
  v1::ListTensorsRequest request;
  request.set_prefix(name);
  request.set_page_size(1);
  ASSIGN_OR_RETURN(const v1::ListTensorsResponse page, ListPage(request, options));
  if (!page.tensors().empty() && page.tensors(0).name() == name) return page.tensors(0);
  return absl::NotFoundError(absl::StrCat("there is no stored tensor ", Quoted(name)));
}

absl::StatusOr<Reply> Client::Upload(Input input, const UploadOptions& upload,
                                     const CallOptions& options) {
  const Name name = std::exchange(input.name, "upload");
  if (!IsStored(name)) return InvalidArgument(Quoted(name), " does not start with \"@\"");
  Request request;
  v1::Step& step = *request.message.add_steps();
  step.mutable_copy()->set_operand(input.name);
  step.add_results(name);
  request.inputs.push_back(std::move(input));
  request.message.set_ephemeral(upload.ephemeral);
  request.message.set_overwrite(upload.overwrite);
  request.message.set_request_id(upload.request_id);
  if (upload.overwrite) return Execute(std::move(request), options);

  (*request.message.mutable_if_versions())[name] = 0;
  absl::StatusOr<Reply> reply = Execute(std::move(request), options);
  if (!IsVersionConflict(reply.status())) return reply;
  return AsNameTaken(reply.status(), absl::StrCat(Quoted(name), " exists already"));
}

absl::StatusOr<Tensor> Client::Download(const Name& name, const CallOptions& options) {
  Request request;
  request.message.add_outputs(name);
  ASSIGN_OR_RETURN(Reply reply, Execute(std::move(request), options));
  if (reply.outputs.size() != 1) return absl::InternalError("the reply does not have one output");
  return std::move(reply.outputs[0].tensor);
}

absl::StatusOr<int64_t> Client::Append(Input rows, const CallOptions& options) {
  const Name name = std::exchange(rows.name, "rows");
  RETURN_IF_ERROR(CheckStoredName("name", name));
  Request request;
  v1::Step& step = *request.message.add_steps();
  step.mutable_append()->set_operand(name);
  step.mutable_append()->set_rows(rows.name);
  step.add_results(name);
  request.inputs.push_back(std::move(rows));
  ASSIGN_OR_RETURN(const Reply reply, Execute(std::move(request), options));
  if (reply.first_rows.size() == 1) return reply.first_rows[0];
  return WithOutcome(WriteOutcome::kApplied,
                     absl::InternalError("the reply does not say where the rows went"));
}

absl::Status Client::Resize(const Name& name, int64_t rows, const CallOptions& options) {
  Request request;
  v1::Step& step = *request.message.add_steps();
  step.mutable_resize()->set_operand(name);
  step.mutable_resize()->set_size(rows);
  step.add_results(name);
  return Execute(std::move(request), options).status();
}

absl::Status Client::ChangeAttributes(const AttributeChange& change, const CallOptions& options) {
  Request request;
  wire::EncodeAttributeChange(change, *request.message.add_attributes());
  return Execute(std::move(request), options).status();
}

absl::Status Client::Rename(const std::map<Name, Name>& names, const CallOptions& options) {
  v1::ChangeCatalogRequest request;
  request.mutable_rename()->mutable_names()->insert(names.begin(), names.end());
  return ChangeCatalog(std::move(request), options);
}

}  // namespace tensorops::client
