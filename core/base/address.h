// Which addresses stay on this machine.
#pragma once

#include "absl/strings/string_view.h"

namespace tensorops {

// True for a unix socket, and for HOST:PORT where HOST is "localhost" or a loopback IP address. No
// name is looked up.
bool IsLoopback(absl::string_view address);

}  // namespace tensorops
