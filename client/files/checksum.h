// XXH128 checksums of files, in the form that `xxhsum -H2` prints and checks.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct XXH3_state_s;

namespace tensorops::files {

// The checksum of everything added, however it was cut up.
class Checksum {
 public:
  Checksum();

  void Add(absl::string_view bytes);

  // Returns the checksum as 32 hexadecimal digits.
  std::string Text() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

// `on_progress` gets the count of bytes read so far, and stops the reading by failing.
absl::StatusOr<std::string> ChecksumOfFile(const std::string& path,
                                           absl::FunctionRef<absl::Status(int64_t)> on_progress);

}  // namespace tensorops::files
