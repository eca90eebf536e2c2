// The database's tables: the catalogue, the patches and the request ids.
//
// Each row has a checksum, and one more row holds the sum of them all, so that a row which is
// changed, lost or doubled shows. For one thread at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/program/stored.h"
#include "server/disk/database.h"
#include "server/disk/folder.h"

namespace tensorops::server {

struct TensorRow {
  Name name;
  TensorType type;
  Version version = kAbsent;
  FileId file = 0;
  uint64_t content_checksum = 0;  // Of the file with all its patches applied.
};

// Bytes to write over a tensor's file: those of `runs`, or of the file `spill` if that is not 0.
struct PatchRow {
  uint64_t id = 0;  // Patches apply in this order.
  FileId file = 0;
  FileId spill = 0;
  uint64_t size = 0;  // Of `runs` or of the spill.
  Bytes runs;
};

// A write that has been applied.
struct RequestRow {
  Hash128 key;  // Of its request_id.
  uint64_t fingerprint = 0;
  absl::Time time;
  absl::InlinedVector<Version, 2> versions;  // In the order of Reply::versions.
};

class Tables {
 public:
  template <typename Row>
  using Visitor = absl::FunctionRef<absl::Status(const Row&)>;

  struct Totals {
    uint64_t commits = 0;
    Version version_ceiling = 0;  // No version or file id has reached it.
    uint64_t next_id = 1;         // Of a patch or a request.
    uint64_t row_sum = 0;
  };

  // Checks the whole database, and changes nothing in an existing one.
  static absl::StatusOr<std::unique_ptr<Tables>> Open(const Folder& folder);

  Database& database() { return *database_; }
  const Totals& totals() const { return totals_; }

  absl::Status ForEachTensor(Visitor<TensorRow> visit);
  absl::Status ForEachRequest(Visitor<RequestRow> visit);
  // The patch with the least id that is at least `first_id`, if there is one.
  absl::Status VisitNextPatch(uint64_t first_id, Visitor<PatchRow> visit);
  absl::StatusOr<FileIds> TensorFiles();

  // Commits and syncs the changes that `body` makes with the methods below.
  absl::Status Transact(absl::FunctionRef<absl::Status()> body);

  // Both return the file that the name had before.
  absl::StatusOr<std::optional<FileId>> PutTensor(const TensorRow& row);
  absl::StatusOr<std::optional<FileId>> DeleteTensor(const Name& name);

  absl::Status AddPatch(PatchRow row);
  absl::Status AddRequest(const RequestRow& row);
  absl::Status DeletePatches(uint64_t last_id);
  // Deletes some of the requests older than `time`, and says whether there were any.
  absl::StatusOr<bool> DeleteRequests(absl::Time time);
  void RaiseVersionCeiling(Version ceiling);

 private:
  explicit Tables(std::unique_ptr<Database> database) : database_(std::move(database)) {}

  absl::Status Create();
  absl::Status Verify(const Folder& folder);
  absl::Status Insert(const char* sql, SqlValues values);
  absl::Status Select(const char* sql, SqlValues parameters, Database::RowCallback on_row);
  absl::Status Delete(const char* sql, SqlValues parameters, Database::RowCallback on_row);

  const std::unique_ptr<Database> database_;
  Totals totals_;
};

}  // namespace tensorops::server
