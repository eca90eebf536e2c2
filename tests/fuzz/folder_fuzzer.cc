// Opens data folders whose checksums are right and whose entries may be anything, and then damages
// their bytes. Each must be refused untouched, or give a store that works and opens again.
#include <algorithm>
#include <iterator>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "core/base/status.h"
#include "server/disk/entry_file.h"
#include "server/disk/log_writer.h"
#include "server/disk/manifest.h"
#include "server/store/store.h"
#include "tests/fuzz/check.h"
#include "tests/server/simulated_disk.h"

namespace tensorops::server {
namespace {

constexpr int64_t kExtentBytes = 4096;
constexpr int64_t kTensorBytes = 2 * kExtentBytes;
constexpr TensorId kTensor = 1;

class FolderMaker {
 public:
  FolderMaker(Bytes choices, const DiskOptions& options) : choices_(choices), options_(options) {}

  void Write() {
    FileSystem& files = *options_.files;
    FUZZ_CHECK(files.MakeFolder(options_.data_dir).ok());
    const auto folder = Folder::Open(options_.data_dir, files).value();
    FUZZ_CHECK(folder->CreateHead().ok() && folder->MakeAndSyncFolders().ok());
    extents_ = WriteExtents(*folder, kTensor, kTensorBytes, kExtentBytes,
                            [](int64_t /*offset*/, absl::Span<std::byte> bytes, int /*worker*/) {
                              std::ranges::fill(bytes, std::byte{7});
                              return absl::OkStatus();
                            })
                   .value();
    spill_.file = folder->NewFileId();
    EntryFileWriter spill =
        EntryFileWriter::Create(*folder, folder->DataPath(spill_.file), spill_.file).value();
    FUZZ_CHECK(spill.Add(Spoilt(Patch())).ok());
    spill_.size = std::move(spill).Finish().value();

    const ManifestEntry first{
        .salt = 1, .extent_bytes = kExtentBytes, .position = 8, .replay_from = 8};
    FUZZ_CHECK(
        WriteManifest(*folder, std::get<ManifestEntry>(Spoilt(first)), [&](EntryVisitor visit) {
          RETURN_IF_ERROR(visit(Spoilt(TensorOf(kTensor))));
          while (Below(3) != 0) RETURN_IF_ERROR(visit(AnyEntry()));
          return absl::OkStatus();
        }).ok());
    WriteLog(*folder, first);
  }

  void Damage(SimulatedDisk& disk) {
    while (Below(8) == 7) {
      const auto files = disk.Files();
      auto [path, bytes] = *std::next(files.begin(), Below(files.size()));
      if (bytes.empty()) continue;
      const size_t at = (Below(8) * kDiskBlockBytes + Below(256)) % bytes.size();
      Below(2) == 0 ? bytes.resize(at) : void(bytes[at] ^= 1);
      disk.Overwrite(path, bytes);
    }
  }

 private:
  // Gives zeros once the input has run out.
  int64_t Below(size_t bound) {
    if (choices_.empty()) return 0;
    const auto choice = std::to_integer<size_t>(choices_.front());
    choices_.remove_prefix(1);
    return static_cast<int64_t>(choice % bound);
  }

  int64_t AnyNumber() {
    constexpr int64_t kEdges[] = {0,
                                  kExtentBytes,
                                  kTensorBytes,
                                  int64_t{1} << 32,
                                  int64_t{1} << 45,
                                  int64_t{1} << 62,
                                  std::numeric_limits<int64_t>::max()};
    return static_cast<int64_t>(static_cast<uint64_t>(kEdges[Below(std::size(kEdges))]) +
                                Below(32) - 8);
  }

  static TensorEntry TensorOf(TensorId id) {
    return {id, absl::StrCat("@", id), std::to_underlying(Dtype::kI64), {kTensorBytes / 8}, id};
  }

  PatchEntry Patch() {
    for (int64_t& offset : offsets_) offset = Below(8) == 7 ? AnyNumber() : Below(256) * 31;
    return {kTensor, 16, offsets_, BytesOf(absl::MakeSpan(runs_))};
  }

  Entry Spoilt(Entry entry) {
    const auto spoil = [&]<typename Field>(Field& field) {
      if (Below(16) != 15) return;
      if constexpr (std::is_integral_v<Field>) {
        field = AnyNumber();
      } else if constexpr (requires { field.push_back(0); }) {
        field.push_back(AnyNumber());
      }
    };
    std::visit([&](auto& typed) { typed.Fields([&](auto&... fields) { (spoil(fields), ...); }); },
               entry);
    return entry;
  }

  Entry AnyEntry() {
    const TensorId id = 1 + Below(3);
    const Entry entries[] = {TensorOf(id),
                             VersionEntry{id, 9},
                             DropEntry{id},
                             extents_[id % 2],
                             Patch(),
                             spill_,
                             RequestEntry{.key = {id}, .micros = 5, .writer = {id % 2}},
                             WriterEntry{.writer = {id % 2}},
                             CeilingEntry{9},
                             ResizeEntry{id, Below(256) * 8},
                             RenameEntry{id, "@renamed"},
                             AttributesEntry::Of(id, {{"key", "1"}}),
                             SnapshotEntry{"s", "@", 5, 8 + 8 * id, 8},
                             DropSnapshotEntry{"s"}};
    return Spoilt(entries[Below(std::size(entries))]);
  }

  void WriteLog(Folder& folder, const ManifestEntry& first) {
    LogSegments segments(folder, options_.tuning, {}, 0);
    LogWriter log(folder, segments, options_, first.salt, {first.position});
    while (Below(8) != 0) {
      std::string record;
      for (int64_t count = Below(3); count >= 0; --count) AppendEntry(AnyEntry(), record);
      if (Below(16) == 15) record[Below(record.size())] = static_cast<char>(Below(256));
      while (!log.HasRoom(std::ssize(record)))
        FUZZ_CHECK(segments.Prepare(/*frames_are_small=*/false).ok());
      const Position end =
          log.Append(std::ssize(record), 0, [&](ByteSink sink) { sink(AsBytes(record)); });
      if (Below(2) == 0) FUZZ_CHECK(log.AwaitDurable(end).ok());
    }
  }

  Bytes choices_;
  const DiskOptions& options_;
  std::vector<ExtentEntry> extents_;
  SpillEntry spill_;
  int64_t offsets_[2] = {};
  const int64_t runs_[4] = {1, 2, 3, 4};
};

void FuzzFolder(Bytes choices) {
  static ThreadPool threads(1);
  const Path path = "/simulated/data";
  SimulatedDisk disk(path);
  const StoreOptions options{.disk = {.data_dir = path,
                                      .files = &disk,
                                      .tuning = {.frame_bytes = 4 << 10,
                                                 .least_segment_bytes = 16 << 10,
                                                 .most_segment_bytes = 16 << 10}}};
  FolderMaker maker(choices, options.disk);
  maker.Write();
  maker.Damage(disk);

  const auto before = disk.Files();
  const auto verify = [&] -> absl::StatusOr<Recovered> {
    ASSIGN_OR_RETURN(const auto folder, Folder::Open(path, disk));
    return Verify(*folder);
  };
  const bool was_whole = verify().ok();
  MemoryPool pool(8 << 20);
  auto store = Store::Open(options, pool, threads);
  if (!store.ok()) {
    FUZZ_CHECK(disk.Files() == before);
    return;
  }

  const std::vector<Listing> listed = (*store)->List("@", "", 100, {}).value();
  if (!listed.empty()) FUZZ_CHECK((*store)->Delete(listed.front().name, {}, 0, {}).ok());
  store = nullptr;
  // A start reads neither snapshots nor extents past a tensor's end, as Verify does.
  if (!was_whole) return;
  FUZZ_CHECK(verify().value().inventory.tensors().size() + (listed.empty() ? 0 : 1) ==
             listed.size());
}

}  // namespace
}  // namespace tensorops::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorops::server::FuzzFolder({reinterpret_cast<const std::byte*>(data), size});
  return 0;
}
