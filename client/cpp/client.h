// The C++ client.
//
//   std::unique_ptr<Client> client = *Connect({.address = "127.0.0.1:50051"});
//   Request request{.inputs = {{"ids", ids}}};
//   v1::Take& take = *request.message.add_steps()->mutable_take();
//   take.set_operand("@embeddings");
//   take.set_indices("ids");
//   absl::StatusOr<Reply> reply = client->Execute(std::move(request));
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/input.h"
#include "client/cpp/options.h"
#include "client/cpp/reply.h"
#include "client/cpp/transfer.h"
#include "core/base/failure.h"
#include "core/program/program.h"
#include "proto/wire/tensors.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::client {

struct Request {
  // Its own `inputs`, if any, hold their values. A write with no `request_id` is given one.
  v1::ExecuteRequest message;
  // Their memory is read until the reply comes, and is not copied if it is contiguous.
  std::vector<Input> inputs;
  // Optional: takes the outputs, in place of Reply::outputs.
  OutputSink* sink = nullptr;
  // Says that the message's own `request_id` has never been sent before. A refusal then means that
  // the write was not applied, where it would otherwise leave that unknown.
  bool first_try = false;
};

// A request's inputs, with those that its message holds. They are moved out of `request.inputs`.
absl::StatusOr<std::vector<Input>> TakeInputs(Request& request);
absl::StatusOr<wire::InputTypes> InputTypesOf(const Request& request);

// Whether a request was refused for its `if_versions`, and not left in doubt by an earlier try.
bool IsVersionConflict(const absl::Status& status);
// Such a refusal of version 0, as ALREADY_EXISTS.
absl::Status AsNameTaken(const absl::Status& conflict, absl::string_view message);

// Many requests in flight, which take effect and are answered in order. It is for one thread at a
// time, and moves bytes only during its calls.
//
// If the connection drops, the unanswered requests are sent again. Writes are still applied once.
// A repeated read that may have seen a write sent after it is ABORTED. So is a write that had
// failed and then took effect after a later one, with the outcome kApplied.
class Pipeline {
 public:
  virtual ~Pipeline() = default;

  // Never blocks.
  virtual void Send(Request request, absl::Duration timeout) = 0;

  // The oldest request's outcome; or nothing, if `until` comes first or no request is in flight.
  virtual std::optional<absl::StatusOr<Reply>> Receive(absl::Time until) = 0;
};

// The service's calls. Every method is thread-safe. FailureOf(status) gives a failure's cause, and
// says whether a write was applied.
class Client {
 public:
  virtual ~Client() = default;

  virtual absl::StatusOr<Reply> Execute(Request request, const CallOptions& options = {}) = 0;

  // It must not outlive the client.
  virtual std::unique_ptr<Pipeline> OpenPipeline() = 0;

  virtual absl::StatusOr<v1::InferResponse> Infer(Request request,
                                                  const CallOptions& options = {}) = 0;

  virtual absl::StatusOr<v1::ListTensorsResponse> ListPage(const v1::ListTensorsRequest& request,
                                                           const CallOptions& options = {}) = 0;

  virtual absl::Status Delete(v1::DeleteTensorRequest request, const CallOptions& options = {}) = 0;

  // Shards and gateways answer these four with UNIMPLEMENTED.
  virtual absl::Status ChangeCatalog(v1::ChangeCatalogRequest request,
                                     const CallOptions& options = {}) = 0;

  virtual absl::StatusOr<v1::ListSnapshotsResponse> ListSnapshots(
      const CallOptions& options = {}) = 0;

  // Streams the tensors whose names start with `prefix`. The durable ones are all of one instant.
  virtual absl::Status Export(const std::string& prefix, ExportSink& sink,
                              const CallOptions& options = {}) = 0;

  // Stores all the tensors or none. It has no request id, so it is not retried once its last
  // message has gone, and a lost answer leaves its outcome unknown.
  virtual absl::Status Import(const ImportRequest& request, const CallOptions& options = {}) = 0;

  virtual absl::StatusOr<v1::GetServerInfoResponse> Info(const CallOptions& options = {}) = 0;

  // OK if the server is serving. It is not retried.
  virtual absl::Status CheckHealth(const CallOptions& options = {}) = 0;

  // Every stored tensor whose name starts with `prefix`.
  absl::StatusOr<std::vector<v1::StoredTensor>> List(const std::string& prefix,
                                                     const CallOptions& options = {});

  // NOT_FOUND if there is no such "@name".
  absl::StatusOr<v1::StoredTensor> Describe(const Name& name, const CallOptions& options = {});

  // Stores `input` under its "@name". ALREADY_EXISTS if that is taken, unless told to overwrite.
  absl::StatusOr<Reply> Upload(Input input, const UploadOptions& upload = {},
                               const CallOptions& options = {});

  absl::StatusOr<Tensor> Download(const Name& name, const CallOptions& options = {});

  // Adds `rows` to the stored tensor that it names, and returns the first new row's index.
  absl::StatusOr<int64_t> Append(Input rows, const CallOptions& options = {});

  // Cuts the first dimension, or extends it with zeros.
  absl::Status Resize(const Name& name, int64_t rows, const CallOptions& options = {});

  absl::Status ChangeAttributes(const AttributeChange& change, const CallOptions& options = {});

  // Gives each "@name" its new one, all at once.
  absl::Status Rename(const std::map<Name, Name>& names, const CallOptions& options = {});
};

// A client of one server or, if the address is a list, of tensors that are split over those shards.
// It connects at its first call, and keeps a stream open for each concurrent caller. In a child
// that was forked after its parent connected, every call fails at once.
absl::StatusOr<std::unique_ptr<Client>> Connect(const ConnectOptions& options);

// The same, for an address that is not a list.
absl::StatusOr<std::unique_ptr<Client>> ConnectToServer(const ConnectOptions& options);

}  // namespace tensorops::client
