#include "server/store/catalog.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "server/disk/disk_tensor.h"

namespace tensorops::server {
namespace {

// More than a page holds, so that a page which this cuts short is never taken for the last.
constexpr int64_t kMostListedAttributeBytes = 2 << 20;

int64_t SizeOfStored(const StoredTensor& stored) {
  return stored ? stored.storage->tensor.byte_size() : 0;
}

void ForEachName(const PendingCommit& commit, absl::FunctionRef<void(const Name&)> visit) {
  for (const auto& [name, stored] : commit.changes) visit(name);
  for (const Name& name : commit.read_unlogged) visit(name);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const StoredAttributes>> StoredAttributes::Of(Attributes values,
                                                                             MemoryPool& pool) {
  if (values.empty()) return nullptr;
  RETURN_IF_ERROR(CheckAttributeBytes(values));
  // The disk's inventory has another copy.
  ASSIGN_OR_RETURN(Reservation memory, pool.Reserve(2 * HeapBytes(values)));
  return std::make_shared<const StoredAttributes>(std::move(values), std::move(memory));
}

absl::StatusOr<std::shared_ptr<Storage>> Storage::For(const Name& name, Attributes attributes,
                                                      MemoryPool& pool) {
  auto storage = std::make_shared<Storage>();
  ASSIGN_OR_RETURN(Reservation bookkeeping, pool.Reserve(1280 + 3 * std::ssize(name)));
  storage->bookkeeping = std::make_shared<Reservation>(std::move(bookkeeping));
  ASSIGN_OR_RETURN(storage->attributes, StoredAttributes::Of(std::move(attributes), pool));
  return storage;
}

Listing StoredTensor::listing(const Name& name) const {
  return {name, storage->tensor.type(), version, !durable(),
          storage->attributes ? storage->attributes->values : Attributes()};
}

const StoredTensor& NameState::Latest(const Name& name) const {
  for (const auto& commit : std::views::reverse(pending)) {
    const auto found =
        std::ranges::lower_bound(commit->changes, name, {}, &Changes::value_type::first);
    if (found != commit->changes.end() && found->first == name) return found->second;
  }
  return visible;
}

const NameState& CatalogView::operator[](const Name& name) const {
  if (states_.size() == 1) return states_.front().second;
  return std::ranges::lower_bound(states_, name, {},
                                  [](const auto& state) -> const Name& { return *state.first; })
      ->second;
}

bool CatalogView::has_pending() const {
  return std::ranges::any_of(states_,
                             [](const auto& state) { return !state.second.pending.empty(); });
}

CatalogView Catalog::Take(const StoredNames& names) const {
  CatalogView view;
  auto& states = view.states_;
  for (const Names* list : {&names.read_only, &names.written}) {
    for (const Name& name : *list) states.emplace_back().first = &name;
  }
  if (states.empty()) return view;
  if (states.size() > 1)
    std::ranges::sort(states, {}, [](const auto& state) -> const Name& { return *state.first; });
  const absl::ReaderMutexLock lock(&mutex_);
  for (auto& [name, state] : states) {
    if (const auto found = states_.find(*name); found != states_.end()) state = found->second;
  }
  return view;
}

StoredTensor Catalog::Find(const Name& name) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = states_.find(name);
  return found == states_.end() ? StoredTensor() : found->second.visible;
}

Name Catalog::NameOf(TensorId id) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = names_.find(id);
  return found == names_.end() ? Name() : found->second;
}

std::vector<Listing> Catalog::List(const Name& prefix, const Name& after, int count) const {
  std::vector<Listing> listed;
  int64_t attribute_bytes = 0;
  const absl::ReaderMutexLock lock(&mutex_);
  auto next = after < prefix ? states_.lower_bound(prefix) : states_.upper_bound(after);
  for (; next != states_.end() && std::ssize(listed) < count &&
         attribute_bytes < kMostListedAttributeBytes;
       ++next) {
    if (!absl::StartsWith(next->first, prefix)) break;
    const StoredTensor& stored = next->second.visible;
    if (stored)
      attribute_bytes += BytesIn(listed.emplace_back(stored.listing(next->first)).attributes);
  }
  return listed;
}

int64_t Catalog::count() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return count_;
}

int64_t Catalog::bytes() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return bytes_;
}

void Catalog::Show(const Name& name, const StoredTensor& stored, Replaced& replaced) {
  NameState& state = states_[name];
  const StoredTensor& old = replaced.emplace_back(std::exchange(state.visible, stored));
  bytes_ += SizeOfStored(stored) - SizeOfStored(old);
  if (old.storage != stored.storage) {
    const auto named = old.durable() ? names_.find(old.storage->id) : names_.end();
    if (named != names_.end() && named->second == name) names_.erase(named);
    if (stored.durable()) names_[stored.storage->id] = name;
  }
  count_ += (stored ? 1 : 0) - (old ? 1 : 0);
  if (!stored && state.pending.empty()) states_.erase(name);
}

void Catalog::Forget(const Name& name, const PendingCommit& commit) {
  const auto found = states_.find(name);
  if (found == states_.end()) return;
  auto& pending = found->second.pending;
  const auto place = std::ranges::find(pending, &commit, &std::shared_ptr<PendingCommit>::get);
  if (place != pending.end()) pending.erase(place);
  if (pending.empty() && !found->second.visible) states_.erase(found);
}

void Catalog::Publish(const Changes& changes) {
  // Unmapping a large tensor is slow, so the old ones outlive the lock.
  Replaced replaced;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [name, stored] : changes) Show(name, stored, replaced);
}

void Catalog::AddPending(const std::shared_ptr<PendingCommit>& commit) {
  const absl::MutexLock lock(&mutex_);
  ForEachName(*commit, [&](const Name& name) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    states_[name].pending.push_back(commit);
  });
  pending_.push_back(commit);
}

void Catalog::Settle(Position durable) {
  Replaced replaced;
  absl::InlinedVector<std::shared_ptr<PendingCommit>, 4> settled;
  const absl::MutexLock lock(&mutex_);
  for (std::shared_ptr<PendingCommit>& commit : pending_) {
    if (commit->position > durable) continue;
    for (const auto& [name, stored] : commit->changes) Show(name, stored, replaced);
    ForEachName(*commit,
                [&](const Name& name) ABSL_NO_THREAD_SAFETY_ANALYSIS { Forget(name, *commit); });
    commit->state = PendingCommit::State::kVisible;
    settled.push_back(std::move(commit));
  }
  if (settled.empty()) return;
  std::erase(pending_, nullptr);
  settled_.SignalAll();
}

void Catalog::Doom(PendingCommit& commit) {
  const absl::MutexLock lock(&mutex_);
  commit.state = PendingCommit::State::kDoomed;
  settled_.SignalAll();
}

void Catalog::DoomAll() {
  const absl::MutexLock lock(&mutex_);
  for (const auto& commit : pending_) commit->state = PendingCommit::State::kDoomed;
  settled_.SignalAll();
}

std::vector<UndoRecord> Catalog::Withdraw(const PendingCommit& commit) {
  std::vector<UndoRecord> undo_log;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [name, stored] : commit.changes) {
    const auto found = states_.find(name);
    if (found == states_.end()) continue;
    auto& pending = found->second.pending;
    const auto first = std::ranges::find(pending, &commit, &std::shared_ptr<PendingCommit>::get);
    for (const auto& withdrawn : std::ranges::subrange(first, pending.end())) {
      for (const UndoRecord& record : withdrawn->undo_log) {
        if (record.name == name) undo_log.push_back(record);
      }
    }
    pending.erase(first, pending.end());
  }
  ForEachName(commit,
              [&](const Name& name) ABSL_NO_THREAD_SAFETY_ANALYSIS { Forget(name, commit); });
  std::erase_if(pending_, [&](const auto& other) { return other.get() == &commit; });
  return undo_log;
}

absl::StatusOr<bool> Catalog::AwaitSettled(const CatalogView& view, const Caller& caller) {
  if (!view.has_pending()) return true;
  bool all_are_visible = true;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [name, state] : view) {
    for (const auto& commit : state.pending) {
      while (commit->state == PendingCommit::State::kPending)
        RETURN_IF_ERROR(caller.Wait(settled_, mutex_));
      all_are_visible &= commit->state == PendingCommit::State::kVisible;
    }
  }
  return all_are_visible;
}

}  // namespace tensorops::server
