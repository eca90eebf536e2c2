#include "server/store/commit_group.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops::server {
namespace {

// Bounds on how long the first pending, and the readers behind the group, wait for the others.
constexpr size_t kMostRequests = 256;
constexpr int64_t kMostChangedBytes = 6 << 20;

absl::string_view KindName(bool durable) { return durable ? "durable" : "ephemeral"; }

}  // namespace

absl::Status CheckVersions(const Versions& if_versions, Lookup find) {
  for (const auto& [name, wanted] : if_versions) {
    const Version found = find(name).version;
    if (found == wanted) continue;
    const auto describe = [](Version version) {
      return version == kAbsent ? "absent" : absl::StrCat("at version ", version);
    };
    return absl::FailedPreconditionError(absl::StrCat("if_versions: ", Quoted(name), " is ",
                                                      describe(found), ", but must be ",
                                                      describe(wanted)));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> WritesDurably(const Request& request, Lookup find) {
  const Names& written = request.stored.written;
  bool first = false;
  for (const Name& name : written) {
    const StoredTensor stored = find(name);
    const bool durable = stored ? stored.durable() : !request.options.ephemeral;
    if (&name == &written.front()) first = durable;
    if (durable == first) continue;
    return InvalidArgument("a request may write only one kind of tensor, but ",
                           Quoted(written.front()), " is ", KindName(first), " and ", Quoted(name),
                           " is ", KindName(durable));
  }
  return first;
}

bool NeedsUndo(const Request& request, bool durable) {
  const Program& program = request.program;
  if (request.stored.written.empty()) return false;
  if (durable || request.stored.written.size() > 1 || !program.outputs.empty()) return true;
  const Names& last = program.steps.back().results;
  return last.size() != 1 || !IsStored(last.front());
}

void CommitGroup::Run(PendingRequest& pending) {
  requests_.push_back(&pending);
  absl::Status status = pending.caller.Check();
  if (status.ok()) {
    status = CheckVersions(pending.request.options.if_versions,
                           [&](const Name& name) { return Find(name); });
  }
  if (status.ok()) {
    pending.result = pending.is_delete ? Delete(pending) : Execute(pending);
  } else {
    pending.result = status;
  }
}

bool CommitGroup::can_add_writers() const {
  return durable_ && requests_.size() < kMostRequests && changed_bytes_ < kMostChangedBytes;
}

StoredTensor CommitGroup::Find(const Name& name) const {
  const auto staged = staged_.find(name);
  return staged == staged_.end() ? store_.catalog.Find(name) : staged->second;
}

absl::StatusOr<Reply> CommitGroup::Delete(PendingRequest& pending) {
  const Name& name = pending.request.stored.written.front();
  const StoredTensor stored = Find(name);
  if (!stored) return absl::NotFoundError(absl::StrCat("there is no stored tensor ", Quoted(name)));
  staged_[name] = {};
  Record(pending, {}, stored.durable());
  return Reply();
}

absl::StatusOr<Reply> CommitGroup::Execute(PendingRequest& pending) {
  Request& request = pending.request;
  ASSIGN_OR_RETURN(const bool durable,
                   WritesDurably(request, [&](const Name& name) { return Find(name); }));
  Version version = kAbsent;
  if (const int64_t count = std::ssize(request.stored.written); count > 0) {
    ASSIGN_OR_RETURN(version, store_.journal.NewVersions(count, pending.caller));
  }

  Reply reply;
  std::vector<NamedTensor> values;
  values.reserve(request.inputs.size() + request.stored.read_only.size() +
                 request.stored.written.size());
  for (NamedTensor& input : request.inputs) {
    values.push_back(pending.consumes_inputs ? std::move(input) : input);
  }
  for (const Names* names : {&request.stored.read_only, &request.stored.written}) {
    for (const Name& name : *names) {
      const StoredTensor stored = Find(name);
      if (stored) values.push_back({name, stored.storage->tensor});
      reply.versions.emplace_back(name,
                                  names == &request.stored.written ? version++ : stored.version);
    }
  }
  ASSIGN_OR_RETURN(Outcome outcome,
                   RunProgram(request.program, std::move(values), OptionsFor(pending, durable)));

  reply.outputs = std::move(outcome.outputs);
  absl::InlinedVector<StoredTensor, 1> written;
  const absl::Status status = [&] {
    for (StoredWrite& write : outcome.writes) {
      ASSIGN_OR_RETURN(written.emplace_back(), Written(pending, write, durable));
    }
    return Detach(pending, reply);
  }();
  if (!status.ok()) {
    RollBack(outcome.undo_log);
    return status;
  }

  for (size_t i = 0; i < written.size(); ++i) {
    const StoredWrite& write = outcome.writes[i];
    if (!write.in_place) changed_bytes_ += write.tensor.byte_size();
    staged_[write.name] = std::move(written[i]);
  }
  for (size_t i = request.stored.read_only.size(); i < reply.versions.size(); ++i) {
    staged_.at(reply.versions[i].first).version = reply.versions[i].second;
  }
  for (UndoRecord& record : outcome.undo_log) {
    changed_bytes_ += record.footprint.byte_size();
    undo_log_.push_back(std::move(record));
  }
  Record(pending, reply, durable);
  return reply;
}

RunOptions CommitGroup::OptionsFor(const PendingRequest& pending, bool durable) const {
  RunOptions options{.context = {.allocator = pending.allocator,
                                 .threads = &store_.threads,
                                 .interrupt = [&pending] { return pending.caller.Check(); }},
                     .keep_undo_log = NeedsUndo(pending.request, durable || durable_)};
  const auto is_being_downloaded = [&](const Name& name) {
    const StoredTensor stored = Find(name);
    return stored && store_.downloads.AnyOf(*stored.storage->tensor.buffer());
  };
  if (std::ranges::any_of(pending.request.stored.written, is_being_downloaded)) {
    options.before_write = [this](const Name& name, const Footprint& footprint) {
      store_.downloads.BeforeWrite(*Find(name).storage->tensor.buffer(), footprint);
    };
  }
  return options;
}

// Makes the outputs that lie in stored tensors safe from later writes.
absl::Status CommitGroup::Detach(const PendingRequest& pending, Reply& reply) const {
  for (size_t i = 0; i < reply.outputs.size(); ++i) {
    Output& output = reply.outputs[i];
    if (output.stored_in.empty()) continue;
    Tensor& tensor = output.tensor;
    if (tensor.byte_size() <= Downloads::kReservedBytes) {
      const Context context{.allocator = pending.allocator, .threads = &store_.threads};
      ASSIGN_OR_RETURN(tensor, Clone(tensor, context));
    } else {
      reply.sources.resize(reply.outputs.size());
      ASSIGN_OR_RETURN(reply.sources[i], store_.downloads.Open(tensor, *pending.allocator));
      tensor = Tensor(tensor.dtype(), tensor.layout(), nullptr);
    }
    output.stored_in.clear();
  }
  return absl::OkStatus();
}

absl::StatusOr<StoredTensor> CommitGroup::Written(const PendingRequest& pending, StoredWrite& write,
                                                  bool durable) const {
  if (write.in_place) return Find(write.name);
  ContentChecksum checksum;
  if (durable) {
    ASSIGN_OR_RETURN(checksum,
                     ContentChecksum::Allocate(write.tensor.byte_size(), *pending.allocator));
  }
  ASSIGN_OR_RETURN(Reservation bookkeeping, store_.pool.Reserve(Storage::Overhead(write.name)));
  return StoredTensor{std::make_shared<Storage>(
      Storage{write.tensor, !durable, std::move(checksum), std::move(bookkeeping)})};
}

void CommitGroup::Record(PendingRequest& pending, const Reply& reply, bool durable) {
  durable_ |= durable;
  if (!pending.record) return;
  pending.record->time = absl::Now();
  pending.record->versions.clear();
  for (const auto& [name, version] : reply.versions) pending.record->versions.push_back(version);
  if (durable) records_.push_back(*pending.record);
}

Changes CommitGroup::CollectChanges() const {
  absl::flat_hash_map<const Buffer*, std::vector<Footprint>> changed;
  for (const UndoRecord& record : undo_log_)
    changed[record.target.get()].push_back(record.footprint);
  Changes changes{.requests = records_};
  for (const auto& [name, stored] : staged_) {
    if (!stored.durable()) {
      changes.deletes.push_back(name);
      continue;
    }
    const Tensor& tensor = stored.storage->tensor;
    changes.writes.push_back({.row = {name, tensor.type(), stored.version, stored.file},
                              .content = tensor.buffer().get(),
                              .changed = std::move(changed[tensor.buffer().get()])});
  }
  return changes;
}

void CommitGroup::RefreshChecksums(Changes& changes) const {
  const Context context{.threads = &store_.threads};
  for (TensorChange& change : changes.writes) {
    const StoredTensor& stored = staged_.at(change.row.name);
    ContentChecksum& checksum = stored.storage->checksum;
    if (stored.file == 0) {
      checksum.Refresh(*change.content, context);
    } else {
      for (const Footprint& footprint : change.changed) {
        checksum.Refresh(*change.content, footprint, context);
      }
    }
    change.row.content_checksum = checksum.value();
  }
}

void CommitGroup::Commit() {
  if (staged_.empty()) return;
  if (durable_) {
    Changes changes = CollectChanges();
    RefreshChecksums(changes);
    if (const absl::Status status = store_.journal.Commit(changes); !status.ok()) {
      // Even a pending that failed may have failed because of a write that is now undone.
      for (PendingRequest* pending : requests_) pending->result = status;
      RollBack(undo_log_);
      RefreshChecksums(changes);
      return;
    }
    for (const TensorChange& change : changes.writes) {
      staged_.at(change.row.name).file = change.row.file;
    }
  }
  for (const auto& [name, stored] : staged_) {
    const StoredTensor old = store_.catalog.Find(name);
    if (old && old.storage != stored.storage) {
      store_.downloads.Retire(*old.storage->tensor.buffer());
    }
  }
  store_.catalog.Publish(staged_);
}

}  // namespace tensorops::server
