// The least that a durable table must do, so as to show what the disk allows. Each write syncs its
// new rows to a log, and the table is rewritten in order once for each length of the log, which
// is as long as the server lets its own grow.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "tests/bench/durable/peer.h"

namespace tensorops::bench {
namespace {

constexpr int64_t kRewrittenAtOnce = 1 << 20;
constexpr int64_t kRewrittenBetweenSyncs = 64 << 20;
constexpr int64_t kLeastLogLimit = int64_t{4} << 30;
constexpr int64_t kMostRecordBytes = 1 << 20;
constexpr size_t kRowsPrefetched = 8;
constexpr std::chrono::microseconds kPause{200};

void RequireCall(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

// The process ends with the run, so nothing here is given back.
std::span<float> MapFloats(int64_t bytes) {
  void* const pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  RequireCall(pages != MAP_FAILED);
  madvise(pages, bytes, MADV_HUGEPAGE);
  const std::span floats(static_cast<float*>(pages), bytes / sizeof(float));
  std::ranges::fill(floats, 1);
  return floats;
}

std::span<const float> PartAt(std::span<const float> values, int64_t offset) {
  return values.subspan(offset / sizeof(float), kRewrittenAtOnce / sizeof(float));
}

// Written in order and past the page cache, from its start again after its end.
class CircularFile {
 public:
  // It is written through first, since some disks are slower on blocks that are new.
  CircularFile(const std::filesystem::path& path, std::span<const float> first_values)
      : descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_DIRECT, S_IRUSR | S_IWUSR)),
        size_(static_cast<int64_t>(first_values.size_bytes())) {
    RequireCall(descriptor_ >= 0 && fallocate(descriptor_, 0, 0, size_) == 0);
    while (written_ < size_) Write(PartAt(first_values, written_));
    Sync();
    written_ = 0;
  }

  void Write(std::span<const float> values) {
    const auto bytes = static_cast<int64_t>(values.size_bytes());
    RequireCall(pwrite(descriptor_, values.data(), bytes, written_.fetch_add(bytes) % size_) ==
                bytes);
  }

  void Sync() const { RequireCall(fdatasync(descriptor_) == 0); }
  int64_t written() const { return written_; }

 private:
  const int descriptor_;
  const int64_t size_;
  std::atomic<int64_t> written_ = 0;
};

class Ceiling final : public Peer {
 public:
  Ceiling(const std::filesystem::path& folder, int64_t bytes)
      : bytes_(bytes),
        log_bytes_(std::min(bytes, std::max(bytes / 2, kLeastLogLimit))),
        values_(MapFloats(bytes)),
        log_(folder / "log", values_.first(log_bytes_ / sizeof(float))),
        copy_(folder / "table", values_),
        rewriter_([this](const std::stop_token& stop) { Rewrite(stop); }) {}

  void Add(std::span<const int64_t> rows) override {
    thread_local const std::span<float> record = MapFloats(kMostRecordBytes);
    while (owed_bytes() > bytes_ / 8) std::this_thread::sleep_for(kPause);
    for (size_t i = 0; i < rows.size(); ++i) {
      const float* const ahead =
          &values_[rows[std::min(i + kRowsPrefetched, rows.size() - 1)] * kWidth];
      for (int64_t column = 0; column < kWidth; column += 16) __builtin_prefetch(ahead + column);
      float* const row = &values_[rows[i] * kWidth];
      for (int64_t column = 0; column < kWidth; ++column)
        record[i * kWidth + column] = ++row[column];
    }
    log_.Write(record.first(rows.size() * kWidth));
    log_.Sync();
  }

  void Take(std::span<const int64_t> /*rows*/) override {
    throw std::logic_error("the ceiling is for writes");
  }

 private:
  int64_t owed_bytes() const {
    return log_.written() / kRewrittenAtOnce * bytes_ / (log_bytes_ / kRewrittenAtOnce) -
           copy_.written();
  }

  void Rewrite(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (owed_bytes() <= 0) {
        std::this_thread::sleep_for(kPause);
        continue;
      }
      copy_.Write(PartAt(values_, copy_.written() % bytes_));
      if (copy_.written() % kRewrittenBetweenSyncs == 0) copy_.Sync();
    }
  }

  const int64_t bytes_;
  const int64_t log_bytes_;
  const std::span<float> values_;
  CircularFile log_;
  CircularFile copy_;
  std::jthread rewriter_;
};

}  // namespace

std::unique_ptr<Peer> OpenCeiling(const std::filesystem::path& folder, int64_t rows) {
  return std::make_unique<Ceiling>(folder, rows * kRowBytes);
}

}  // namespace tensorops::bench
