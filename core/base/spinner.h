// Decides how long to poll before going to sleep.
//
// Waking a sleeping thread takes longer than a small request does, so a wait begins by polling for
// a moment. Where that does not pay, because events are far apart or other work needs this core, it
// is tried more and more seldom.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"

namespace tensorops {

// For one thread at a time.
class Spinner {
 public:
  // Calls `poll` until it finds something, for a short time and not past `until`. Returns false if
  // the caller should sleep instead.
  bool Spin(absl::FunctionRef<bool()> poll, absl::Time until);

 private:
  int penalty_ = 0;        // How many waits will skip spinning if the next spin finds nothing.
  int waits_to_skip_ = 0;  // How many waits are left before the next spin.
  absl::Time resting_until_ = absl::InfinitePast();
};

}  // namespace tensorops
