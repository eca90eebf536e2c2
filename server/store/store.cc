#include "server/store/store.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

// A request with inputs up to this size runs without being sized first. Its inputs are kept, so
// that it can wait for memory and run again.
constexpr int64_t kMostUnplannedInputBytes = 1 << 20;

// 0 if it depends on data.
int64_t KnownBytes(const Inferred& value) {
  return value.type ? ByteSize(*value.type).value_or(0) : 0;
}

absl::Status CheckNames(const Request& request) {
  for (const Name& name : request.stored.written) RETURN_IF_ERROR(CheckStoredName("results", name));
  for (const auto& [name, version] : request.options.if_versions) {
    RETURN_IF_ERROR(CheckStoredName("if_versions", name));
  }
  return absl::OkStatus();
}

// A version that is only checked must not change during the request either.
StoredNames WithChecked(StoredNames names, const Versions& if_versions) {
  for (const auto& [name, version] : if_versions) {
    if (!std::ranges::binary_search(names.written, name)) names.read_only.push_back(name);
  }
  std::ranges::sort(names.read_only);
  names.read_only.erase(std::unique(names.read_only.begin(), names.read_only.end()),
                        names.read_only.end());
  return names;
}

absl::StatusOr<Reply> Replay(const Request& request, const RequestRow& original) {
  if (request.fingerprint != original.fingerprint) {
    return InvalidArgument("request_id ", Quoted(request.options.request_id),
                           " has been used for a different request");
  }
  Reply reply{.replayed = true};
  const Version* version = original.versions.begin();
  for (const Names* names : {&request.stored.read_only, &request.stored.written}) {
    for (const Name& name : *names) {
      if (version != original.versions.end()) reply.versions.emplace_back(name, *version++);
    }
  }
  return reply;
}

}  // namespace

Store::Store(const StoreOptions& options, MemoryPool& pool, ThreadPool& threads)
    : pool_(pool),
      threads_(threads),
      downloads_(pool),
      ids_(options.journal.request_id_lifetime, pool),
      gate_(pool, options.memory_wait,
            {[this] { return catalog_.bytes(); },
             [this](int64_t size) { return downloads_.Shed(size); }}) {}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const StoreOptions& options, MemoryPool& pool,
                                                   ThreadPool& threads) {
  std::unique_ptr<Store> store(new Store(options, pool, threads));
  const auto on_tensor = [&](RecoveredTensor tensor) { return store->Adopt(std::move(tensor)); };
  const auto on_request = [&](const RequestRow& row) {
    store->ids_.Record(row);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(store->journal_,
                   Journal::Open(options.data_dir, options.journal,
                                 {.allocator = &pool, .threads = &threads}, on_tensor, on_request));
  return store;
}

absl::Status Store::Adopt(RecoveredTensor recovered) {
  const TensorRow& row = recovered.row;
  absl::StatusOr<Reservation> bookkeeping = pool_.Reserve(Storage::Overhead(row.name));
  if (!bookkeeping.ok()) return WithContext("raise --memory-limit", bookkeeping.status());
  auto storage = std::make_shared<Storage>(Storage{.tensor = std::move(recovered.tensor),
                                                   .checksum = std::move(recovered.checksum),
                                                   .bookkeeping = *std::move(bookkeeping)});
  catalog_.Publish({{row.name, {std::move(storage), row.version, row.file}}});
  return absl::OkStatus();
}

absl::StatusOr<Plan> Store::Infer(const Request& request, absl::Span<const NamedType> inputs,
                                  const Caller& /*caller*/) {
  RETURN_IF_ERROR(CheckNames(request));
  const auto find = [&](const Name& name) { return catalog_.Find(name); };
  RETURN_IF_ERROR(CheckVersions(request.options.if_versions, find));
  ASSIGN_OR_RETURN(const bool durable, WritesDurably(request, find));
  std::vector<NamedType> values(inputs.begin(), inputs.end());
  for (const Names* names : {&request.stored.read_only, &request.stored.written}) {
    for (const Name& name : *names) {
      if (const StoredTensor stored = find(name)) {
        values.push_back({name, stored.storage->tensor.type()});
      }
    }
  }
  const RunOptions options{.context = {.threads = &threads_},
                           .keep_undo_log = NeedsUndo(request, durable)};
  ASSIGN_OR_RETURN(Plan plan, CheckProgram(request.program, values, options));

  for (const Inferred& output : plan.outputs) {
    if (!IsStored(output.name) && !(output.view && IsStored(output.view->base))) continue;
    plan.memory =
        SaturatingSum(plan.memory, std::min(KnownBytes(output), Downloads::kReservedBytes));
  }
  for (const Inferred& result : plan.results) {
    // A tensor that exists is most often updated in place, and otherwise the pool can make it up.
    if (!durable || !IsStored(result.name) || find(result.name)) continue;
    plan.memory = SaturatingSum(plan.memory, ContentChecksum::MemoryFor(KnownBytes(result)));
  }
  return plan;
}

absl::StatusOr<Admission> Store::Admit(const Request& request, absl::Span<const NamedType> inputs,
                                       int64_t input_bytes, const Caller& caller) {
  if (input_bytes <= kMostUnplannedInputBytes) {
    ASSIGN_OR_RETURN(Reservation memory, gate_.Reserve(input_bytes, caller));
    return Admission{std::move(memory)};
  }
  ids_.Expire();
  // A repeat must succeed even if the tensors have since changed, or memory is short.
  const auto is_repeat = [&]() -> absl::StatusOr<bool> {
    if (request.options.request_id.empty()) return false;
    return ids_.WasApplied(RequestIds::KeyOf(request.options.request_id), caller);
  };
  const auto admit = [&]() -> absl::StatusOr<Admission> {
    ASSIGN_OR_RETURN(const Plan plan, Infer(request, inputs, caller));
    ASSIGN_OR_RETURN(Reservation memory,
                     gate_.Reserve(SaturatingSum(input_bytes, plan.memory), caller));
    return Admission{.memory = std::move(memory), .covers_run = true};
  };
  ASSIGN_OR_RETURN(bool repeat, is_repeat());
  if (!repeat) {
    absl::StatusOr<Admission> admission = admit();
    if (admission.ok()) return admission;
    ASSIGN_OR_RETURN(repeat, is_repeat());
    if (!repeat) return admission;
  }
  ASSIGN_OR_RETURN(Reservation nothing, pool_.Reserve(0));
  return Admission{.memory = std::move(nothing), .repeat = true};
}

absl::StatusOr<Reply> Store::Execute(Request request, Admission admission, const Caller& caller) {
  RETURN_IF_ERROR(CheckNames(request));
  return RunOnce(request, &admission, caller);
}

absl::StatusOr<Reply> Store::Delete(const Name& name, const RequestOptions& options,
                                    uint64_t fingerprint, const Caller& caller) {
  RETURN_IF_ERROR(CheckStoredName("name", name));
  Request request{.stored = {.written = {name}}, .options = options, .fingerprint = fingerprint};
  RETURN_IF_ERROR(CheckNames(request));
  return RunOnce(request, nullptr, caller);
}

// A delete has no admission: it needs no memory, so that it can free some when none is left.
absl::StatusOr<Reply> Store::RunOnce(Request& request, Admission* admission, const Caller& caller) {
  const RequestOptions& options = request.options;
  std::optional<Hash128> key;
  if (!options.request_id.empty()) {
    key = RequestIds::KeyOf(options.request_id);
    ASSIGN_OR_RETURN(const std::optional<RequestRow> original, ids_.Claim(*key, caller));
    if (original) return Replay(request, *original);
  }
  const absl::Cleanup release = [&] {
    if (key) ids_.Release(*key);
  };

  std::optional<StoredNames> widened;
  if (!options.if_versions.empty()) widened = WithChecked(request.stored, options.if_versions);
  PendingRequest pending(widened ? *widened : request.stored, request, caller);
  pending.is_delete = admission == nullptr;
  if (key && !request.stored.written.empty())
    pending.record = RequestRow{*key, request.fingerprint};
  RETURN_IF_ERROR(pending.is_delete ? RunLocked(pending) : RunWithMemory(pending, *admission));
  if (pending.record) ids_.Record(*pending.record);
  return std::move(pending.result);
}

absl::Status Store::RunWithMemory(PendingRequest& pending, Admission& admission) {
  const Request& request = pending.request;
  if (admission.repeat) {
    return RetryLater(absl::AbortedError("the request_id expired while its repeat was arriving"));
  }
  const bool writes = !request.stored.written.empty();
  if (pending.record) RETURN_IF_ERROR(ids_.MakeRoom());
  if (WritesDurably(request, [&](const Name& name) {
        return catalog_.Find(name);
      }).value_or(false)) {
    RETURN_IF_ERROR(journal_->AwaitRoom(pending.caller));
  }
  const auto run_in = [&](Allocator& memory) {
    SheddingAllocator shedding(memory, downloads_);
    pending.allocator = writes ? &shedding : &memory;
    return RunLocked(pending);
  };
  pending.consumes_inputs = admission.covers_run;
  absl::Status status = run_in(admission.memory);
  if (!IsRetryLater(status) || pending.consumes_inputs) return status;

  ids_.Expire();
  std::vector<NamedType> inputs;
  for (const auto& [name, tensor] : request.inputs) inputs.push_back({name, tensor.type()});
  ASSIGN_OR_RETURN(const Plan plan, Infer(request, inputs, pending.caller));
  ASSIGN_OR_RETURN(Reservation memory, gate_.Reserve(plan.memory, pending.caller));
  return run_in(memory);
}

absl::Status Store::RunLocked(PendingRequest& pending) {
  ASSIGN_OR_RETURN(const bool holds, locks_.Acquire(pending, pending.caller));
  if (holds) {
    const StoreContext store{pool_, threads_, *journal_, catalog_, downloads_};
    CommitGroup group(store);
    group.Run(pending);
    if (group.syncs()) pending.caller.will_block();
    while (group.can_add_writers()) {
      LockTable::Ticket* const waiter = locks_.Adopt(pending);
      if (waiter == nullptr) break;
      group.Run(static_cast<PendingRequest&>(*waiter));
    }
    group.Commit();
    locks_.Release(pending);
  }
  return pending.result.status();
}

absl::StatusOr<std::vector<Listing>> Store::List(const Name& prefix, const Name& after, int count,
                                                 const Caller& /*caller*/) {
  return catalog_.List(prefix, after, count);
}

Usage Store::GetUsage() {
  return {.stored_tensors = catalog_.count(),
          .stored_bytes = catalog_.bytes(),
          .waiting_requests = locks_.waiting() + gate_.waiting(),
          .journal_bytes = journal_->size()};
}

}  // namespace tensorops::server
