// The bytes of a buffer that a read or a write may touch.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/engines/index/addressing.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Runs of equal length, in no order; they may repeat and overlap. Where listing them would cost
// more than the buffer does, there is one run: the whole buffer.
struct Footprint {
  Tensor starts;  // i64: each run's byte offset in the buffer.
  int64_t run_bytes = 0;

  absl::Span<const int64_t> offsets() const { return starts.span<const int64_t>(); }
  int64_t byte_size() const { return starts.element_count() * run_bytes; }
};

// The footprint of an addressing's windows in `table`; neither may be empty. Windows that are
// outside count where clamping puts them, which covers any part that is inside.
absl::StatusOr<Footprint> FootprintOf(const Tensor& table, const Addressing& addressing,
                                      const Context& context);

// The footprint's runs of `buffer`, one after another.
absl::StatusOr<BufferPtr> ReadFootprint(const Footprint& footprint, const Buffer& buffer,
                                        const Context& context);

// Puts back what ReadFootprint gave.
void WriteFootprint(const Footprint& footprint, const std::byte* runs, const Buffer& buffer);

}  // namespace tensorops
