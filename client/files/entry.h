// What a file's header says about one tensor.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "core/tensor/layout.h"

namespace tensorops::files {

struct Entry {
  std::string key;  // Empty in a .npy file.
  TensorType type;
  int64_t offset = 0;  // Of its bytes, all of which lie inside the file.
  bool fortran_order = false;
  bool big_endian = false;
  // Not OK for a dtype that we lack. Then `type` is just the tensor's bytes.
  absl::Status supported;
};

}  // namespace tensorops::files
