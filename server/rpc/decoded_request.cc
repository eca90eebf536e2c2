#include "server/rpc/decoded_request.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <string>

#include "core/base/status.h"
#include "proto/wire/program.h"

namespace tensorops::server {
namespace {

// Keeps a reply's first message within a default client's limit.
constexpr int kMaxOutputs = 8192;

absl::Status CheckCount(absl::string_view what, int count, int limit) {
  if (count <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the request has ", count, " ", what, ", but the limit is ", limit));
}

}  // namespace

absl::Status RefuseWrite(const Name& name) {
  return absl::PermissionDeniedError(
      absl::StrCat("the token is read-only, but the request changes ", Quoted(name)));
}

absl::StatusOr<DecodedRequest> DecodeRequest(const v1::ExecuteRequest& message,
                                             const Limits& limits) {
  RETURN_IF_ERROR(CheckCount("steps", message.steps_size(), limits.max_steps));
  RETURN_IF_ERROR(CheckCount("attribute changes", message.attributes_size(), limits.max_steps));
  RETURN_IF_ERROR(CheckCount("outputs", message.outputs_size(), kMaxOutputs));
  DecodedRequest decoded{{.options = wire::DecodeOptions(message)}};
  Request& request = decoded.request;
  ASSIGN_OR_RETURN(request.program, wire::DecodeProgram(message));
  request.program.max_rank = limits.max_rank;
  request.stored = StoredNamesOf(request.program);
  ASSIGN_OR_RETURN(decoded.timeout, wire::DecodeTimeout(message));
  ASSIGN_OR_RETURN(decoded.inputs, wire::DecodeInputTypes(message));
  return decoded;
}

Hasher StartFingerprint(const google::protobuf::Message& message) {
  std::string bytes(message.GetDescriptor()->name());
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    coded.WriteVarint64(message.ByteSizeLong());
    message.SerializeWithCachedSizes(&coded);
  }
  Hasher hasher;
  hasher.Add(AsBytes(bytes));
  return hasher;
}

}  // namespace tensorops::server
