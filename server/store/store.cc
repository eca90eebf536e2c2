#include "server/store/store.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/disk/manifest.h"
#include "server/format1/migration.h"
#include "server/store/catalog_changes.h"
#include "server/store/exporter.h"
#include "server/store/importer.h"
#include "server/store/reader.h"
#include "server/store/transaction.h"
#include "server/store/write_kind.h"
#include "server/store/writer.h"

namespace tensorops::server {
namespace {

// A request with inputs up to this size runs without being sized first. Its inputs are kept, so
// that it can wait for memory and run again.
constexpr int64_t kMostUnplannedInputBytes = 1 << 20;

// Applying and logging a durable write this large would hold up the small requests behind it.
constexpr int64_t kLeastLongWriteBytes = 128 << 10;

// What is known of a write's id while its inputs arrive. It is the Admission's `id_state`.
struct AdmittedId {
  std::optional<AppliedWrite> original;
  std::shared_ptr<void> pin;
  absl::Time time = absl::Now();
};

// 0 if it depends on data.
int64_t KnownBytes(const Inferred& value) {
  return value.type ? ByteSize(*value.type).value_or(0) : 0;
}

bool IsWriteWithId(const Request& request) {
  return !request.stored.written.empty() && !request.options.request_id.empty();
}

absl::Status CheckNames(const Request& request) {
  for (const Name& name : request.stored.written) RETURN_IF_ERROR(CheckStoredName("results", name));
  for (const auto& [name, version] : request.options.if_versions) {
    RETURN_IF_ERROR(CheckStoredName("if_versions", name));
  }
  return absl::OkStatus();
}

}  // namespace

Store::Store(const StoreOptions& options, MemoryPool& pool, ThreadPool& threads)
    : store_{pool, threads, options.tuning, {options.request_id_lifetime, pool.limit()}},
      gate_(pool, options.memory_wait,
            {[this] { return store_.catalog.bytes(); },
             [this](int64_t size) { return store_.downloads.Shed(size); }}) {}

// Checkpoints call this object, so they must stop first.
Store::~Store() { store_.disk.reset(); }

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const StoreOptions& options, MemoryPool& pool,
                                                   ThreadPool& threads) {
  std::unique_ptr<Store> store(new Store(options, pool, threads));
  RETURN_IF_ERROR(store->Load(options.disk));
  return store;
}

absl::Status Store::Load(const DiskOptions& options) {
  const Context context{.allocator = &store_.pool, .threads = &store_.threads};
  RETURN_IF_ERROR(options.files->MakeFolder(options.data_dir));
  ASSIGN_OR_RETURN(std::unique_ptr<Folder> folder, Folder::Open(options.data_dir, *options.files));
  if (folder->format() == Folder::kNoFormat)
    RETURN_IF_ERROR(InitializeFolder(*folder, options.tuning));
  if (folder->format() == 1) RETURN_IF_ERROR(format1::Migrate(*folder, options.tuning, context));
  ASSIGN_OR_RETURN(Recovered recovered, Recover(*folder, context, [&](const Entry& entry) {
                     store_.ids.Restore(entry);
                   }));
  for (auto& [entry, tensor, attributes] : std::exchange(recovered.tensors, {})) {
    auto storage = Storage::For(entry.name, attributes ? *attributes : Attributes(), store_.pool);
    if (!storage.ok()) return WithContext("raise --memory-limit", storage.status());
    store_.prefaulter.Add(tensor);
    (*storage)->tensor = std::move(tensor);
    (*storage)->id = entry.id;
    store_.catalog.Publish({{entry.name, {*std::move(storage), entry.version}}});
  }
  RETURN_IF_ERROR(ChargeForSnapshots(recovered.inventory));
  RETURN_IF_ERROR(SettleRecovered(*folder, recovered));
  RETURN_IF_ERROR(format1::RemoveOldFiles(*folder));
  store_.disk = std::make_unique<Disk>(std::move(folder), options, std::move(recovered));
  store_.disk->StartThreads(*this, store_.pool);
  return absl::OkStatus();
}

absl::Status Store::ChargeForSnapshots(const Inventory& inventory) {
  const absl::MutexLock lock(&store_.snapshot_memory_mutex);
  for (const auto& snapshot : inventory.snapshots()) {
    absl::StatusOr<Reservation> memory = store_.pool.Reserve(HeapBytes(snapshot->tensors, ""));
    // Folding can make a snapshot's records a little larger, which must not keep a full server
    // down.
    if (!memory.ok()) memory = store_.pool.Reserve(0);
    RETURN_IF_ERROR(memory.status());
    store_.snapshot_memory.emplace(snapshot->entry.name, *std::move(memory));
  }
  return absl::OkStatus();
}

bool Store::ReadDurable(TensorId tensor, Position durable, int64_t offset,
                        absl::Span<std::byte> bytes) {
  store_.catalog.Settle(durable);
  return ReadForCheckpoint(store_, tensor, offset, bytes);
}

absl::StatusOr<Plan> Store::Infer(const Request& request, absl::Span<const NamedType> inputs,
                                  const Caller& /*caller*/) {
  RETURN_IF_ERROR(CheckNames(request));
  StoredNames widened;
  const CatalogView view =
      store_.catalog.Take(NamesToLock(request.stored, request.options.if_versions, widened));
  const auto find = [&](const Name& name) -> auto& { return view.Visible(name); };
  RETURN_IF_ERROR(CheckVersions(request.options.if_versions, find));
  ASSIGN_OR_RETURN(const WriteKind kind,
                   WriteKind::Of(request, UpdatedNamesOf(request.program), find));
  std::vector<NamedType> values(inputs.begin(), inputs.end());
  for (const Names* names : {&request.stored.read_only, &request.stored.written}) {
    for (const Name& name : *names) {
      if (const StoredTensor& stored = find(name))
        values.push_back({name, stored.storage->tensor.type()});
    }
  }
  RunOptions options{.context = {.threads = &store_.threads}, .keep_undo_log = kind.needs_undo};
  // A tensor that grows takes its memory from the pool, and keeps it.
  options.grow = [](Buffer& /*buffer*/, int64_t /*size*/) { return absl::OkStatus(); };
  ASSIGN_OR_RETURN(Plan plan, CheckProgram(request.program, values, options));
  std::vector<NamedTensor> without_bytes;
  for (const NamedType& input : inputs)
    without_bytes.push_back({input.name, Tensor(input.type, BorrowBuffer(nullptr, 0))});
  if (kind.needs_undo && AsBandedUpdate(store_, request.program, without_bytes, find)) {
    options.keep_undo_log = false;
    ASSIGN_OR_RETURN(plan, CheckProgram(request.program, values, options));
  }
  for (const Inferred& output : plan.outputs) {
    if (!IsStored(output.name) && !(output.view && IsStored(output.view->base))) continue;
    plan.memory =
        SaturatingSum(plan.memory, std::min(KnownBytes(output), Downloads::kReservedBytes));
  }
  return plan;
}

absl::StatusOr<Admission> Store::AdmitNew(const Request& request,
                                          absl::Span<const NamedType> inputs, int64_t input_bytes,
                                          const Caller& caller) {
  const bool is_planned = input_bytes > kMostUnplannedInputBytes;
  ASSIGN_OR_RETURN(const Plan plan, is_planned ? Infer(request, inputs, caller) : Plan());
  ASSIGN_OR_RETURN(Reservation memory,
                   gate_.Reserve(SaturatingSum(input_bytes, plan.memory), caller));
  return Admission{.memory = std::move(memory), .covers_run = is_planned};
}

absl::StatusOr<std::optional<AppliedWrite>> Store::FindOriginal(const Request& request,
                                                                const Caller& caller) {
  const RequestEntry id = RequestIds::EntryFor(request.options.request_id);
  ASSIGN_OR_RETURN(std::optional<AppliedWrite> original,
                   store_.ids.Claim(id, request.options.resent_after, caller));
  if (!original) store_.ids.Release(id);
  return original;
}

absl::StatusOr<Admission> Store::Admit(const Request& request, absl::Span<const NamedType> inputs,
                                       int64_t input_bytes, const Caller& caller) {
  if (!IsWriteWithId(request)) return AdmitNew(request, inputs, input_bytes, caller);
  // A repeat must succeed even if the tensors have since changed, or memory is short. So the id is
  // looked up after a refusal, and before one of a large write could make it wait.
  const bool is_large = input_bytes > kMostUnplannedInputBytes;
  AdmittedId id;
  if (is_large) {
    id.pin = store_.ids.Pin(RequestIds::EntryFor(request.options.request_id));
    ASSIGN_OR_RETURN(id.original, FindOriginal(request, caller));
  }
  if (!id.original) {
    absl::StatusOr<Admission> admission = AdmitNew(request, inputs, input_bytes, caller);
    if (admission.ok() && is_large) admission->id_state = std::make_shared<AdmittedId>(id);
    if (admission.ok()) return admission;
    ASSIGN_OR_RETURN(id.original, FindOriginal(request, caller));
    if (!id.original) return WithOutcome(WriteOutcome::kNotApplied, admission.status());
  }
  ASSIGN_OR_RETURN(Reservation nothing, store_.pool.Reserve(0));
  return Admission{
      .memory = std::move(nothing), .repeat = true, .id_state = std::make_shared<AdmittedId>(id)};
}

absl::StatusOr<Reply> Store::Execute(Request request, Admission admission, const Caller& caller) {
  RETURN_IF_ERROR(WithOutcome(WriteOutcome::kNotApplied, CheckNames(request)));
  if (const auto* admitted = static_cast<const AdmittedId*>(admission.id_state.get())) {
    if (admitted->original) return Replay(request, *admitted->original, caller);
    absl::Duration& resent_after = request.options.resent_after;
    if (resent_after > absl::ZeroDuration()) resent_after += absl::Now() - admitted->time;
  }
  if (request.stored.written.empty()) request.options.request_id.clear();
  return WriteOnce(request, caller, [&](const RequestEntry* id) {
    return RunWithMemory(request, admission, id, caller);
  });
}

absl::StatusOr<Reply> Store::Delete(const Name& name, const RequestOptions& options,
                                    uint64_t fingerprint, const Caller& caller) {
  const Request request{
      .stored = {.written = {name}}, .options = options, .fingerprint = fingerprint};
  RETURN_IF_ERROR(WithOutcome(WriteOutcome::kNotApplied, CheckStoredName("name", name)));
  RETURN_IF_ERROR(WithOutcome(WriteOutcome::kNotApplied, CheckNames(request)));
  return WriteOnce(request, caller, [&](const RequestEntry* id) -> absl::StatusOr<Reply> {
    StoredNames widened;
    RETURN_IF_ERROR(RunDelete(store_,
                              NamesToLock(request.stored, request.options.if_versions, widened),
                              options.if_versions, id, caller));
    return Reply();
  });
}

absl::StatusOr<Reply> Store::Change(const CatalogChange& change, const RequestOptions& options,
                                    uint64_t fingerprint, const Caller& caller) {
  const Request request{.options = options, .fingerprint = fingerprint};
  RETURN_IF_ERROR(WithOutcome(WriteOutcome::kNotApplied, CheckNames(request)));
  return WriteOnce(request, caller, [&](const RequestEntry* id) -> absl::StatusOr<Reply> {
    RETURN_IF_ERROR(RunCatalogChange(store_, change, options.if_versions, id, caller));
    return Reply();
  });
}

absl::StatusOr<std::vector<SnapshotListing>> Store::ListSnapshots(const Caller& caller) {
  caller.will_block();
  std::vector<SnapshotListing> listed = store_.disk->ListSnapshots();
  if (store_.disk->AwaitDurable(store_.disk->end()).ok()) return listed;
  // After a failure of the log, only those that were acknowledged are shown.
  const absl::MutexLock lock(&store_.snapshot_memory_mutex);
  std::erase_if(listed, [&](const SnapshotListing& snapshot) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return !store_.snapshot_memory.contains(snapshot.name);
  });
  return listed;
}

absl::StatusOr<std::unique_ptr<Exporter>> Store::Export(const Name& prefix, const Caller& caller) {
  return OpenExport(store_, *this, prefix, caller);
}

absl::StatusOr<std::unique_ptr<Importer>> Store::Import(bool overwrite, const Caller& caller) {
  return OpenImport(store_, overwrite, caller);
}

absl::StatusOr<Reply> Store::WriteOnce(const Request& request, const Caller& caller, IdUser write) {
  const auto write_with = [&](const RequestEntry* id) -> absl::StatusOr<Reply> {
    absl::StatusOr<Reply> reply = write(id);
    if (!reply.ok()) return WithDefaultOutcome(WriteOutcome::kNotApplied, reply.status());
    return reply;
  };
  if (request.options.request_id.empty()) return write_with(nullptr);
  RequestEntry id = RequestIds::EntryFor(request.options.request_id);
  id.fingerprint = request.fingerprint;
  ASSIGN_OR_RETURN(const std::optional<AppliedWrite> original,
                   store_.ids.Claim(id, request.options.resent_after, caller));
  if (original) return Replay(request, *original, caller);
  const absl::Cleanup release = [&] { store_.ids.Release(id); };
  return write_with(&id);
}

absl::StatusOr<Reply> Store::Replay(const Request& request, const AppliedWrite& original,
                                    const Caller& caller) {
  // This fails only for a write whose sync failed, and so is as unknown now as it was then.
  RETURN_IF_ERROR(AwaitSync(store_, original.position, caller));
  if (request.fingerprint != original.fingerprint) {
    return WithFailure(
        InvalidArgument("request_id ", Quoted(request.options.request_id),
                        " has been used for a different request"),
        {.cause = Cause::kRequestIdReused,
         .outcome = WriteOutcome::kNotApplied,
         .applied_version =
             original.versions.empty() ? kAbsent : std::ranges::max(original.versions)});
  }
  Reply reply{.replayed = true};
  const Version* version = original.versions.begin();
  for (const Names* names : {&request.stored.read_only, &request.stored.written}) {
    for (const Name& name : *names) {
      if (version != original.versions.end()) reply.versions.emplace_back(name, *version++);
    }
  }
  reply.first_rows.assign(version, original.versions.end());
  return reply;
}

absl::StatusOr<Reply> Store::RunWithMemory(Request& request, Admission& admission,
                                           const RequestEntry* id, const Caller& caller) {
  const Names& written = request.stored.written;
  if (!written.empty()) {
    const StoredTensor first = store_.catalog.Find(written.front());
    if (first ? first.durable() : !request.options.ephemeral) {
      if (caller.held_bytes >= kLeastLongWriteBytes) caller.will_block();
      RETURN_IF_ERROR(store_.disk->AwaitRoom(caller));
    }
  }
  StoredNames widened;
  const StoredNames& names = NamesToLock(request.stored, request.options.if_versions, widened);
  const auto run_in = [&](Allocator& memory) {
    if (written.empty())
      return RunRead(store_, {request, names, caller, memory, admission.covers_run});
    SheddingAllocator shedding(memory, store_.downloads);
    return RunWrite(store_, {request, names, caller, shedding, admission.covers_run}, id);
  };
  absl::StatusOr<Reply> reply = run_in(admission.memory);
  if (!IsRetryLater(reply.status()) || admission.covers_run) return reply;

  std::vector<NamedType> inputs;
  inputs.reserve(request.inputs.size());
  for (const auto& [name, tensor] : request.inputs) inputs.push_back({name, tensor.type()});
  ASSIGN_OR_RETURN(const Plan plan, Infer(request, inputs, caller));
  ASSIGN_OR_RETURN(Reservation memory, gate_.Reserve(plan.memory, caller));
  return run_in(memory);
}

absl::StatusOr<std::vector<Listing>> Store::List(const Name& prefix, const Name& after, int count,
                                                 const Caller& /*caller*/) {
  return store_.catalog.List(prefix, after, count);
}

Usage Store::GetUsage() {
  Usage usage{.stored_tensors = store_.catalog.count(),
              .stored_bytes = store_.catalog.bytes(),
              .waiting_requests =
                  store_.writer_locks.waiting() + store_.memory_locks.waiting() + gate_.waiting(),
              .request_id_bytes = store_.ids.bytes()};
  store_.disk->AddUsage(usage);
  return usage;
}

}  // namespace tensorops::server
