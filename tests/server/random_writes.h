// Seeded durable writes of every kind, each with what it should do to the tensors.
#pragma once

#include <random>

#include "tests/server/test_store.h"

namespace tensorops::server {

struct RandomWrite {
  Request request;
  Contents after;  // The versions of the tensors that it writes are left as they were.
};

// The request has no id. It is valid for tensors that are as in `before`.
RandomWrite DrawWrite(const Contents& before, std::mt19937_64& random);

}  // namespace tensorops::server
