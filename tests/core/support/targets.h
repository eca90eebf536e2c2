// The instruction sets that the kernels are built for.
#pragma once

#include <cstdint>
#include <vector>

namespace tensorops::testing {

// Highway's bit for each target that this machine runs and the core is built for, best first.
const std::vector<int64_t>& VectorTargets();

// While it lives, the kernels use that target.
class ScopedTarget {
 public:
  explicit ScopedTarget(int64_t target);
  ScopedTarget(const ScopedTarget&) = delete;
  ScopedTarget& operator=(const ScopedTarget&) = delete;
  ~ScopedTarget();
};

}  // namespace tensorops::testing
