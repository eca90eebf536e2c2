// Which tensors the shards hold, read from their labels and remembered.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/shards/connections.h"
#include "client/shards/table.h"

namespace tensorops::shards {

// One shard's label for a tensor.
struct ObservedLabel {
  std::optional<Label> label;
  uint64_t version = 0;  // Of the label; 0 if there is none.
};

// Thread-safe.
class Catalog {
 public:
  // A tensor that is incomplete may be in the making, and is given `settle_time` to become whole.
  Catalog(const Connections& connections, absl::Duration settle_time)
      : connections_(connections), settle_time_(settle_time) {}

  // The labels of the first `count` shards. One that does not match its place in the list is an
  // error.
  absl::StatusOr<std::vector<ObservedLabel>> ReadLabels(const Name& name, int count,
                                                        ShardStreams& streams,
                                                        const CallDeadline& deadline) const;

  // Every shard's label, once the tensor is whole or absent, or has had its time to become so.
  absl::StatusOr<std::vector<ObservedLabel>> ReadSettledLabels(const Name& name,
                                                               ShardStreams& streams,
                                                               const CallDeadline& deadline);

  // Null if it has not been seen.
  TablePtr Remembered(const Name& name) const;
  void Forget(const Name& name);

  // Asks the shards. Null if none of them has it, and an error unless they all do.
  absl::StatusOr<TablePtr> Fetch(const Name& name, ShardStreams& streams,
                                 const CallDeadline& deadline);

  // The first `count` that start with `prefix` and sort after `after`. Incomplete ones are among
  // them, so that they can be deleted, and no backup leaves them out in silence.
  absl::StatusOr<std::vector<Listing>> List(const Name& prefix, const Name& after, int count,
                                            ShardStreams& streams,
                                            const CallDeadline& deadline) const;

  // Why a tensor that has labels is not whole; OK if it is.
  absl::Status CheckWhole(const Name& name, const std::vector<ObservedLabel>& observed) const;
  static absl::Status Incomplete(const Name& name, absl::string_view why);

 private:
  const Connections& connections_;
  const absl::Duration settle_time_;
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<Name, TablePtr> tables_ ABSL_GUARDED_BY(mutex_);
};

// Null if no shard has one.
const Label* FirstLabel(const std::vector<ObservedLabel>& observed);

}  // namespace tensorops::shards
