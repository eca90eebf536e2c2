// Seeded durable writes of every kind, each with what it should do to the tensors.
#pragma once

#include <map>
#include <optional>
#include <random>
#include <string>

#include "tests/server/test_store.h"

namespace tensorops::server {

struct StoreState {
  Contents tensors;
  std::map<std::string, Contents> snapshots;
};

struct RandomWrite {
  // A failure has its outcome. An import has no id, and is never a replay.
  absl::StatusOr<Reply> Run(TestStore& store) const;

  Request request;  // Its options hold for a change too.
  std::optional<CatalogChange> change;
  Contents imported;
  StoreState after;  // Its versions are not known.
  absl::InlinedVector<int64_t, 1> first_rows;
};

// It is valid for a store that is as `before`. With `any_kind`, it need not be a program or a
// delete.
RandomWrite DrawWrite(const StoreState& before, bool any_kind, std::mt19937_64& random);

bool HaveSameValuesAndAttributes(const Contents& a, const Contents& b);

}  // namespace tensorops::server
