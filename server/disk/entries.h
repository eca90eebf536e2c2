// The typed entries that log records, spills and the manifest are made of.
//
//   entry:  type | size of the fields in bytes | fields
//
// Every number is 8 bytes. A list or a text is its size in bytes, and then those bytes with zeros
// up to a multiple of 8. A reader skips fields that follow those it knows, and refuses a type that
// it does not know.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/program/stored.h"
#include "server/disk/folder.h"

namespace tensorops::server {

// Counts the bytes of all the log's records, since the folder was made.
using Position = uint64_t;

// A durable tensor's identity. Replacing a tensor gives its name another. 0 is none.
using TensorId = uint64_t;

// Gives a name to a new tensor, whose bytes are zeros until other entries say otherwise.
struct TensorEntry {
  TensorId id = 0;
  Name name;
  uint64_t dtype = 0;
  Dims shape;
  Version version = kAbsent;

  void Fields(this auto& self, auto&& visit) {
    visit(self.id, self.name, self.dtype, self.shape, self.version);
  }
  TensorType type() const { return {static_cast<Dtype>(dtype), shape}; }
};

struct VersionEntry {
  TensorId tensor = 0;
  Version version = kAbsent;

  void Fields(this auto& self, auto&& visit) { visit(self.tensor, self.version); }
};

struct DropEntry {
  TensorId tensor = 0;

  void Fields(this auto& self, auto&& visit) { visit(self.tensor); }
};

// Says where one extent of a tensor is stored.
struct ExtentEntry {
  TensorId tensor = 0;
  int64_t index = 0;
  FileId file = 0;  // 0 if the extent is all zeros.
  int64_t offset = 0;
  int64_t size = 0;       // In the file.
  uint64_t checksum = 0;  // Of its table of block checksums.
  // It includes every record that starts before this. In the log it is 0, and means that record.
  Position position = 0;
  // How many of the tensor's bytes it holds. The tensor may have grown or been cut since.
  int64_t length = 0;
  uint64_t unfolded = 0;  // 1 for a snapshot's extent that still needs patches from the log.

  void Fields(this auto& self, auto&& visit) {
    visit(self.tensor, self.index, self.file, self.offset, self.size, self.checksum, self.position,
          self.length, self.unfolded);
  }
};

// The bytes that a write left in runs of equal length. It holds results, never operations, so
// applying it twice does no harm. Its spans point into what it was decoded from.
struct PatchEntry {
  TensorId tensor = 0;
  int64_t run_bytes = 0;
  absl::Span<const int64_t> offsets;
  Bytes runs;  // Empty if they are all zeros.

  void Fields(this auto& self, auto&& visit) {
    visit(self.tensor, self.run_bytes, self.offsets, self.runs);
  }
};

// Stands for the patches in a file of entries.
struct SpillEntry {
  FileId file = 0;
  int64_t size = 0;
  Position position =
      0;  // Of its record. Set only in the manifest, for a spill that a snapshot needs.

  void Fields(this auto& self, auto&& visit) { visit(self.file, self.size, self.position); }
};

// A write that was applied with an id.
struct RequestEntry {
  Hash128 key;  // Of its request_id.
  uint64_t fingerprint = 0;
  int64_t micros = 0;  // When it was applied or, for a numbered id, the id's birth.
  absl::InlinedVector<Version, 2> versions;  // Reply::versions, and then Reply::first_rows.
  // These are set for a numbered id.
  Hash128 writer;
  uint64_t number = 0;
  uint64_t first_unanswered = 0;

  void Fields(this auto& self, auto&& visit) {
    visit(self.key.low, self.key.high, self.fingerprint, self.micros, self.versions,
          self.writer.low, self.writer.high, self.number, self.first_unanswered);
  }
};

// What has been forgotten of a writer's numbered ids. If `writer` is 0, it is about every writer
// that has no entry of its own.
struct WriterEntry {
  Hash128 writer;
  uint64_t first_unanswered = 0;
  int64_t horizon_micros = 0;  // Ids born by then may have been forgotten.
  int64_t newest_birth_micros = 0;

  void Fields(this auto& self, auto&& visit) {
    visit(self.writer.low, self.writer.high, self.first_unanswered, self.horizon_micros,
          self.newest_birth_micros);
  }
};

// No version or tensor id that has been given out has reached `ceiling`.
struct CeilingEntry {
  Version ceiling = 0;

  void Fields(this auto& self, auto&& visit) { visit(self.ceiling); }
};

// The manifest's first entry.
struct ManifestEntry {
  uint64_t salt = 0;  // Seeds the log's checksums, so that no tensor's bytes can pass for a frame.
  int64_t extent_bytes = 0;
  Position position = 0;     // The manifest's other entries include every record before this.
  Position replay_from = 0;  // Its extents include every patch before this.

  void Fields(this auto& self, auto&& visit) {
    visit(self.salt, self.extent_bytes, self.position, self.replay_from);
  }
};

// Changes the first dimension. New rows are zeros, and the extents past a cut are dropped.
struct ResizeEntry {
  TensorId tensor = 0;
  int64_t rows = 0;

  void Fields(this auto& self, auto&& visit) { visit(self.tensor, self.rows); }
};

struct RenameEntry {
  TensorId tensor = 0;
  Name name;

  void Fields(this auto& self, auto&& visit) { visit(self.tensor, self.name); }
};

// Replaces all of a tensor's attributes.
struct AttributesEntry {
  static AttributesEntry Of(TensorId tensor, const Attributes& attributes);
  // Unset if the sizes do not fit the text.
  std::optional<Attributes> attributes() const;

  TensorId tensor = 0;
  std::vector<uint64_t> sizes;  // Of each key and its value in turn.
  std::string text;

  void Fields(this auto& self, auto&& visit) { visit(self.tensor, self.sizes, self.text); }
};

// In the log, it keeps the tensors under a prefix as they are. In the manifest, the entries about
// tensors that follow it are the snapshot's.
struct SnapshotEntry {
  std::string name;
  Name prefix;
  int64_t micros = 0;
  // These are 0 in the log. Its unfolded extents need the records from `replay_from` to `position`.
  Position position = 0;
  Position replay_from = 0;

  void Fields(this auto& self, auto&& visit) {
    visit(self.name, self.prefix, self.micros, self.position, self.replay_from);
  }
};

struct DropSnapshotEntry {
  std::string name;

  void Fields(this auto& self, auto&& visit) { visit(self.name); }
};

// An entry's type is its place in this list, from 1 on. New types go at the end.
using Entry =
    std::variant<TensorEntry, VersionEntry, DropEntry, ExtentEntry, PatchEntry, SpillEntry,
                 RequestEntry, WriterEntry, CeilingEntry, ManifestEntry, ResizeEntry, RenameEntry,
                 AttributesEntry, SnapshotEntry, DropSnapshotEntry>;

using EntryVisitor = absl::FunctionRef<absl::Status(const Entry&)>;
using ByteSink = absl::FunctionRef<void(Bytes)>;

void AppendEntry(const Entry& entry, std::string& bytes);

// `bytes` are aligned to 8, and have passed their checksum. `source` is the file to name in errors.
absl::Status ForEachEntry(Bytes bytes, const Path& source, EntryVisitor visit);

// A PatchEntry whose runs are still in the tensor, so that they can be encoded with one copy.
struct LivePatch {
  int64_t encoded_size() const;
  void Encode(ByteSink sink) const;

  TensorId tensor = 0;
  const std::byte* content = nullptr;  // Null for zeros.
  int64_t run_bytes = 0;
  absl::Span<const int64_t> offsets;
  int64_t shift = 0;  // Added to each offset, for a part of a long run.
};

}  // namespace tensorops::server
