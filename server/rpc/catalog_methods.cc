// The methods that take one small message, and give one.
#include "core/base/status.h"
#include "core/engines/vector/target_name.h"
#include "core/parallel/context.h"
#include "proto/transport/grpc_codec.h"
#include "proto/wire/listing.h"
#include "proto/wire/program.h"
#include "proto/wire/protocol.h"
#include "server/rpc/decoded_request.h"
#include "server/rpc/request_reader.h"
#include "server/rpc/unary_handler.h"

namespace tensorops::server {
namespace {

absl::StatusOr<grpc::ByteBuffer> Infer(grpc::ByteBuffer& buffer, Call& call) {
  RequestReader reader(call);
  RETURN_IF_ERROR(reader.Read(buffer));
  ASSIGN_OR_RETURN(const DecodedRequest* const decoded, reader.Decode());
  ASSIGN_OR_RETURN(const Plan plan, call.service().backend.Infer(
                                        decoded->request, decoded->inputs.types, call.caller()));
  return wire::Encode(wire::EncodePlan(plan, decoded->inputs.bytes));
}

absl::StatusOr<grpc::ByteBuffer> ListTensors(grpc::ByteBuffer& buffer, Call& call) {
  ASSIGN_OR_RETURN(const auto request, DecodeKnown<v1::ListTensorsRequest>(buffer));
  const auto list = [&](const Name& prefix, const Name& after, int count) {
    return call.service().backend.List(prefix, after, count, call.caller());
  };
  ASSIGN_OR_RETURN(const v1::ListTensorsResponse response, wire::ListPage(request, list));
  return wire::Encode(response);
}

absl::StatusOr<grpc::ByteBuffer> DeleteTensor(grpc::ByteBuffer& buffer, Call& call) {
  ASSIGN_OR_RETURN(auto request, DecodeKnown<v1::DeleteTensorRequest>(buffer));
  if (!call.may_write()) return RefuseWrite(request.name());
  const RequestOptions options = wire::DecodeOptions(request);
  request.clear_resent_after();  // It differs from one try to the next.
  ASSIGN_OR_RETURN(const Reply reply,
                   call.service().backend.Delete(request.name(), options,
                                                 StartFingerprint(request).value(), call.caller()));
  v1::DeleteTensorResponse response;
  response.set_replayed(reply.replayed);
  return wire::Encode(response);
}

absl::StatusOr<CatalogChange> DecodeChange(const v1::ChangeCatalogRequest& request) {
  const auto checked = [](const auto& message,
                          CatalogChange change) -> absl::StatusOr<CatalogChange> {
    RETURN_IF_ERROR(wire::RefuseUnknownFields(message));
    return change;
  };
  if (request.has_rename()) {
    Rename rename;
    for (const auto& entry : request.rename().names())
      rename.names.emplace_back(entry.first, entry.second);
    return checked(request.rename(), std::move(rename));
  }
  if (const auto& create = request.create_snapshot(); request.has_create_snapshot()) {
    return checked(create, CreateSnapshot{create.name(), StoredName(create.prefix())});
  }
  if (const auto& removal = request.delete_snapshot(); request.has_delete_snapshot())
    return checked(removal, DeleteSnapshot{removal.name()});
  if (const auto& rollback = request.rollback(); request.has_rollback())
    return checked(rollback, Rollback{rollback.snapshot()});
  if (const auto& clone = request.clone_snapshot(); request.has_clone_snapshot()) {
    return checked(clone, CloneSnapshot{clone.snapshot(), StoredName(clone.prefix())});
  }
  return InvalidArgument("the request has no change");
}

absl::StatusOr<grpc::ByteBuffer> ChangeCatalog(grpc::ByteBuffer& buffer, Call& call) {
  ASSIGN_OR_RETURN(auto request, DecodeKnown<v1::ChangeCatalogRequest>(buffer));
  if (!call.may_write())
    return absl::PermissionDeniedError(
        "the token is read-only, and cannot change names or snapshots");
  ASSIGN_OR_RETURN(const CatalogChange change, DecodeChange(request));
  const RequestOptions options = wire::DecodeOptions(request);
  request.clear_resent_after();
  ASSIGN_OR_RETURN(const Reply reply,
                   call.service().backend.Change(change, options, StartFingerprint(request).value(),
                                                 call.caller()));
  v1::ChangeCatalogResponse response;
  response.set_replayed(reply.replayed);
  return wire::Encode(response);
}

absl::StatusOr<grpc::ByteBuffer> ListSnapshots(grpc::ByteBuffer& buffer, Call& call) {
  RETURN_IF_ERROR(DecodeKnown<v1::ListSnapshotsRequest>(buffer).status());
  ASSIGN_OR_RETURN(const auto snapshots, call.service().backend.ListSnapshots(call.caller()));
  v1::ListSnapshotsResponse response;
  for (const SnapshotListing& listed : snapshots) {
    v1::Snapshot& snapshot = *response.add_snapshots();
    snapshot.set_name(listed.name);
    snapshot.set_prefix(listed.prefix.substr(1));
    snapshot.set_time(absl::ToUnixMicros(listed.time));
    snapshot.set_tensors(listed.tensors);
    snapshot.set_bytes(listed.bytes);
    snapshot.set_held_bytes(listed.held_bytes);
  }
  return wire::Encode(response);
}

absl::StatusOr<grpc::ByteBuffer> GetServerInfo(grpc::ByteBuffer& buffer, Call& call) {
  RETURN_IF_ERROR(DecodeKnown<v1::GetServerInfoRequest>(buffer).status());
  const Service& service = call.service();
  const Usage usage = service.backend.GetUsage();
  v1::GetServerInfoResponse response;
  response.set_version(TENSOROPS_VERSION);
  response.set_threads(service.threads);
  response.set_vector_target(VectorTarget());
  response.set_memory_used_bytes(service.pool.used());
  response.set_stored_tensors(usage.stored_tensors);
  response.set_stored_bytes(usage.stored_bytes);
  v1::Limits& limits = *response.mutable_limits();
  limits.set_memory_bytes(service.pool.limit());
  limits.set_max_rank(service.limits.max_rank);
  limits.set_max_steps(service.limits.max_steps);
  limits.set_max_message_bytes(service.limits.max_message_bytes);
  limits.set_max_program_bytes(wire::kMaxProgramBytes);
  limits.set_max_attribute_bytes(kMaxAttributeBytes);
  limits.set_max_snapshots(kMaxSnapshots);
  limits.set_max_streams(service.limits.max_streams);
  wire::EncodeDuration(service.limits.idle_timeout, *limits.mutable_idle_timeout());
  wire::EncodeDuration(service.limits.request_id_lifetime, *limits.mutable_request_id_lifetime());
  return wire::Encode(response);
}

}  // namespace

absl::Span<const Method> CatalogMethods() {
  static const Method kMethods[] = {
      {wire::kInferMethod, "Infer", Access::kToken, MakeUnary<Infer>},
      {wire::kListTensorsMethod, "ListTensors", Access::kToken, MakeUnary<ListTensors>},
      {wire::kDeleteTensorMethod, "DeleteTensor", Access::kToken, MakeUnary<DeleteTensor>},
      {wire::kChangeCatalogMethod, "ChangeCatalog", Access::kToken, MakeUnary<ChangeCatalog>},
      {wire::kListSnapshotsMethod, "ListSnapshots", Access::kToken, MakeUnary<ListSnapshots>},
      {wire::kGetServerInfoMethod, "GetServerInfo", Access::kToken, MakeUnary<GetServerInfo>},
  };
  return kMethods;
}

}  // namespace tensorops::server
