// Health and reflection.
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "health.pb.h"
#include "proto/transport/grpc_codec.h"
#include "reflection.pb.h"
#include "server/rpc/unary_handler.h"

namespace tensorops::server {
namespace {

using google::protobuf::FileDescriptor;
using Health = grpc::health::v1::HealthCheckResponse;
using ReflectionRequest = grpc::reflection::v1::ServerReflectionRequest;
using ReflectionResponse = grpc::reflection::v1::ServerReflectionResponse;

constexpr char kHealthService[] = "grpc.health.v1.Health";

// These requests hold only a name, and anyone may send some of them.
constexpr size_t kMaxRequestBytes = 4096;

absl::Status DecodeShort(const grpc::ByteBuffer& buffer, google::protobuf::Message& message) {
  if (buffer.Length() <= kMaxRequestBytes) return wire::Decode(buffer, message);
  return InvalidArgument("the request is longer than ", kMaxRequestBytes, " bytes");
}

absl::StatusOr<bool> NamesThisService(const grpc::ByteBuffer& buffer) {
  grpc::health::v1::HealthCheckRequest request;
  RETURN_IF_ERROR(DecodeShort(buffer, request));
  return request.service().empty() || request.service() == wire::kServiceName;
}

Health::ServingStatus HealthOf(const Call& call) {
  const Service& service = call.service();
  return service.healthy && service.backend.takes_writes() ? Health::SERVING : Health::NOT_SERVING;
}

grpc::ByteBuffer EncodeHealth(Health::ServingStatus status) {
  Health response;
  response.set_status(status);
  return wire::Encode(response);
}

absl::StatusOr<grpc::ByteBuffer> CheckHealth(grpc::ByteBuffer& buffer, Call& call) {
  ASSIGN_OR_RETURN(const bool known, NamesThisService(buffer));
  if (!known) return absl::NotFoundError("there is no such service");
  return EncodeHealth(HealthOf(call));
}

class WatchHandler final : public Handler {
 public:
  explicit WatchHandler(Call& call) : call_(call) {}

  void OnMessage(grpc::ByteBuffer& message) override {
    const absl::StatusOr<bool> known = NamesThisService(message);
    if (!known.ok()) return call_.Finish(known.status());
    Send(*known ? HealthOf(call_) : Health::SERVICE_UNKNOWN);
  }

  void OnEnd() override {
    if (!sent_) call_.Finish(NoRequest());
  }

  void OnTick() override {
    if (sent_ == Health::SERVING && HealthOf(call_) != Health::SERVING) Send(HealthOf(call_));
    if (call_.service().draining) call_.Finish(Stopping());
  }

 private:
  void Send(Health::ServingStatus status) {
    sent_ = status;
    call_.Send(EncodeHealth(status));
  }

  Call& call_;
  std::optional<Health::ServingStatus> sent_;
};

// The file comes first, and then everything that it imports.
void AddWithImports(const FileDescriptor* first, ReflectionResponse::Files& response) {
  std::vector<const FileDescriptor*> files = {first};
  for (size_t next = 0; next < files.size(); ++next) {
    const FileDescriptor& file = *files[next];
    google::protobuf::FileDescriptorProto message;
    file.CopyTo(&message);
    file.CopyJsonNameTo(&message);
    response.add_file_descriptor_proto(message.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (std::ranges::count(files, file.dependency(i)) == 0) files.push_back(file.dependency(i));
    }
  }
}

ReflectionResponse Reflect(const ReflectionRequest& request) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  ReflectionResponse response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  const FileDescriptor* file = nullptr;
  switch (request.message_request_case()) {
    case ReflectionRequest::kListServices:
      for (const char* name : {wire::kServiceName, kHealthService}) {
        response.mutable_list_services_response()->add_service()->set_name(name);
      }
      return response;
    case ReflectionRequest::kAllExtensionNumbersOfType:
      response.mutable_all_extension_numbers_response()->set_base_type_name(
          request.all_extension_numbers_of_type());
      return response;
    case ReflectionRequest::kFileByFilename:
      file = pool.FindFileByName(request.file_by_filename());
      break;
    case ReflectionRequest::kFileContainingSymbol:
      // A method or a field is found only once its file has been loaded.
      for (const char* name : {wire::kServiceName, kHealthService}) {
        static_cast<void>(pool.FindServiceByName(name));
      }
      file = pool.FindFileContainingSymbol(request.file_containing_symbol());
      break;
    case ReflectionRequest::MESSAGE_REQUEST_NOT_SET:
      break;
  }
  if (file != nullptr) {
    AddWithImports(file, *response.mutable_file_descriptor_response());
  } else {
    response.mutable_error_response()->set_error_code(grpc::StatusCode::NOT_FOUND);
    response.mutable_error_response()->set_error_message("there is no such file or symbol");
  }
  return response;
}

class ReflectionHandler final : public Handler {
 public:
  explicit ReflectionHandler(Call& call) : call_(call) {}

  void OnMessage(grpc::ByteBuffer& message) override {
    ReflectionRequest request;
    if (absl::Status status = DecodeShort(message, request); !status.ok()) {
      return call_.Finish(status);
    }
    call_.Send(wire::Encode(Reflect(request)));
  }

  void OnEnd() override { call_.Finish(absl::OkStatus()); }

  void OnTick() override {
    if (call_.service().draining) call_.Finish(Stopping());
  }

 private:
  Call& call_;
};

}  // namespace

absl::Span<const Method> StandardMethods() {
  static const Method kMethods[] = {
      {wire::kHealthCheckMethod, "HealthCheck", Access::kAnyone, MakeUnary<CheckHealth>},
      {"/grpc.health.v1.Health/Watch", "HealthWatch", Access::kAnyone, Make<WatchHandler>},
      {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "Reflection", Access::kToken,
       Make<ReflectionHandler>},
      {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", "Reflection",
       Access::kToken, Make<ReflectionHandler>},
  };
  return kMethods;
}

}  // namespace tensorops::server
