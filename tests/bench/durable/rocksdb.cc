// RocksDB at its fastest for this job: merges that read nothing, no compression, large memtables,
// and a table that starts fully compacted and in the page cache.
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/bench/durable/peer.h"

namespace tensorops::bench {
namespace {

using Row = std::array<float, kWidth>;

constexpr int64_t kRowsInFile = 1 << 19;
constexpr uint64_t kCacheBytes = 1 << 30;

void Require(const rocksdb::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
rocksdb::Slice SliceOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Big-endian keys sort as their rows do.
int64_t KeyOf(int64_t row) { return std::byteswap(row); }

Row RowOf(const rocksdb::Slice& bytes) {
  Row row;
  std::memcpy(row.data(), bytes.data(), sizeof(row));
  return row;
}

class AddRows final : public rocksdb::AssociativeMergeOperator {
  const char* Name() const override { return "AddRows"; }

  bool Merge(const rocksdb::Slice& /*key*/, const rocksdb::Slice* existing,
             const rocksdb::Slice& value, std::string* merged,
             rocksdb::Logger* /*logger*/) const override {
    Row sum = RowOf(value);
    if (existing != nullptr)
      std::ranges::transform(sum, RowOf(*existing), sum.begin(), std::plus());
    merged->assign(SliceOf(sum).ToStringView());
    return true;
  }
};

rocksdb::Options FastOptions() {
  rocksdb::Options options;
  options.IncreaseParallelism(4);
  options.OptimizeLevelStyleCompaction(kCacheBytes);
  options.create_if_missing = true;
  options.compression = rocksdb::kNoCompression;
  options.compression_per_level = {};
  options.merge_operator = std::make_shared<AddRows>();
  rocksdb::BlockBasedTableOptions blocks;
  blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(/*bits_per_key=*/10));
  blocks.block_cache = rocksdb::NewLRUCache(kCacheBytes);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  return options;
}

class RocksDb final : public Peer {
 public:
  RocksDb(const std::filesystem::path& folder, int64_t rows) {
    ones_.fill(1);
    Require(rocksdb::DB::Open(FastOptions(), folder, &db_));
    for (int64_t row = 0; row < rows; row += kRowsInFile)
      Ingest(folder / "rows.sst", row, std::min(row + kRowsInFile, rows));
    Require(db_->VerifyChecksum());  // This reads every file into the page cache.
  }

  void Add(std::span<const int64_t> rows) override {
    rocksdb::WriteBatch batch(rows.size() * (kRowBytes + 16));
    for (const int64_t row : rows) Require(batch.Merge(SliceOf(KeyOf(row)), SliceOf(ones_)));
    rocksdb::WriteOptions options;
    options.sync = true;
    Require(db_->Write(options, &batch));
  }

  void Take(std::span<const int64_t> rows) override {
    std::vector<int64_t> keys(rows.size());
    std::vector<rocksdb::Slice> slices(rows.size());
    std::ranges::transform(rows, keys.begin(), KeyOf);
    std::ranges::transform(keys, slices.begin(), SliceOf<int64_t>);
    std::vector<rocksdb::PinnableSlice> found(rows.size());
    std::vector<rocksdb::Status> results(rows.size());
    db_->MultiGet({}, db_->DefaultColumnFamily(), rows.size(), slices.data(), found.data(),
                  results.data());
    for (const rocksdb::Status& result : results) Require(result);
  }

 private:
  void Ingest(const std::string& path, int64_t first, int64_t end) {
    rocksdb::SstFileWriter file({}, db_->GetOptions());
    Require(file.Open(path));
    for (int64_t row = first; row < end; ++row)
      Require(file.Put(SliceOf(KeyOf(row)), SliceOf(ones_)));
    Require(file.Finish());
    Require(db_->IngestExternalFile({path}, {.move_files = true}));
  }

  Row ones_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace

std::unique_ptr<Peer> OpenRocksDb(const std::filesystem::path& folder, int64_t rows) {
  return std::make_unique<RocksDb>(folder, rows);
}

}  // namespace tensorops::bench
