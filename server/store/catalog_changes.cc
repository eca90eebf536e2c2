#include "server/store/catalog_changes.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/disk/snapshot_reader.h"
#include "server/store/load_from_disk.h"
#include "server/store/transaction.h"

namespace tensorops::server {
namespace {

constexpr size_t kMaxSnapshotNameBytes = 256;

absl::Status NoSuchSnapshot(const std::string& name) {
  return WithCause(Cause::kNoSuchSnapshot,
                   absl::NotFoundError(absl::StrCat("there is no snapshot ", Quoted(name))));
}

// One operator for each kind of change.
class CatalogChanger {
 public:
  CatalogChanger(StoreContext& store, const Versions& if_versions, const RequestEntry* id,
                 const Caller& caller)
      : store_(store), if_versions_(if_versions), id_(id), caller_(caller) {}

  absl::Status operator()(const Rename& rename) const {
    if (rename.names.empty())
      return InvalidArgument("names is empty, so there is nothing to rename");
    absl::btree_map<Name, const Name*>
        sources;  // By name afterwards. Null for one that is left free.
    for (const auto& [from, to] : rename.names) {
      RETURN_IF_ERROR(CheckStoredName("names", from));
      RETURN_IF_ERROR(CheckStoredName("names", to));
      sources.try_emplace(from, nullptr);
      if (std::exchange(sources[to], &from) != nullptr)
        return InvalidArgument("two tensors cannot both be renamed to ", Quoted(to));
    }
    const Names names = std::ranges::to<Names>(sources | std::views::keys);
    return InTransaction(names, [&](Transaction& transaction) {
      absl::flat_hash_set<absl::string_view> freed;
      for (const auto& [from, to] : rename.names) {
        if (!transaction.Find(from)) return NoSuchTensor(from);
        freed.insert(from);
      }
      ASSIGN_OR_RETURN(Version version, store_.disk->NewVersions(std::ssize(names), caller_));
      Changes changes;
      for (const auto& [name, source] : sources) {
        if (transaction.Find(name) && !freed.contains(name)) {
          return absl::AlreadyExistsError(absl::StrCat(
              Quoted(name), " exists already; rename it in the same call, or delete it first"));
        }
        StoredTensor& stored = changes.emplace_back(name, StoredTensor()).second;
        if (source == nullptr) continue;
        stored = {transaction.Find(*source).storage, version++};
        if (transaction.Find(name).durable() && !stored.durable()) {
          return InvalidArgument(Quoted(*source), " is ephemeral, so ", Quoted(name),
                                 " would be gone after a restart; copy it to a durable tensor "
                                 "first, or rename in two calls");
        }
        if (name.size() <= source->size()) continue;
        // A longer name takes more memory.
        ASSIGN_OR_RETURN(const auto charged, Storage::For(name, {}, store_.pool));
        stored.storage = std::make_shared<Storage>(*stored.storage);
        stored.storage->bookkeeping = charged->bookkeeping;
      }
      const bool is_logged =
          std::ranges::any_of(changes | std::views::values, &StoredTensor::durable);
      if (is_logged)
        RETURN_IF_ERROR(transaction.CommitUnstaged(
            changes, {}, [](Record& /*record*/) { return absl::OkStatus(); }));
      // A reader under the old name must finish before a writer under the new one can begin.
      LockTable::Locks memory(store_.memory_locks, {}, names);
      memory.AcquireRegardless(caller_);
      is_logged ? transaction.PublishLogged(changes) : transaction.Publish(changes, {});
      return absl::OkStatus();
    });
  }

  absl::Status operator()(const CreateSnapshot& create) const {
    if (create.name.empty() || create.name.size() > kMaxSnapshotNameBytes) {
      return InvalidArgument("a snapshot's name has ", create.name.size(),
                             " bytes, but must have from 1 to ", kMaxSnapshotNameBytes);
    }
    if (create.prefix != "@") RETURN_IF_ERROR(CheckStoredName("prefix", create.prefix));
    // The lock of the empty name keeps the count within its limit.
    const Names locked = {"", create.name};
    LockTable::Locks locks(store_.snapshot_locks, {}, locked);
    RETURN_IF_ERROR(locks.Acquire(caller_));
    RETURN_IF_ERROR(CheckRoomFor(create.name));
    const int64_t heap_bytes = store_.disk->SnapshotHeapBytes(create.prefix);
    // That counts writes whose sync has failed, which no caller sees.
    RETURN_IF_ERROR(store_.disk->failure());
    if (heap_bytes == 0 && create.prefix != "@") {
      return absl::NotFoundError(absl::StrCat("no durable tensor's name starts with ",
                                              Quoted(create.prefix),
                                              ", so there is nothing to keep"));
    }
    ASSIGN_OR_RETURN(Reservation memory, store_.pool.Reserve(heap_bytes));
    RETURN_IF_ERROR(
        LogOnly(SnapshotEntry{create.name, create.prefix, absl::ToUnixMicros(absl::Now())}));
    const absl::MutexLock lock(&store_.snapshot_memory_mutex);
    store_.snapshot_memory.emplace(create.name, std::move(memory));
    return absl::OkStatus();
  }

  absl::Status operator()(const DeleteSnapshot& removal) const {
    LockTable::Locks locks(store_.snapshot_locks, {}, absl::MakeConstSpan(&removal.name, 1));
    RETURN_IF_ERROR(locks.Acquire(caller_));
    if (!Exists(removal.name)) return NoSuchSnapshot(removal.name);
    RETURN_IF_ERROR(LogOnly(DropSnapshotEntry{removal.name}));
    const absl::MutexLock lock(&store_.snapshot_memory_mutex);
    store_.snapshot_memory.erase(removal.name);
    return absl::OkStatus();
  }

  absl::Status operator()(const Rollback& rollback) const {
    return Load(rollback.snapshot, "@", /*overwrite=*/true);
  }

  absl::Status operator()(const CloneSnapshot& clone) const {
    return Load(clone.snapshot, clone.prefix, /*overwrite=*/false);
  }

 private:
  absl::Status InTransaction(Names written,
                             absl::FunctionRef<absl::Status(Transaction&)> work) const {
    return server::InTransaction(store_, std::move(written), if_versions_, id_, caller_, work);
  }

  absl::Status LogOnly(const Entry& entry) const {
    return InTransaction({}, [&](Transaction& transaction) {
      return transaction.CommitUnstaged({}, {}, [&](Record& record) {
        record.Add(entry);
        return absl::OkStatus();
      });
    });
  }

  bool Exists(const std::string& snapshot) const {
    const absl::MutexLock lock(&store_.snapshot_memory_mutex);
    return store_.snapshot_memory.contains(snapshot);
  }

  absl::Status CheckRoomFor(const std::string& snapshot) const {
    if (Exists(snapshot))
      return absl::AlreadyExistsError(
          absl::StrCat("the snapshot ", Quoted(snapshot), " exists already"));
    const absl::MutexLock lock(&store_.snapshot_memory_mutex);
    if (std::ssize(store_.snapshot_memory) < kMaxSnapshots) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat("the server has its limit of ", kMaxSnapshots,
                                                     " snapshots; delete one first"));
  }

  absl::Status Load(const std::string& name, const Name& prefix, bool overwrite) const {
    LockTable::Locks locks(store_.snapshot_locks, absl::MakeConstSpan(&name, 1), {});
    RETURN_IF_ERROR(locks.Acquire(caller_));
    RETURN_IF_ERROR(store_.disk->failure());
    ASSIGN_OR_RETURN(const auto snapshot, store_.disk->FindFolded(name, caller_));
    if (snapshot == nullptr) return NoSuchSnapshot(name);
    // A folded snapshot does not change.
    std::vector<TensorOnDisk> tensors;
    std::vector<ExtentEntry> extents;
    for (const auto& [id, tensor] : snapshot->tensors) {
      Listing listing = tensor.listing();
      listing.name = prefix + listing.name.substr(1);
      RETURN_IF_ERROR(CheckStoredName("prefix", listing.name));
      if (!overwrite && store_.catalog.Find(listing.name)) return NameIsTaken(listing.name);
      std::vector<SnapshotPart> parts;
      ListParts(tensor, store_.disk->state().extent_bytes, parts);
      TensorOnDisk& added = tensors.emplace_back(std::move(listing));
      ASSIGN_OR_RETURN(added.storage,
                       Storage::For(added.listing.name, std::exchange(added.listing.attributes, {}),
                                    store_.pool));
      added.extents.append_range(parts | std::views::transform(&SnapshotPart::stored));
      extents.append_range(added.extents);
    }
    {
      const absl::MutexLock lock(&store_.check_mutex);
      RETURN_IF_ERROR(caller_.Check());
      RETURN_IF_ERROR(CheckExtents(*store_.disk->state().folder, std::move(extents)));
    }
    return LoadFromDisk(store_, std::move(tensors), overwrite, if_versions_, id_, caller_);
  }

  StoreContext& store_;
  const Versions& if_versions_;
  const RequestEntry* const id_;
  const Caller& caller_;
};

}  // namespace

absl::Status RunCatalogChange(StoreContext& store, const CatalogChange& change,
                              const Versions& if_versions, const RequestEntry* id,
                              const Caller& caller) {
  caller.will_block();
  return std::visit(CatalogChanger(store, if_versions, id, caller), change);
}

}  // namespace tensorops::server
