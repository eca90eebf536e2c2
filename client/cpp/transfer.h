// Many whole tensors as one stream: the two ends of Client::Export and Client::Import.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/program/stored.h"
#include "proto/wire/payload.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::client {

// Takes an export's tensors one after another, in the order of their names.
class ExportSink {
 public:
  virtual ~ExportSink() = default;

  // The connection dropped and the export starts over, so the sink must discard all that it has.
  virtual absl::Status Restart() = 0;

  virtual absl::Status BeginTensor(const Listing& tensor) = 0;
  // The next of that tensor's row-major bytes.
  virtual absl::Status Append(wire::Bytes bytes) = 0;
  virtual absl::Status EndTensor() = 0;
};

struct ImportRequest {
  std::vector<Listing> tensors;  // Their versions are ignored.
  // Fills `bytes` from the row-major bytes of `tensors[tensor]`, starting at `offset`. It is called
  // in order, and a retry starts over.
  std::function<absl::Status(size_t tensor, int64_t offset, absl::Span<std::byte> bytes)> read;
  bool overwrite = false;
};

// Splits the messages of one try of an export by tensor.
class ExportReader {
 public:
  explicit ExportReader(ExportSink& sink) : sink_(sink) {}

  absl::Status Add(const v1::ExportTensorsResponse& message);
  // Fails if a tensor lacks some of its bytes.
  absl::Status CheckWhole() const;

 private:
  ExportSink& sink_;
  std::deque<Listing> announced_;  // Not yet begun.
  int64_t missing_bytes_ = 0;      // Of the tensor that has begun.
};

// Cuts one try of an import into messages.
class ImportWriter {
 public:
  explicit ImportWriter(const ImportRequest& request) : request_(request) {}

  // Fills in the next message, and returns its payload. The last message has `commit`.
  absl::StatusOr<wire::Chunk> Next(v1::ImportTensorsRequest& message);

 private:
  const ImportRequest& request_;
  size_t next_tensor_ = 0;
  int64_t bytes_done_ = 0;  // Of that tensor.
};

}  // namespace tensorops::client
