// A tensor that a step updates, and what must happen before it changes.
#pragma once

#include <functional>
#include <utility>

#include "absl/status/status.h"
#include "core/engines/index/addressing.h"
#include "core/engines/scatter/footprint.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

struct Destination {
  explicit Destination(Tensor tensor, bool shared = false)
      : tensor(std::move(tensor)), shared(shared) {}

  Tensor tensor;

  // Others will see it even if the step fails. So the step may fail only before its first write.
  bool shared = false;

  // Optional: told what is about to change.
  std::function<absl::Status(const Footprint&)> before_write;

  // Optional: the same for bytes that have just been added, and so have no old value to save.
  std::function<absl::Status(const Footprint&)> before_first_write;

  Destination View(const Layout& layout) const {
    Destination view(tensor.View(layout), shared);
    if (before_write) view.before_write = before_write;
    return view;
  }

  // Calls before_write, if it is set, for the windows of `addressing`.
  absl::Status NotifyBeforeWrite(const Addressing& addressing, const Context& context) const;

  // Replaces every element.
  absl::Status Assign(const Tensor& source, const Context& context) const;
};

}  // namespace tensorops
