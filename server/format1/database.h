// Reads the SQLite database of a folder of format 1, and changes nothing in it.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/disk/file_system.h"

struct sqlite3;

namespace tensorops::server::format1 {

// An integer's 64 bits, or a blob.
using SqlValue = std::variant<uint64_t, Bytes>;
using SqlValues = absl::Span<const SqlValue>;

class Database {
 public:
  // The values last until the callback returns.
  using RowCallback = absl::FunctionRef<absl::Status(SqlValues)>;

  static absl::StatusOr<Database> Open(FileSystem& files, const Path& path);

  const Path& path() const { return path_; }
  absl::Status Query(const char* sql, RowCallback on_row) const;

 private:
  absl::Status Error(int code) const;

  Path path_;
  std::shared_ptr<sqlite3> connection_;
};

}  // namespace tensorops::server::format1
