// Batches of random indices, drawn before the clock starts.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "core/tensor/tensor.h"

namespace tensorops::cli {

// Calls cycle through the batches, which together hold enough indices to reach most rows.
class IndexBatches {
 public:
  static absl::StatusOr<IndexBatches> Draw(const BenchArguments& arguments, const Dims& shape);

  int64_t count() const { return all_.shape()[0]; }
  int64_t BatchOf(uint64_t call) const { return static_cast<int64_t>(call % count()); }

  // Returns one batch, as a view of dtype i64.
  Tensor operator[](int64_t batch) const;

 private:
  explicit IndexBatches(Tensor all) : all_(std::move(all)) {}

  Tensor all_;
};

}  // namespace tensorops::cli
