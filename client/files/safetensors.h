// The .safetensors format: a JSON header, and named row-major tensors.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/files/entry.h"
#include "core/program/program.h"

namespace tensorops::files {

// "FILE.safetensors" or "FILE.safetensors:KEY", in any case.
struct SafetensorsPath {
  static std::optional<SafetensorsPath> Parse(absl::string_view path);

  std::string file;
  std::optional<std::string> key;
};

bool IsSafetensors(absl::string_view file);

// Takes the whole file. The entries are in the order of their bytes.
absl::StatusOr<std::vector<Entry>> ReadSafetensorsHeader(absl::string_view file);

// Returns the header that goes before the tensors' bytes. It fails for c128, which the format
// lacks.
absl::StatusOr<std::string> SafetensorsHeader(absl::Span<const NamedType> tensors);

}  // namespace tensorops::files
