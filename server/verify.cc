#include "server/verify.h"

#include <print>

#include "core/base/status.h"
#include "server/disk/recovery.h"
#include "server/format1/reader.h"

namespace tensorops::server {

absl::Status VerifyFolder(const Flags& flags) {
  ASSIGN_OR_RETURN(const auto folder, Folder::Open(flags.data_dir, SystemFiles()));
  if (folder->format() == Folder::kNoFormat)
    return InvalidArgument(flags.data_dir, " is not a tensorops data folder");
  size_t tensors = 0;
  int64_t bytes = 0;
  if (folder->format() == 1) {
    // Its checksums are of whole tensors with their patches, so it must be loaded.
    MemoryPool pool(flags.memory_limit);
    ASSIGN_OR_RETURN(const auto tables, format1::Tables::Open(*folder));
    ASSIGN_OR_RETURN(const auto loaded,
                     format1::ReadTensors(*folder, tables, {.allocator = &pool}));
    tensors = loaded.size();
    for (const RecoveredTensor& recovered : loaded) bytes += recovered.tensor.byte_size();
  } else {
    ASSIGN_OR_RETURN(const Recovered recovered, Verify(*folder));
    tensors = recovered.inventory.tensors().size();
    bytes = recovered.inventory.tensor_bytes();
  }
  std::println("{} is sound: format {}, {} tensors, {} bytes", flags.data_dir, folder->format(),
               tensors, bytes);
  return absl::OkStatus();
}

}  // namespace tensorops::server
