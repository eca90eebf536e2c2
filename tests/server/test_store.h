// A store of i64 tensors for tests, with sizes so small that little data reaches every path.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "server/store/store.h"

namespace tensorops::server {

using Values = std::vector<int64_t>;

struct StoredValues {
  Values values;
  Version version = kAbsent;
  Attributes attributes;

  bool operator==(const StoredValues&) const = default;
};

using Contents = std::map<Name, StoredValues>;

class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  const Path& path() const { return path_; }

 private:
  Path path_;
};

// Where a simulated disk has its data folder.
Path SimulatedFolder();

StoreOptions SmallOptions(FileSystem& files, const Path& folder = SimulatedFolder());

Tensor TensorOf(const Values& values, const Dims& shape);
inline Tensor TensorOf(const Values& values) { return TensorOf(values, {std::ssize(values)}); }

Step Zeros(const Name& name, const Dims& shape);

// Combines the input "updates" into the rows that the input `ids` names.
Step PutInto(const Name& name, Combiner combiner = Combiner::kAdd, const Name& ids = "ids");

// Adds the input "updates" to every element.
Step AddToAll(const Name& name);

// A request that adds 1 to the rows `ids` of each tensor.
Request AddOne(const Names& names, const Values& ids, RequestOptions options = {});

// An output's values, whether it has them or streams them.
Values ValuesOf(const Reply& reply, size_t output);

void InThreads(int count, const std::function<void(int)>& body);

class TestStore {
 public:
  static constexpr int64_t kMemoryLimit = 64 << 20;

  static absl::StatusOr<std::unique_ptr<TestStore>> Open(const StoreOptions& options);

  // Fails the test if memory is still in use once the store has closed.
  ~TestStore();

  Store& store() { return *store_; }
  MemoryPool& pool() { return pool_; }

  // A request with no step and one written name is a delete.
  absl::StatusOr<Reply> Run(Request request, const Caller& caller = {});
  absl::Status Delete(const Name& name) { return store_->Delete(name, {}, 0, {}).status(); }

  absl::Status Change(const CatalogChange& change) {
    return store_->Change(change, {}, 0, {}).status();
  }

  // Stores each as a table of `width` columns.
  absl::Status Import(const Contents& tensors, int64_t width);
  Contents Export();

  // The tensors in one request, and so at one instant. Only ReadAll gives their attributes.
  absl::StatusOr<Contents> Read(const Names& names, const Caller& caller = {});
  Contents ReadAll() { return ReadAllWithin(absl::InfiniteDuration()).value(); }
  std::optional<Contents> ReadAllWithin(absl::Duration timeout);

 private:
  MemoryPool pool_{kMemoryLimit};
  std::unique_ptr<Store> store_;
};

}  // namespace tensorops::server
