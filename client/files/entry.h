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
  int64_t offset = 0;  // Where the tensor's bytes start. They all lie inside the file.
  bool fortran_order = false;
  bool big_endian = false;
  // An error if tensorops lacks the tensor's dtype. `type` then describes its bytes, as u8.
  absl::Status supported;
};

}  // namespace tensorops::files
