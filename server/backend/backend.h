// What the RPC layer needs of whatever holds the tensors. Every method is thread-safe, and may
// block after it has called Caller::will_block.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/program/program.h"
#include "core/program/stored.h"
#include "core/tensor/memory_pool.h"
#include "server/backend/catalog_change.h"
#include "server/base/caller.h"

namespace tensorops::server {

struct Request {
  Program program;
  StoredNames stored;  // Of `program`.
  RequestOptions options;
  uint64_t fingerprint = 0;  // A hash of the whole request. It is set only for a write with an id.
  std::vector<NamedTensor> inputs;
  bool inputs_are_streamed = false;  // All their values are in the payload.
  bool accepts_unsynced = false;     // The caller will call Reply::await_sync.
};

// Takes a request's payload as it arrives.
class InputStream {
 public:
  virtual ~InputStream() = default;
  virtual absl::Status Append(absl::Span<const std::byte> bytes) = 0;
};

// Leave to receive a request's inputs.
struct Admission {
  Reservation memory;  // The inputs go here.

  // `memory` has room for the run as well, which may then consume the inputs.
  bool covers_run = false;

  // The id has been applied, so only the fingerprint matters and `memory` has no room for inputs.
  bool repeat = false;

  // Optional, if the inputs are streamed: takes them, in place of Request::inputs.
  std::unique_ptr<InputStream> stream;
  // Optional: what the backend must keep of the request's id while the inputs arrive.
  std::shared_ptr<void> id_state;
};

// An output's bytes, made only as fast as they are sent.
class BlockSource {
 public:
  virtual ~BlockSource() = default;

  // The next bytes, in a buffer that is the caller's. Not to be called past the end.
  virtual absl::StatusOr<BufferPtr> Next() = 0;
};

struct Reply {
  std::vector<Output> outputs;

  // Empty, or one for each output. Where it is set, the output's tensor has a type and no buffer.
  std::vector<std::shared_ptr<BlockSource>> sources;

  Versions versions;
  absl::InlinedVector<int64_t, 1> first_rows;
  bool replayed = false;

  // Set only with Request::accepts_unsynced, for a write that is logged but not yet durable. It
  // must be called once, on any thread, and the reply holds only if it succeeds. So one thread can
  // wait for many writes.
  std::function<absl::Status()> await_sync;
};

// The tensors of ExportTensors, made only as fast as they are sent.
class Exporter {
 public:
  virtual ~Exporter() = default;

  // Gives the next tensors and bytes, each up to about 1 MiB. False if these are the last.
  virtual absl::StatusOr<bool> Next(std::vector<Listing>& tensors, std::string& bytes) = 0;
};

// Takes the tensors of ImportTensors. Nothing is stored unless Commit succeeds.
class Importer {
 public:
  virtual ~Importer() = default;

  virtual absl::Status Announce(Listing tensor) = 0;
  virtual absl::Status Append(absl::Span<const std::byte> bytes) = 0;
  virtual absl::Status Commit() = 0;
};

struct Usage {
  int64_t stored_tensors = 0;
  int64_t stored_bytes = 0;
  int64_t waiting_requests = 0;
  int64_t log_bytes = 0;  // What a restart would replay.
  int64_t disk_bytes = 0;
  int64_t written_bytes = 0;  // To disk, since the start.
  int64_t request_id_bytes = 0;
  absl::Duration throttled;  // How long writers have waited for checkpoints, in all.
  bool checkpoints_fail = false;
  int64_t snapshots = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Sets memory aside, waiting briefly if need be.
  virtual absl::StatusOr<Reservation> Reserve(int64_t size, const Caller& caller) = 0;

  // Sets memory aside for a request whose inputs have not arrived, or refuses it early.
  virtual absl::StatusOr<Admission> Admit(const Request& request,
                                          absl::Span<const NamedType> inputs, int64_t input_bytes,
                                          const Caller& caller) = 0;

  virtual absl::StatusOr<Reply> Execute(Request request, Admission admission,
                                        const Caller& caller) = 0;

  virtual absl::StatusOr<Plan> Infer(const Request& request, absl::Span<const NamedType> inputs,
                                     const Caller& caller) = 0;

  // The reply has no outputs.
  virtual absl::StatusOr<Reply> Delete(const Name& name, const RequestOptions& options,
                                       uint64_t fingerprint, const Caller& caller) = 0;

  // The first `count` names that start with `prefix` and sort after `after`.
  virtual absl::StatusOr<std::vector<Listing>> List(const Name& prefix, const Name& after,
                                                    int count, const Caller& caller) = 0;

  // The reply has no outputs.
  virtual absl::StatusOr<Reply> Change(const CatalogChange& change, const RequestOptions& options,
                                       uint64_t fingerprint, const Caller& caller) = 0;
  virtual absl::StatusOr<std::vector<SnapshotListing>> ListSnapshots(const Caller& caller) = 0;

  // `caller` must outlive the result.
  virtual absl::StatusOr<std::unique_ptr<Exporter>> Export(const Name& prefix,
                                                           const Caller& caller) = 0;
  virtual absl::StatusOr<std::unique_ptr<Importer>> Import(bool overwrite,
                                                           const Caller& caller) = 0;

  virtual Usage GetUsage() = 0;

  // False once a failure of the disk has stopped durable writes until a restart.
  virtual bool takes_writes() const { return true; }
};

}  // namespace tensorops::server
