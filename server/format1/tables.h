// The tables of format 1: the catalogue, the patches and the request ids.
//
// Each row starts with a checksum, and one more row holds the sum of them all, so that a row which
// is changed, lost or doubled shows.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/disk/entries.h"
#include "server/format1/database.h"

namespace tensorops::server::format1 {

struct TensorRow {
  TensorEntry entry;              // Its id is the number of the tensor's file.
  uint64_t content_checksum = 0;  // Of the file with all its patches applied.
};

// Bytes to write over a tensor's file: those of `runs`, or of the file `spill` if that is not 0.
struct PatchRow {
  FileId file = 0;
  FileId spill = 0;
  uint64_t size = 0;  // Of `runs` or of the spill.
  Bytes runs;
};

class Tables {
 public:
  template <typename Row>
  using Visitor = absl::FunctionRef<absl::Status(const Row&)>;

  // Checks the whole database.
  static absl::StatusOr<Tables> Open(const Folder& folder);

  const Path& path() const { return database_.path(); }
  Version version_ceiling() const { return version_ceiling_; }

  absl::Status ForEachTensor(Visitor<TensorRow> visit) const;
  absl::Status ForEachPatch(Visitor<PatchRow> visit) const;  // In the order that they apply.
  absl::Status ForEachRequest(Visitor<RequestEntry> visit) const;

 private:
  absl::Status Verify(uint64_t least_commits);
  absl::Status Select(const char* sql, Database::RowCallback on_row) const;

  Database database_;
  Version version_ceiling_ = 0;
};

}  // namespace tensorops::server::format1
