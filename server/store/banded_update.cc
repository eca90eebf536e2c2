#include "server/store/banded_update.h"

#include <algorithm>
#include <utility>

#include "core/base/status.h"
#include "server/disk/extent_file.h"

namespace tensorops::server {

absl::StatusOr<std::shared_ptr<BandedUpdate>> BandedUpdate::Create(WholeUpdate update,
                                                                   const Tensor& target,
                                                                   int64_t band_bytes,
                                                                   Downloads& downloads,
                                                                   const Context& context) {
  const int workers = std::max(context.threads->threads(), kExtentWriters);
  ASSIGN_OR_RETURN(Mapper mapper, Mapper::Create(std::move(update.function), update.operands,
                                                 workers + 1, context));
  return std::shared_ptr<BandedUpdate>(
      new BandedUpdate(std::move(mapper), target, band_bytes, workers, downloads));
}

BandedUpdate::BandedUpdate(Mapper mapper, Tensor target, int64_t band_bytes, int reader_worker,
                           Downloads& downloads)
    : mapper_(std::move(mapper)),
      target_(std::move(target)),
      band_bytes_(band_bytes),
      band_count_(CeilDiv(target_.byte_size(), band_bytes)),
      reader_worker_(reader_worker),
      downloads_(downloads),
      bands_(std::make_unique<std::atomic<BandState>[]>(band_count_)) {}

void BandedUpdate::Compute(int64_t offset, absl::Span<std::byte> bytes, int worker) const {
  const int64_t size = target_.element_size();
  mapper_.Run({offset / size, (offset + std::ssize(bytes)) / size}, {bytes.data()}, worker);
}

void BandedUpdate::ApplyBand(int64_t band, int worker) {
  std::atomic<BandState>& state = bands_[band];
  if (BandState old = BandState::kOld; !state.compare_exchange_strong(old, BandState::kChanging)) {
    return state.wait(BandState::kChanging);
  }
  int64_t offset = band * band_bytes_;
  const absl::Span<std::byte> bytes = target_.span<std::byte>().subspan(offset, band_bytes_);
  downloads_.BeforeWrite(*target_.buffer(), {&offset, 1}, std::ssize(bytes));
  Compute(offset, bytes, worker);
  state = BandState::kNew;
  state.notify_all();
}

void BandedUpdate::Apply(absl::Span<const int64_t> offsets, int64_t run_bytes) {
  for (const int64_t offset : offsets) {
    for (int64_t band = offset / band_bytes_;
         band < band_count_ && band * band_bytes_ < offset + run_bytes; ++band) {
      if (bands_[band] == BandState::kNew) continue;
      const absl::MutexLock lock(&reader_mutex_);
      ApplyBand(band, reader_worker_);
    }
  }
}

void BandedUpdate::ApplyAll(ThreadPool& threads) {
  const auto apply = [&](Range bands, int worker) {
    for (int64_t band = bands.begin; band < bands.end; ++band) ApplyBand(band, worker);
  };
  // With no interrupt, it cannot fail.
  Context{.threads = &threads}.ParallelFor(band_count_, 2 * band_bytes_, apply).IgnoreError();
}

}  // namespace tensorops::server
