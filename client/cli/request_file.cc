#include "client/cli/request_file.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "client/cli/operand.h"
#include "client/files/json.h"
#include "core/base/read_file.h"
#include "core/base/status.h"
#include "proto/wire/tensors.h"

namespace tensorops::cli {
namespace {

// Gives the values in `argument` to the input that it names, whose declaration it replaces.
absl::Status BindInput(const std::string& argument, client::Request& request) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos) return InvalidArgument("an input is given as NAME=FILE");
  const Name name = argument.substr(0, equals);
  if (IsStored(name)) return InvalidArgument("an input's name must not start with \"@\"");
  auto& declared = *request.message.mutable_inputs();
  const auto found = std::find_if(declared.begin(), declared.end(),
                                  [&](const v1::Tensor& input) { return input.name() == name; });
  std::optional<Dtype> dtype;
  if (found != declared.end() && found->dtype() != v1::DTYPE_UNSPECIFIED) {
    ASSIGN_OR_RETURN(dtype, wire::DecodeDtype(found->dtype()));
  }
  ASSIGN_OR_RETURN(client::Input input, ReadOperand(argument.substr(equals + 1), dtype));
  if (dtype && input.tensor.dtype() != *dtype) {
    return InvalidArgument("it holds ", ToString(input.tensor.type()),
                           ", but the request declares ", NameOf(*dtype));
  }
  if (found != declared.end()) declared.erase(found);
  input.name = name;
  request.inputs.push_back(std::move(input));
  return absl::OkStatus();
}

// Moves the bytes of streamed inputs into those inputs. A request that was written for the Execute
// call may keep them in its own `data` field.
absl::Status InlinePayload(v1::ExecuteRequest& message) {
  absl::string_view payload = message.data();
  for (v1::Tensor& input : *message.mutable_inputs()) {
    if (!input.streamed()) continue;
    ASSIGN_OR_RETURN(const TensorType type, wire::DecodeType(input));
    const auto size = static_cast<size_t>(*ByteSize(type));
    if (size > payload.size()) {
      return InvalidArgument("input ", Quoted(input.name()), " is streamed: give its values as ",
                             input.name(), "=FILE");
    }
    input.set_streamed(false);
    input.set_data(payload.data(), size);
    payload.remove_prefix(size);
  }
  if (!payload.empty()) return InvalidArgument("data is longer than the streamed inputs");
  message.clear_data();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<client::Request> ReadRequest(const RequestFile& file, bool types_only) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file.path == "-" ? "/dev/stdin" : file.path));
  client::Request request;
  if (const absl::Status status = files::ParseJson(text, request.message); !status.ok()) {
    return WithContext(file.path, status);
  }
  for (const std::string& argument : file.inputs) {
    if (const absl::Status status = BindInput(argument, request); !status.ok()) {
      return WithContext(argument.substr(0, argument.find('=')), status);
    }
  }
  if (!types_only) RETURN_IF_ERROR(InlinePayload(request.message));
  return request;
}

}  // namespace tensorops::cli
