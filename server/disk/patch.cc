#include "server/disk/patch.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

// A run is an 8-byte offset, a 4-byte size and that many bytes.
constexpr int64_t kRunHeaderBytes = sizeof(uint64_t) + sizeof(uint32_t);

// Runs are sorted and merged this many at a time.
constexpr size_t kRunsAtOnce = 1 << 16;

// Runs this close together share a page of the file, and so share one write.
constexpr int64_t kNearBytes = 4096;

struct Run {
  int64_t offset = 0;
  Bytes bytes;

  int64_t end() const { return offset + std::ssize(bytes); }
};

bool TakeRun(Bytes& patch, Run& run) {
  uint32_t size = 0;
  if (std::ssize(patch) < kRunHeaderBytes) return false;
  std::memcpy(&run.offset, patch.data(), sizeof(run.offset));
  std::memcpy(&size, patch.data() + sizeof(run.offset), sizeof(size));
  if (size > patch.size() - kRunHeaderBytes || run.offset < 0 || run.offset >> 62 != 0)
    return false;
  run.bytes = patch.subspan(kRunHeaderBytes, size);
  patch.remove_prefix(kRunHeaderBytes + size);
  return true;
}

class PatchWriter {
 public:
  PatchWriter(const Buffer& content, int64_t size_bound, PatchVisitor visit)
      : content_(content), visit_(visit) {
    patch_.reserve(std::min(size_bound, kMaxPatchBytes));
  }

  absl::Status Add(Range range) {
    while (range.size() > 0) {
      const int64_t room = kMaxPatchBytes - kRunHeaderBytes - std::ssize(patch_);
      if (room <= 0) {
        RETURN_IF_ERROR(Flush());
        continue;
      }
      const auto size = static_cast<uint32_t>(std::min(range.size(), room));
      Append(BytesOf(absl::MakeSpan(&range.begin, 1)));
      Append(BytesOf(absl::MakeSpan(&size, 1)));
      Append({content_.data() + range.begin, size});
      range.begin += size;
    }
    return absl::OkStatus();
  }

  // Adds the union of the ranges, and clears them.
  absl::Status AddMerged(std::vector<Range>& ranges) {
    std::ranges::sort(ranges, {}, &Range::begin);
    Range merged;
    for (const Range& range : ranges) {
      // A gap smaller than a header is cheaper to include.
      if (merged.size() == 0 || range.begin > merged.end + kRunHeaderBytes) {
        RETURN_IF_ERROR(Add(std::exchange(merged, range)));
      }
      merged.end = std::max(merged.end, range.end);
    }
    ranges.clear();
    return Add(merged);
  }

  absl::Status Flush() {
    if (!patch_.empty()) RETURN_IF_ERROR(visit_(patch_));
    patch_.clear();
    return absl::OkStatus();
  }

 private:
  void Append(Bytes bytes) { patch_.insert(patch_.end(), bytes.begin(), bytes.end()); }

  const Buffer& content_;
  PatchVisitor visit_;
  std::vector<std::byte> patch_;
};

// Writes runs that lie within `span` of the file.
absl::Status WriteTogether(absl::Span<const Run> runs, Range span, const File& file,
                           std::vector<std::byte>& scratch) {
  if (runs.empty()) return absl::OkStatus();
  if (runs.size() == 1) return file.Write(runs[0].offset, runs[0].bytes);
  scratch.resize(span.size());
  RETURN_IF_ERROR(file.Read(span.begin, absl::MakeSpan(scratch)));
  for (const Run& run : runs) {
    std::ranges::copy(run.bytes, scratch.begin() + (run.offset - span.begin));
  }
  return file.Write(span.begin, scratch);
}

struct SpillHeader {
  uint64_t size = 0;
  uint64_t checksum = 0;
};

}  // namespace

int64_t EncodedSizeBound(absl::Span<const Footprint> footprints) {
  int64_t size = 0;
  for (const Footprint& footprint : footprints) {
    size += footprint.byte_size() + std::ssize(footprint.offsets()) * kRunHeaderBytes;
  }
  return size + (size / kMaxPatchBytes + 1) * 2 * kRunHeaderBytes;
}

absl::Status EncodePatches(const Buffer& content, absl::Span<const Footprint> footprints,
                           PatchVisitor visit) {
  PatchWriter writer(content, EncodedSizeBound(footprints), visit);
  std::vector<Range> ranges;
  for (const Footprint& footprint : footprints) {
    for (const int64_t offset : footprint.offsets()) {
      ranges.push_back({offset, offset + footprint.run_bytes});
      if (ranges.size() == kRunsAtOnce) RETURN_IF_ERROR(writer.AddMerged(ranges));
    }
  }
  RETURN_IF_ERROR(writer.AddMerged(ranges));
  return writer.Flush();
}

absl::Status EncodePatches(const Buffer& content, PatchVisitor visit) {
  PatchWriter writer(content, content.size() + kRunHeaderBytes, visit);
  RETURN_IF_ERROR(writer.Add({0, content.size()}));
  return writer.Flush();
}

bool ApplyPatch(Bytes patch, const Buffer& content) {
  for (Run run; TakeRun(patch, run);) {
    if (run.end() > content.size()) return false;
    std::ranges::copy(run.bytes, content.data() + run.offset);
  }
  return patch.empty();
}

absl::Status ApplyPatch(Bytes patch, const File& file) {
  std::vector<Run> near;
  std::vector<std::byte> scratch;
  Range span;
  for (Run run; TakeRun(patch, run);) {
    if (near.empty() || run.offset < span.end || run.offset - span.end > kNearBytes ||
        run.end() - span.begin > kMaxPatchBytes) {
      RETURN_IF_ERROR(WriteTogether(near, span, file, scratch));
      near.clear();
      span.begin = run.offset;
    }
    near.push_back(run);
    span.end = run.end();
  }
  if (!patch.empty()) return Damaged(file.path(), "one of its patches is malformed");
  return WriteTogether(near, span, file, scratch);
}

bool CoversAll(Bytes patch, int64_t size) {
  Run run;
  return TakeRun(patch, run) && run.offset == 0 && run.end() == size;
}

absl::StatusOr<int64_t> WriteSpill(const Buffer& content, absl::Span<const Footprint> footprints,
                                   const File& spill) {
  int64_t size = 0;
  RETURN_IF_ERROR(EncodePatches(content, footprints, [&](Bytes patch) {
    const SpillHeader header = {patch.size(), Hash(patch)};
    for (const Bytes bytes : {BytesOf(absl::MakeSpan(&header, 1)), patch}) {
      RETURN_IF_ERROR(spill.Write(size, bytes));
      size += std::ssize(bytes);
    }
    return absl::OkStatus();
  }));
  return size;
}

absl::Status ReadSpill(const Path& path, int64_t size, PatchVisitor visit) {
  const absl::StatusOr<File> spill = File::Open(path, O_RDONLY);
  if (absl::IsNotFound(spill.status())) return Damaged(path, "it is missing");
  RETURN_IF_ERROR(spill.status());
  std::vector<std::byte> patch;
  for (int64_t offset = 0; offset < size; offset += std::ssize(patch)) {
    SpillHeader header;
    RETURN_IF_ERROR(spill->Read(offset, {reinterpret_cast<std::byte*>(&header), sizeof(header)}));
    offset += sizeof(header);
    patch.resize(std::min<uint64_t>(header.size, kMaxPatchBytes));
    RETURN_IF_ERROR(spill->Read(offset, absl::MakeSpan(patch)));
    if (Hash(patch) != header.checksum) return Damaged(path, "a checksum is wrong");
    RETURN_IF_ERROR(visit(patch));
  }
  return absl::OkStatus();
}

}  // namespace tensorops::server
