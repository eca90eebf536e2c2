// An update of a whole tensor that holds up no reader, and needs no second copy.
//
// Its results are first computed from the unchanged memory, straight into new extents, and
// committed. Then it is applied to memory a band at a time, by its writer or by whichever reader
// needs a band first. The writer keeps other writers away from all its tensors until the end.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/engines/map/mapper.h"
#include "core/program/whole_update.h"
#include "server/store/downloads.h"

namespace tensorops::server {

// Thread-safe.
class BandedUpdate {
 public:
  // `target` is the stored tensor. After this, nothing can fail.
  static absl::StatusOr<std::shared_ptr<BandedUpdate>> Create(WholeUpdate update,
                                                              const Tensor& target,
                                                              int64_t band_bytes,
                                                              Downloads& downloads,
                                                              const Context& context);

  // Gives the tensor's new bytes from `offset` on, and changes nothing. `worker` is below
  // kExtentWriters. No band may have been applied.
  void Compute(int64_t offset, absl::Span<std::byte> bytes, int worker) const;

  // These return once memory holds the new bytes under the footprint, or everywhere.
  void Apply(absl::Span<const int64_t> offsets, int64_t run_bytes);
  void ApplyAll(ThreadPool& threads);

 private:
  enum class BandState : uint8_t { kOld, kChanging, kNew };

  BandedUpdate(Mapper mapper, Tensor target, int64_t band_bytes, int reader_worker,
               Downloads& downloads);

  void ApplyBand(int64_t band, int worker);

  const Mapper mapper_;
  const Tensor target_;
  const int64_t band_bytes_;
  const int64_t band_count_;
  const int reader_worker_;  // The mapper's worker that readers share.
  Downloads& downloads_;
  const std::unique_ptr<std::atomic<BandState>[]> bands_;
  absl::Mutex reader_mutex_;
};

}  // namespace tensorops::server
