#include "client/cli/backup/changes.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "core/base/status.h"

namespace tensorops::cli {
namespace {

// A changed row of 256 bytes or more costs at most twice its size, wherever it starts.
constexpr int64_t kChangeBlockBytes = 128;

struct RunHeader {
  int64_t offset;
  int64_t size;
};

constexpr int64_t kRunHeaderBytes = sizeof(RunHeader);

}  // namespace

std::string EncodeChanges(int64_t offset, wire::Bytes before, wire::Bytes after) {
  const int64_t size = std::ssize(after);
  const auto block_differs = [&](int64_t at) {
    return std::memcmp(&before[at], &after[at], std::min(kChangeBlockBytes, size - at)) != 0;
  };
  std::string runs;
  for (int64_t at = 0; at < size; at += kChangeBlockBytes) {
    const int64_t begin = at;
    while (at < size && block_differs(at)) at += kChangeBlockBytes;
    if (at == begin) continue;
    const RunHeader run{offset + begin, std::min(at, size) - begin};
    runs.append(reinterpret_cast<const char*>(&run), sizeof(run));
    runs.append(reinterpret_cast<const char*>(&after[begin]), run.size);
  }
  return runs;
}

absl::Status ChangeReader::Apply(int64_t offset, absl::Span<std::byte> bytes, int64_t encoded_size,
                                 ReadRuns read) {
  const int64_t end = offset + std::ssize(bytes);
  const auto later = resume_at_.upper_bound(offset);
  int64_t position = later == resume_at_.begin() ? 0 : std::prev(later)->second;
  while (position < encoded_size) {
    RunHeader run{};
    RETURN_IF_ERROR(read(position, {reinterpret_cast<std::byte*>(&run), sizeof(run)}));
    const int64_t run_bytes_at = position + kRunHeaderBytes;
    if (run.size <= 0 || run.size > encoded_size - run_bytes_at || run.offset < 0 ||
        run.offset > INT64_MAX - run.size) {
      return InvalidArgument("a run of changes is malformed");
    }
    const int64_t first = std::max(run.offset, offset);
    const int64_t last = std::min(run.offset + run.size, end);
    if (first < last) {
      RETURN_IF_ERROR(
          read(run_bytes_at + (first - run.offset), bytes.subspan(first - offset, last - first)));
    }
    if (run.offset + run.size > end) break;
    position = run_bytes_at + run.size;
  }
  if (position > 0) resume_at_[end] = position;
  return absl::OkStatus();
}

}  // namespace tensorops::cli
