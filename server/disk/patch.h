// Patches: the bytes that writes left in a tensor, as runs that say where they belong.
//
// A patch holds results, never operations, so applying one twice does no harm.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/engines/scatter/footprint.h"
#include "server/disk/file.h"

namespace tensorops::server {

inline constexpr int64_t kMaxPatchBytes = 1 << 20;

using PatchVisitor = absl::FunctionRef<absl::Status(Bytes)>;

// At least the total size of what EncodePatches gives.
int64_t EncodedSizeBound(absl::Span<const Footprint> footprints);

// Cuts what `content` now holds under the footprints into patches, using bounded memory.
absl::Status EncodePatches(const Buffer& content, absl::Span<const Footprint> footprints,
                           PatchVisitor visit);

// The same for all of `content`.
absl::Status EncodePatches(const Buffer& content, PatchVisitor visit);

// False if the patch is malformed or does not fit.
bool ApplyPatch(Bytes patch, const Buffer& content);
absl::Status ApplyPatch(Bytes patch, const File& file);

// Whether the patch alone gives all `size` bytes of a tensor.
bool CoversAll(Bytes patch, int64_t size);

// A spill is a file of patches, for a write too large to make others wait for it in the database.
absl::StatusOr<int64_t> WriteSpill(const Buffer& content, absl::Span<const Footprint> footprints,
                                   const File& spill);
absl::Status ReadSpill(const Path& path, int64_t size, PatchVisitor visit);

}  // namespace tensorops::server
