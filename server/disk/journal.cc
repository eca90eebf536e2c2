#include "server/disk/journal.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/disk/patch.h"

namespace tensorops::server {
namespace {

// One synced commit sets this many versions aside.
constexpr Version kVersionsAtOnce = Version{1} << 28;

// A new tensor up to this size is one patch, which spares it the syncs of a file and a folder.
constexpr int64_t kMostPatchedNewBytes = kMaxPatchBytes / 2;

// Past this, a change goes to a file of its own, so that other writers do not wait for it.
constexpr int64_t kMostBytesInDatabase = 8 << 20;

// About what a request id takes in the database.
constexpr int64_t kRequestRowBytes = 64;

}  // namespace

// One call of Commit.
class Journal::Entry {
 public:
  Entry(Changes& changes, const Folder& folder)
      : changes_(changes), folder_(folder), forms_(changes.writes.size()) {}

  // Writes and syncs what is too large for the database. Each write may use one id from `ids` on.
  absl::Status WriteFiles(FileId ids) {
    for (size_t i = 0; i < forms_.size(); ++i) {
      RETURN_IF_ERROR(WriteFile(changes_.writes[i], ids + i, forms_[i]));
    }
    return new_files_.empty() ? absl::OkStatus() : SyncFolder(folder_.files_path());
  }

  absl::Status WriteRows(Tables& tables) {
    old_files_.clear();
    journal_bytes_ = kRequestRowBytes * std::ssize(changes_.requests);
    for (const Name& name : changes_.deletes) {
      ASSIGN_OR_RETURN(const std::optional<FileId> old_file, tables.DeleteTensor(name));
      if (old_file) old_files_.push_back(*old_file);
    }
    for (size_t i = 0; i < forms_.size(); ++i) {
      const TensorChange& change = changes_.writes[i];
      ASSIGN_OR_RETURN(const std::optional<FileId> old_file, tables.PutTensor(change.row));
      if (old_file && old_file != change.row.file) old_files_.push_back(*old_file);
      RETURN_IF_ERROR(WritePatches(change, forms_[i], tables));
    }
    for (const RequestRow& request : changes_.requests) RETURN_IF_ERROR(tables.AddRequest(request));
    return absl::OkStatus();
  }

  void RemoveOldFiles() const {
    for (const FileId file : old_files_) folder_.Remove(file);
  }

  void RemoveNewFiles() const {
    for (const FileId file : new_files_) folder_.Remove(file);
  }

  bool only_deletes() const { return changes_.writes.empty(); }
  int64_t journal_bytes() const { return journal_bytes_; }

  std::optional<absl::Status> result;  // Guarded by the journal's mutex.

 private:
  struct Form {
    enum { kPatches, kWholePatch, kWholeFile, kSpill } kind = kPatches;
    PatchRow spill;
  };

  absl::Status WriteFile(TensorChange& change, FileId id, Form& form) {
    const Buffer& content = *change.content;
    const bool is_new = change.row.file == 0;
    const int64_t size = is_new ? content.size() : EncodedSizeBound(change.changed);
    if (!is_new && size <= kMostBytesInDatabase) return absl::OkStatus();
    if (size <= kMostPatchedNewBytes) {
      change.row.file = id;
      form.kind = Form::kWholePatch;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const File file, File::Open(folder_.PathOf(id), O_WRONLY | O_CREAT | O_EXCL));
    new_files_.push_back(id);
    // A spill is written twice, once now and once by a checkpoint.
    if (size >= content.size() / 2) {
      change.row.file = id;
      form.kind = Form::kWholeFile;
      RETURN_IF_ERROR(file.Write(0, Bytes(content.data(), content.size())));
    } else {
      form = {Form::kSpill, {.file = change.row.file, .spill = id}};
      ASSIGN_OR_RETURN(form.spill.size, WriteSpill(content, change.changed, file));
    }
    return file.Sync();
  }

  absl::Status WritePatches(const TensorChange& change, const Form& form, Tables& tables) {
    const auto add_row = [&](const PatchRow& row) {
      journal_bytes_ += static_cast<int64_t>(row.size);
      return tables.AddPatch(row);
    };
    const auto add = [&](Bytes runs) {
      return add_row({.file = change.row.file, .size = runs.size(), .runs = runs});
    };
    switch (form.kind) {
      case Form::kPatches:
        return EncodePatches(*change.content, change.changed, add);
      case Form::kWholePatch:
        return EncodePatches(*change.content, add);
      case Form::kSpill:
        return add_row(form.spill);
      case Form::kWholeFile:
        break;
    }
    return absl::OkStatus();
  }

  Changes& changes_;
  const Folder& folder_;
  std::vector<Form> forms_;  // One for each write.
  std::vector<FileId> new_files_;
  std::vector<FileId> old_files_;
  int64_t journal_bytes_ = 0;
};

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(
    const Path& path, const JournalOptions& options, const Context& context,
    absl::FunctionRef<absl::Status(RecoveredTensor)> on_tensor,
    Tables::Visitor<RequestRow> on_request) {
  ASSIGN_OR_RETURN(Folder folder, Folder::Open(path));
  ASSIGN_OR_RETURN(std::unique_ptr<Tables> tables, Tables::Open(folder));
  ASSIGN_OR_RETURN(Recovered recovered, Recover(folder, *tables, context));
  for (RecoveredTensor& tensor : recovered.tensors) RETURN_IF_ERROR(on_tensor(std::move(tensor)));
  int64_t backlog = recovered.patch_bytes;
  RETURN_IF_ERROR(tables->ForEachRequest([&](const RequestRow& row) {
    backlog += kRequestRowBytes;
    return on_request(row);
  }));

  tables->database().AllowRepairs();
  RETURN_IF_ERROR(folder.Prepare(recovered.files));
  // Starting from the clock keeps an emptied or restored folder from repeating old versions.
  const auto now = static_cast<Version>(std::max<int64_t>(absl::ToUnixMicros(absl::Now()), 1));
  const Version first_version = std::max(tables->totals().version_ceiling, now);
  return std::unique_ptr<Journal>(
      new Journal(std::move(folder), std::move(tables), first_version, options, backlog));
}

Journal::Journal(Folder folder, std::unique_ptr<Tables> tables, Version first_version,
                 const JournalOptions& options, int64_t backlog)
    : tables_(std::move(folder), std::move(tables)),
      options_(options),
      next_version_(first_version),
      checkpointer_(tables_, options, backlog) {}

absl::StatusOr<Version> Journal::NewVersions(int64_t count, const Caller& caller) {
  const Version first = next_version_.fetch_add(count);
  const Version end = first + count;
  if (end <= version_ceiling_) return first;
  caller.will_block();
  RETURN_IF_ERROR(tables_.Write([&](Tables& tables) {
    tables.RaiseVersionCeiling(end + kVersionsAtOnce);
    return absl::OkStatus();
  }));
  // If a racing writer's higher ceiling is lost here, it is only raised again sooner.
  version_ceiling_ = end + kVersionsAtOnce;
  return first;
}

absl::Status Journal::Commit(Changes& changes) {
  Entry entry(changes, tables_.folder());
  if (!changes.writes.empty()) {
    ASSIGN_OR_RETURN(const FileId ids, NewVersions(std::ssize(changes.writes), {}));
    if (absl::Status status = entry.WriteFiles(ids); !status.ok()) {
      entry.RemoveNewFiles();
      return status;
    }
  }
  {
    const absl::MutexLock lock(&mutex_);
    queue_.push_back(&entry);
    while (committing_ && !entry.result) committed_.Wait(&mutex_);
    if (!entry.result) {
      committing_ = true;
      const std::vector<Entry*> group = std::exchange(queue_, {});
      mutex_.Unlock();
      CommitTogether(group);
      mutex_.Lock();
      committing_ = false;
      committed_.SignalAll();
    }
  }
  const absl::Status& status = *entry.result;
  if (status.ok()) {
    entry.RemoveOldFiles();
    checkpointer_.AddBacklog(entry.journal_bytes());
  } else if (absl::IsResourceExhausted(status)) {
    entry.RemoveNewFiles();
  }
  return status;
}

void Journal::CommitTogether(absl::Span<Entry* const> entries) {
  const absl::Time start = absl::Now();
  const absl::Status status = tables_.Write(
      [&](Tables& tables) {
        for (Entry* entry : entries) RETURN_IF_ERROR(entry->WriteRows(tables));
        return absl::OkStatus();
      },
      std::ranges::all_of(entries, &Entry::only_deletes));
  if (status.ok()) options_.on_sync(absl::Now() - start);
  if (absl::IsResourceExhausted(status) && entries.size() > 1) {
    // The smaller ones may fit.
    for (Entry* const& entry : entries) CommitTogether({&entry, 1});
    return;
  }
  const absl::MutexLock lock(&mutex_);
  for (Entry* entry : entries) entry->result = status;
}

}  // namespace tensorops::server
