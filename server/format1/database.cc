#include "server/format1/database.h"

#include <sqlite3.h>

#include <algorithm>
#include <string>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "core/base/status.h"

namespace tensorops::server::format1 {
namespace {

SqlValue Column(sqlite3_stmt* statement, int index) {
  if (sqlite3_column_type(statement, index) == SQLITE_INTEGER) {
    return static_cast<uint64_t>(sqlite3_column_int64(statement, index));
  }
  const auto* data = static_cast<const std::byte*>(sqlite3_column_blob(statement, index));
  return Bytes(data, sqlite3_column_bytes(statement, index));
}

}  // namespace

absl::StatusOr<Database> Database::Open(FileSystem& files, const Path& path) {
  ASSIGN_OR_RETURN(const int64_t size, [&]() -> absl::StatusOr<int64_t> {
    ASSIGN_OR_RETURN(const auto file, OpenNeeded(files, path));
    return file->Size();
  }());
  // SQLite would take this for a new database, and delete its log.
  if (size == 0) return Damaged(path, "it is empty");
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(path.parent_path()));
  const bool has_log = std::ranges::contains(names, path.filename().string() + "-wal");

  Database database;
  database.path_ = path;
  // An absolute path cannot be mistaken for a "file:" URI. SQLite reads its log only if it may
  // write.
  std::error_code error;
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(std::filesystem::absolute(path, error).c_str(), &connection,
                                   SQLITE_OPEN_READWRITE, nullptr);
  database.connection_.reset(connection, sqlite3_close);
  if (code != SQLITE_OK) return database.Error(code);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int{has_log}, nullptr);
  // With one connection, the log's index stays in memory and needs no file.
  for (const char* setting : {"PRAGMA locking_mode = EXCLUSIVE", "PRAGMA cell_size_check = ON"}) {
    RETURN_IF_ERROR(database.Query(setting, [](SqlValues) { return absl::OkStatus(); }));
  }
  return database;
}

absl::Status Database::Query(const char* sql, RowCallback on_row) const {
  sqlite3_stmt* statement = nullptr;
  int code = sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr);
  if (code != SQLITE_OK) return Error(code);
  const absl::Cleanup finalize = [statement] { sqlite3_finalize(statement); };
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    absl::InlinedVector<SqlValue, 8> row;
    for (int i = 0; i < sqlite3_column_count(statement); ++i) row.push_back(Column(statement, i));
    RETURN_IF_ERROR(on_row(row));
  }
  return code == SQLITE_DONE ? absl::OkStatus() : Error(code);
}

absl::Status Database::Error(int code) const {
  // Our statements are right, so SQLITE_ERROR means that the schema is wrong.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
    return Damaged(path_, sqlite3_errmsg(connection_.get()));
  }
  return absl::UnavailableError(
      absl::StrCat("cannot read ", path_.string(), ": ", sqlite3_errstr(code)));
}

}  // namespace tensorops::server::format1
