#include "server/disk/database.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

constexpr const char* kSettings[] = {
    // With one connection, the log's index can stay in memory and needs no file.
    "PRAGMA locking_mode = EXCLUSIVE",
    "PRAGMA page_size = 8192",
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA journal_size_limit = 33554432",
    // Some builds overwrite every page that they free.
    "PRAGMA secure_delete = OFF",
    "PRAGMA cell_size_check = ON",
    "PRAGMA temp_store = MEMORY",
};

int Bind(sqlite3_stmt* statement, int index, const SqlValue& value) {
  if (const auto* number = std::get_if<uint64_t>(&value)) {
    return sqlite3_bind_int64(statement, index, static_cast<int64_t>(*number));
  }
  const Bytes bytes = std::get<Bytes>(value);
  if (bytes.empty()) return sqlite3_bind_zeroblob(statement, index, 0);
  return sqlite3_bind_blob64(statement, index, bytes.data(), bytes.size(), SQLITE_STATIC);
}

SqlValue Column(sqlite3_stmt* statement, int index) {
  if (sqlite3_column_type(statement, index) == SQLITE_INTEGER) {
    return static_cast<uint64_t>(sqlite3_column_int64(statement, index));
  }
  const auto* data = static_cast<const std::byte*>(sqlite3_column_blob(statement, index));
  return Bytes(data, sqlite3_column_bytes(statement, index));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const Path& path, bool create) {
  {
    // Made here to be private; SQLite gives its log the same mode.
    const absl::StatusOr<File> file = File::Open(path, O_RDWR | (create ? O_CREAT : 0));
    if (absl::IsNotFound(file.status())) return Damaged(path, "it is missing");
    RETURN_IF_ERROR(file.status());
    // SQLite would take this for a new database, and delete its log.
    ASSIGN_OR_RETURN(const int64_t size, file->Size());
    if (size == 0 && !create) return Damaged(path, "it is empty");
  }
  std::unique_ptr<Database> database(new Database(path));
  // An absolute path cannot be mistaken for a "file:" URI.
  std::error_code error;
  const int code =
      sqlite3_open_v2(std::filesystem::absolute(path, error).c_str(), &database->connection_,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  if (code != SQLITE_OK) return database->Error(code);
  const bool has_log = std::filesystem::exists(path.string() + "-wal", error);
  sqlite3_db_config(database->connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int{has_log}, nullptr);
  for (const char* setting : kSettings) RETURN_IF_ERROR(database->Run(setting));
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

void Database::AllowRepairs() {
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

absl::Status Database::Run(const char* sql, SqlValues parameters) {
  return Query(sql, parameters, [](SqlValues) { return absl::OkStatus(); });
}

absl::Status Database::Query(const char* sql, SqlValues parameters, RowCallback on_row) {
  sqlite3_stmt*& cached = statements_[sql];
  if (cached == nullptr) {
    const int code = sqlite3_prepare_v2(connection_, sql, -1, &cached, nullptr);
    if (code != SQLITE_OK) return Error(code);
  }
  sqlite3_stmt* const statement = cached;
  const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
  for (int i = 0; i < std::ssize(parameters); ++i) {
    if (const int code = Bind(statement, i + 1, parameters[i]); code != SQLITE_OK) {
      return Error(code);
    }
  }
  absl::InlinedVector<SqlValue, 8> row;
  for (;;) {
    errno = 0;
    const int code = sqlite3_step(statement);
    if (code != SQLITE_ROW) return code == SQLITE_DONE ? absl::OkStatus() : Error(code);
    row.clear();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) row.push_back(Column(statement, i));
    RETURN_IF_ERROR(on_row(row));
  }
}

absl::Status Database::Transact(absl::FunctionRef<absl::Status()> body) {
  absl::Status status = Run("BEGIN IMMEDIATE");
  if (status.ok()) status = body();
  if (status.ok()) status = Run("COMMIT");
  // After some errors, SQLite has rolled back by itself.
  if (sqlite3_get_autocommit(connection_) == 0) Run("ROLLBACK").IgnoreError();
  return status;
}

absl::Status Database::FoldLog() { return Run("PRAGMA wal_checkpoint(RESTART)"); }

absl::Status Database::Error(int code) const {
  // SQLite does not keep the cause of a failed commit.
  const int error_number = errno;
  switch (code) {
    case SQLITE_FULL:
      return FileError(ENOSPC, "write", path_);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      // Only a failed write is known not to have committed.
      return FileError(sqlite3_extended_errcode(connection_) == SQLITE_IOERR_WRITE &&
                               error_number != 0 && error_number != ENOENT
                           ? error_number
                           : EIO,
                       "update", path_);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:  // Our statements are right, so the schema is wrong.
      return Damaged(path_, sqlite3_errmsg(connection_));
    default:
      return absl::UnavailableError(absl::StrCat(path_.string(), ": ", sqlite3_errstr(code)));
  }
}

}  // namespace tensorops::server
