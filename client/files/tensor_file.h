// Reads the tensors of a .npy or .safetensors file, a part at a time.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/cpp/input.h"

namespace tensorops::files {

// Returns one input for each tensor, named by its key; the tensor of a .npy file has no name. The
// format is told from the content. "FILE:KEY" picks one tensor, unless a file has that very name. A
// pipe is read whole.
absl::StatusOr<std::vector<client::Input>> OpenTensors(const std::string& path);

// As OpenTensors, for a path that must give just one tensor.
absl::StatusOr<client::Input> OpenTensor(const std::string& path);

// Fails if `input` picks one of several tensors from the file that writing `output` would replace.
absl::Status CheckOverwriteLosesNoTensor(const std::string& input, const std::string& output);

// Whether the text is spelt as a .npy or .safetensors file, or as a key of one.
bool LooksLikeTensorFile(absl::string_view text);

}  // namespace tensorops::files
