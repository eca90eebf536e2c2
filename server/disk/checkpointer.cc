#include "server/disk/checkpointer.h"

#include <fcntl.h>

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/base/log.h"
#include "server/disk/patch.h"

namespace tensorops::server {
namespace {

// Writers wait at this many times the size that starts a checkpoint.
constexpr int64_t kBacklogFactor = 4;

constexpr size_t kMostOpenFiles = 64;
constexpr absl::Duration kRetryInterval = absl::Seconds(1);

// Deleting a patch reads it, and commits wait meanwhile, so only this much goes at a time.
constexpr uint64_t kBytesDeletedAtOnce = 8 << 20;

// One checkpoint, of the patches that were committed before it began.
class Pass {
 public:
  explicit Pass(SharedTables& tables) : tables_(tables), folder_(tables.folder()) {}

  absl::Status Begin() {
    return tables_.Read([&](Tables& tables) {
      end_id_ = tables.totals().next_id;
      ASSIGN_OR_RETURN(live_, tables.TensorFiles());
      return absl::OkStatus();
    });
  }

  // False when there are no more.
  absl::StatusOr<bool> ApplyNext() {
    PatchRow row{.id = end_id_};
    RETURN_IF_ERROR(tables_.Read([&](Tables& tables) {
      return tables.VisitNextPatch(next_id_, [&](const PatchRow& found) {
        row = found;
        runs_.assign(found.runs.begin(), found.runs.end());
        return absl::OkStatus();
      });
    }));
    if (row.id >= end_id_) return false;
    if (live_.contains(row.file)) RETURN_IF_ERROR(Apply(row));
    if (row.spill != 0) spills_.push_back(row.spill);
    next_id_ = row.id + 1;
    if (last_ids_.empty() || part_bytes_ >= kBytesDeletedAtOnce) {
      last_ids_.emplace_back();
      part_bytes_ = 0;
    }
    last_ids_.back() = row.id;
    part_bytes_ += runs_.size();
    return true;
  }

  absl::Status Finish() {
    RETURN_IF_ERROR(SyncOpenFiles());
    RETURN_IF_ERROR(SyncFolder(folder_.files_path()));
    for (const uint64_t last_id : last_ids_) {
      RETURN_IF_ERROR(tables_.Write([&](Tables& tables) { return tables.DeletePatches(last_id); },
                                    /*frees_space=*/true));
    }
    for (const FileId spill : spills_) folder_.Remove(spill);
    // A tensor that was deleted meanwhile may have had its file made again.
    RETURN_IF_ERROR(Begin());
    for (const FileId file : written_) {
      if (!live_.contains(file)) folder_.Remove(file);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Apply(const PatchRow& row) {
    if (!open_.contains(row.file)) {
      if (open_.size() == kMostOpenFiles) RETURN_IF_ERROR(SyncOpenFiles());
      ASSIGN_OR_RETURN(open_[row.file], File::Open(folder_.PathOf(row.file), O_RDWR | O_CREAT));
      written_.insert(row.file);
    }
    const auto apply = [&](Bytes patch) { return ApplyPatch(patch, open_[row.file]); };
    if (row.spill == 0) return apply(runs_);
    return ReadSpill(folder_.PathOf(row.spill), static_cast<int64_t>(row.size), apply);
  }

  absl::Status SyncOpenFiles() {
    for (const auto& [id, file] : open_) RETURN_IF_ERROR(file.Sync());
    open_.clear();
    return absl::OkStatus();
  }

  SharedTables& tables_;
  const Folder& folder_;
  uint64_t next_id_ = 0;
  uint64_t end_id_ = 0;
  FileIds live_;
  FileIds written_;
  absl::flat_hash_map<FileId, File> open_;
  std::vector<std::byte> runs_;
  std::vector<FileId> spills_;
  std::vector<uint64_t> last_ids_;  // Of each part that is deleted at once.
  uint64_t part_bytes_ = 0;
};

}  // namespace

Checkpointer::Checkpointer(SharedTables& tables, JournalOptions options, int64_t backlog)
    : tables_(tables),
      options_(std::move(options)),
      backlog_(backlog),
      thread_([this] { Loop(); }) {}

Checkpointer::~Checkpointer() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    due_.Signal();
  }
  thread_.join();
}

int64_t Checkpointer::backlog() const {
  const absl::MutexLock lock(&mutex_);
  return backlog_;
}

void Checkpointer::AddBacklog(int64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  backlog_ += bytes;
  if (backlog_ >= options_.checkpoint_bytes && failure_.ok()) due_.Signal();
}

absl::Status Checkpointer::AwaitRoom(const Caller& caller) {
  const absl::MutexLock lock(&mutex_);
  while (backlog_ / kBacklogFactor >= options_.checkpoint_bytes) {
    if (!failure_.ok()) return WithContext("the journal is full, and checkpoints fail", failure_);
    RETURN_IF_ERROR(caller.Wait(done_, mutex_));
  }
  return absl::OkStatus();
}

void Checkpointer::Loop() {
  const absl::MutexLock lock(&mutex_);
  while (!stopping_) {
    if (backlog_ < options_.checkpoint_bytes) {
      due_.Wait(&mutex_);
      continue;
    }
    const int64_t covered = backlog_;
    mutex_.Unlock();
    const absl::Status status = Checkpoint();
    mutex_.Lock();
    if (stopping_) break;
    if (!status.ok() && status != failure_) {
      Log(LogLevel::kError, "checkpoint failed", {{"error", status.message()}});
    }
    failure_ = status;
    if (status.ok()) backlog_ -= covered;
    done_.SignalAll();
    if (!status.ok()) due_.WaitWithTimeout(&mutex_, kRetryInterval);
  }
}

absl::Status Checkpointer::CheckStopping() const {
  const absl::MutexLock lock(&mutex_);
  return stopping_ ? absl::CancelledError("the server is stopping") : absl::OkStatus();
}

absl::Status Checkpointer::Checkpoint() {
  const absl::Time start = absl::Now();
  Pass pass(tables_);
  RETURN_IF_ERROR(pass.Begin());
  for (bool more = true; more;) {
    RETURN_IF_ERROR(CheckStopping());
    ASSIGN_OR_RETURN(more, pass.ApplyNext());
  }
  RETURN_IF_ERROR(pass.Finish());
  for (bool more = true; more;) {
    RETURN_IF_ERROR(tables_.Write([&](Tables& tables) {
      ASSIGN_OR_RETURN(more, tables.DeleteRequests(start - options_.request_id_lifetime));
      return absl::OkStatus();
    }));
  }
  options_.on_checkpoint(absl::Now() - start);
  return absl::OkStatus();
}

}  // namespace tensorops::server
