// A durable table of f32 rows that a peer keeps in this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

namespace tensorops::bench {

inline constexpr int64_t kWidth = 128;
inline constexpr int64_t kRowBytes = kWidth * sizeof(float);

// Thread-safe. A failure throws.
class Peer {
 public:
  virtual ~Peer() = default;

  // Adds 1 to each value in the rows, and returns once that is synced.
  virtual void Add(std::span<const int64_t> rows) = 0;
  virtual void Take(std::span<const int64_t> rows) = 0;
};

std::unique_ptr<Peer> OpenRocksDb(const std::filesystem::path& folder, int64_t rows);

// What the disk allows: a log and a paced rewrite of the table, with no checksum, lock or recovery.
std::unique_ptr<Peer> OpenCeiling(const std::filesystem::path& folder, int64_t rows);

}  // namespace tensorops::bench
