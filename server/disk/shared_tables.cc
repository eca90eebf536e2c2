#include "server/disk/shared_tables.h"

#include "core/base/status.h"
#include "server/base/log.h"

namespace tensorops::server {

absl::Status SharedTables::Read(Body body) {
  const absl::MutexLock lock(&mutex_);
  return body(*tables_);
}

absl::Status SharedTables::Write(Body body, bool frees_space) {
  const absl::MutexLock lock(&mutex_);
  if (reserve_released_ && !frees_space) reserve_released_ = !folder_.HoldReserve();
  absl::Status status = WriteOnce(body);
  if (absl::IsResourceExhausted(status) && tables_->database().FoldLog().ok()) {
    status = WriteOnce(body);
  }
  if (absl::IsResourceExhausted(status) && frees_space) {
    folder_.ReleaseReserve();
    reserve_released_ = true;
    status = WriteOnce(body);
  }
  return status;
}

absl::Status SharedTables::WriteOnce(Body body) {
  Tables& tables = *tables_;
  RETURN_IF_ERROR(tables.Transact([&] { return body(tables); }));
  // The commit stands without its count.
  if (const absl::Status status = folder_.RecordCommits(tables.totals().commits); !status.ok()) {
    Log(LogLevel::kWarning, "cannot count a commit", {{"error", status.message()}});
  }
  return absl::OkStatus();
}

}  // namespace tensorops::server
