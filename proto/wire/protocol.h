// The names and numbers that client and server agree on.
#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace tensorops::wire {

inline constexpr char kServiceName[] = "tensorops.v1.TensorOps";
inline constexpr char kExecuteMethod[] = "/tensorops.v1.TensorOps/Execute";
inline constexpr char kSessionMethod[] = "/tensorops.v1.TensorOps/Session";
inline constexpr char kInferMethod[] = "/tensorops.v1.TensorOps/Infer";
inline constexpr char kListTensorsMethod[] = "/tensorops.v1.TensorOps/ListTensors";
inline constexpr char kDeleteTensorMethod[] = "/tensorops.v1.TensorOps/DeleteTensor";
inline constexpr char kChangeCatalogMethod[] = "/tensorops.v1.TensorOps/ChangeCatalog";
inline constexpr char kListSnapshotsMethod[] = "/tensorops.v1.TensorOps/ListSnapshots";
inline constexpr char kExportTensorsMethod[] = "/tensorops.v1.TensorOps/ExportTensors";
inline constexpr char kImportTensorsMethod[] = "/tensorops.v1.TensorOps/ImportTensors";
inline constexpr char kGetServerInfoMethod[] = "/tensorops.v1.TensorOps/GetServerInfo";
inline constexpr char kHealthCheckMethod[] = "/grpc.health.v1.Health/Check";

inline constexpr char kDefaultAddress[] = "127.0.0.1:50051";

// Metadata keys. A token travels as "authorization: Bearer TOKEN".
inline constexpr char kReasonKey[] = "tensorops-reason";
inline constexpr char kErrorKey[] = "tensorops-error-bin";
inline constexpr char kAuthorizationKey[] = "authorization";
inline constexpr char kBearerPrefix[] = "Bearer ";

// The most payload in one message.
inline constexpr int64_t kChunkBytes = 1 << 20;

// The most that a request holds besides its inputs' values. Parsing multiplies these bytes.
inline constexpr int64_t kMaxProgramBytes = 1 << 20;

// The most tensors in one page of a listing. With the longest names and shapes, a page still fits
// a default client's message limit.
inline constexpr int kMaxPageSize = 1000;
// A page ends once its attributes pass this.
inline constexpr int64_t kMaxPageAttributeBytes = 1 << 20;

// Either side pings a silent peer this often, and drops it if no answer comes in time. The server
// accepts pings as often as kMinPingInterval, with or without open calls.
inline constexpr absl::Duration kKeepaliveTime = absl::Seconds(20);
inline constexpr absl::Duration kKeepaliveTimeout = absl::Seconds(20);
inline constexpr absl::Duration kMinPingInterval = absl::Seconds(1);
static_assert(kMinPingInterval < kKeepaliveTime, "or the server would drop our own clients");

}  // namespace tensorops::wire
