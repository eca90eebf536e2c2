#include "client/files/checksum.h"

#include <xxhash.h>

#include <cerrno>
#include <format>
#include <fstream>

#include "core/base/status.h"

namespace tensorops::files {

Checksum::Checksum()
    : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  XXH3_128bits_reset(state_.get());
}

void Checksum::Add(absl::string_view bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
}

std::string Checksum::Text() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return std::format("{:016x}{:016x}", hash.high64, hash.low64);
}

absl::StatusOr<std::string> ChecksumOfFile(const std::string& path,
                                           absl::FunctionRef<absl::Status(int64_t)> on_progress) {
  Checksum checksum;
  std::string block(1 << 18, '\0');
  std::ifstream file(path, std::ios::binary);
  for (int64_t done = 0; file; done += file.gcount()) {
    RETURN_IF_ERROR(on_progress(done));
    file.read(block.data(), std::ssize(block));
    checksum.Add({block.data(), static_cast<size_t>(file.gcount())});
  }
  if (!file.eof()) return absl::ErrnoToStatus(errno, path);
  return checksum.Text();
}

}  // namespace tensorops::files
