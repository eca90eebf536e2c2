// The request ids that our clients number (see core/base/numbered_id.h), in bounded memory.
//
// Only the writes whose answers their writer may not have seen are kept. A writer is forgotten when
// it has been silent for the lifetime, or when memory runs short. That raises the horizon: an id
// that is not found, and was born by then, may have been applied, and so is never applied again.
#pragma once

#include <cstdint>
#include <list>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "server/store/applied_write.h"

namespace tensorops::server {

// Not thread-safe. An id is given as the RequestEntry that would record it.
class NumberedIds {
 public:
  NumberedIds(absl::Duration lifetime, int64_t budget) : lifetime_(lifetime), budget_(budget) {}

  struct Finding {
    const AppliedWrite* write = nullptr;
    bool may_be_forgotten = false;
  };

  // Also takes note of the answers that the id says its writer has seen.
  Finding Find(const RequestEntry& id, absl::Time now);
  void Add(const RequestEntry& entry, Position position);
  void Restore(const WriterEntry& entry);

  // A pinned writer is not forgotten, so a rising horizon does not overtake its new ids.
  void Pin(Hash128 writer) { ++Use(writer, absl::Now()).pins; }
  void Unpin(Hash128 writer) { --Use(writer, absl::Now()).pins; }

  int64_t horizon_micros() const { return horizon_micros_; }
  int64_t bytes() const { return bytes_; }

  std::vector<Hash128> Writers() const;
  // Lists what a manifest as of `end` needs of one writer, if it is still known.
  void List(Hash128 writer, Position end, std::vector<Entry>& entries) const;

 private:
  struct Writer {
    WriterEntry entry;
    absl::btree_map<std::pair<uint64_t, Hash128>, AppliedWrite> writes;  // By number and key.
    absl::Time last_used;
    int pins = 0;
  };

  Writer& Use(Hash128 writer, absl::Time now);
  void DropWritesBelow(Writer& writer, uint64_t number);
  void ForgetSome(absl::Time now);

  const absl::Duration lifetime_;
  const int64_t budget_;
  std::list<Writer> by_use_;  // The least recently used first.
  absl::flat_hash_map<Hash128, std::list<Writer>::iterator> writers_;
  int64_t horizon_micros_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace tensorops::server
