// Numbers the distinct table offsets of a scatter, in the order that they first appear.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace tensorops {

// An open-addressing hash table. A general hash map would free its memory when cleared, which
// happens for every batch.
class TargetSlots {
 public:
  void Reset(int64_t expected) {
    targets_.clear();
    counts_.clear();
    targets_.reserve(expected);
    counts_.reserve(expected);
    Rehash(std::bit_ceil(static_cast<size_t>(4 * std::max<int64_t>(expected, 1))));
  }

  // Counts one more update of `offset`, and returns its slot.
  int64_t Add(int64_t offset) {
    uint32_t& cell = CellOf(offset);
    if (cell != kEmpty) {
      ++counts_[cell];
      return cell;
    }
    cell = static_cast<uint32_t>(targets_.size());
    targets_.push_back(offset);
    counts_.push_back(1);
    if (2 * targets_.size() > cells_.size()) Rehash(4 * cells_.size());
    return size() - 1;
  }

  int64_t size() const { return static_cast<int64_t>(targets_.size()); }
  const int64_t* targets() const { return targets_.data(); }
  std::vector<int64_t>& counts() { return counts_; }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;

  uint32_t& CellOf(int64_t offset) {
    uint64_t hash = static_cast<uint64_t>(offset) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 32) * 0x94d049bb133111eb;
    for (size_t at = hash >> shift_;; at = (at + 1) & (cells_.size() - 1)) {
      if (cells_[at] == kEmpty || targets_[cells_[at]] == offset) return cells_[at];
    }
  }

  void Rehash(size_t capacity) {
    cells_.assign(capacity, kEmpty);
    shift_ = 64 - std::countr_zero(capacity);
    for (uint32_t slot = 0; slot < targets_.size(); ++slot) CellOf(targets_[slot]) = slot;
  }

  std::vector<uint32_t> cells_;
  std::vector<int64_t> targets_;
  std::vector<int64_t> counts_;
  int shift_ = 0;
};

}  // namespace tensorops
