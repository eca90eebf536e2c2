#include "tests/core/support/targets.h"

#include <set>
#include <string>

#include "core/engines/vector/target_name.h"
#include "core/parallel/context.h"
#include "hwy/targets.h"

namespace tensorops::testing {

const std::vector<int64_t>& VectorTargets() {
  static const std::vector<int64_t> kTargets = [] {
    std::vector<int64_t> targets;
    std::set<std::string> names;
    // A target that the core is not built for falls back to its baseline.
    for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
      const ScopedTarget target(left & -left);
      if (names.insert(VectorTarget()).second) targets.push_back(left & -left);
    }
    return targets;
  }();
  return kTargets;
}

ScopedTarget::ScopedTarget(int64_t target) { hwy::SetSupportedTargetsForTest(target); }
ScopedTarget::~ScopedTarget() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace tensorops::testing
