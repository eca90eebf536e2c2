// NumPy's .npy format, versions 1 to 3. bf16 is "<V2", as the ml_dtypes package writes it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/files/entry.h"

namespace tensorops::files {

bool IsNpy(absl::string_view file);

// Takes the whole file, and checks that its length is what the header says.
absl::StatusOr<Entry> ReadNpyHeader(absl::string_view file);

// Returns the header that goes before a tensor's row-major bytes in a .npy file.
std::string NpyHeader(const TensorType& type);

}  // namespace tensorops::files
