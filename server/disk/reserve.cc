#include "server/disk/reserve.h"

#include "core/base/status.h"

namespace tensorops::server {

absl::Status Reserve::Hold(int64_t size) {
  const absl::MutexLock lock(&mutex_);
  wanted_ = size;
  if (held_ > 2 * wanted_) {
    ASSIGN_OR_RETURN(const auto file, files_.Open(path_, FileSystem::Mode::kWrite));
    RETURN_IF_ERROR(file->Truncate(wanted_));
    held_ = wanted_;
  }
  return Grow();
}

absl::Status Reserve::Grow() {
  if (wanted_ <= held_) return absl::OkStatus();
  auto file = files_.Open(path_, FileSystem::Mode::kWrite);
  if (absl::IsNotFound(file.status())) file = files_.Open(path_, FileSystem::Mode::kCreate);
  RETURN_IF_ERROR(file.status());
  absl::Status status = (*file)->Allocate(wanted_);
  if (status.ok()) held_ = wanted_;
  for (int64_t step = (wanted_ - held_) / 2; step >= kDiskBlockBytes; step /= 2) {
    if ((*file)->Allocate(held_ + step).ok()) held_ += step;
  }
  return status;
}

absl::Status Reserve::LendTo(absl::FunctionRef<absl::Status()> work) {
  const absl::MutexLock lock(&mutex_);
  RETURN_IF_ERROR(files_.Remove(path_));
  held_ = 0;
  absl::Status status = work();
  Grow().IgnoreError();
  return status;
}

}  // namespace tensorops::server
