// One SQLite connection, for one thread at a time.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/disk/file.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tensorops::server {

// An integer's 64 bits, or a blob.
using SqlValue = std::variant<uint64_t, Bytes>;
using SqlValues = absl::Span<const SqlValue>;

class Database {
 public:
  // The values last until the callback returns.
  using RowCallback = absl::FunctionRef<absl::Status(SqlValues)>;

  // Until AllowRepairs is called, neither reading nor closing changes an existing database.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const Path& path, bool create);

  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const Path& path() const { return path_; }

  void AllowRepairs();

  // Runs one statement, which is kept prepared: `sql` must be a literal.
  absl::Status Run(const char* sql, SqlValues parameters = {});
  absl::Status Query(const char* sql, SqlValues parameters, RowCallback on_row);

  // Runs `body`, and then commits and syncs all that it did, or none of it.
  absl::Status Transact(absl::FunctionRef<absl::Status()> body);

  // Moves SQLite's log into its main file, so that the log's space can be used again.
  absl::Status FoldLog();

 private:
  explicit Database(Path path) : path_(std::move(path)) {}

  absl::Status Error(int code) const;

  const Path path_;
  sqlite3* connection_ = nullptr;
  absl::flat_hash_map<const void*, sqlite3_stmt*> statements_;
};

}  // namespace tensorops::server
