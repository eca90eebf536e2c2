#include "server/store/catalog.h"

#include <utility>

#include "absl/strings/match.h"

namespace tensorops::server {
namespace {

int64_t BytesIn(const StoredTensor& stored) {
  return stored ? stored.storage->tensor.byte_size() : 0;
}

}  // namespace

StoredTensor Catalog::Find(const Name& name) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? StoredTensor() : found->second;
}

void Catalog::Publish(const Entries& changes) {
  // Unmapping a large tensor is slow, so the old ones outlive the lock.
  absl::InlinedVector<StoredTensor, 2> replaced;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [name, stored] : changes) {
    replaced.push_back(std::exchange(entries_[name], stored));
    bytes_ += BytesIn(stored) - BytesIn(replaced.back());
    if (!stored) entries_.erase(name);
  }
}

std::vector<Listing> Catalog::List(const Name& prefix, const Name& after, int count) const {
  std::vector<Listing> listed;
  const absl::ReaderMutexLock lock(&mutex_);
  auto next = after < prefix ? entries_.lower_bound(prefix) : entries_.upper_bound(after);
  for (; next != entries_.end() && std::ssize(listed) < count; ++next) {
    const auto& [name, stored] = *next;
    if (!absl::StartsWith(name, prefix)) break;
    listed.push_back({name, stored.storage->tensor.type(), stored.version, !stored.durable()});
  }
  return listed;
}

int64_t Catalog::count() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return std::ssize(entries_);
}

int64_t Catalog::bytes() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return bytes_;
}

}  // namespace tensorops::server
