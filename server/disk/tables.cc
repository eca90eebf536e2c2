#include "server/disk/tables.h"

#include <algorithm>
#include <cstring>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

// `checksum` comes first in each table, where it can be read without a long row's other pages.
constexpr const char* kSchema[] = {
    "CREATE TABLE IF NOT EXISTS totals (checksum INTEGER, id INTEGER PRIMARY KEY,"
    " commits INTEGER, version_ceiling INTEGER, next_id INTEGER, row_sum INTEGER)",
    "CREATE TABLE IF NOT EXISTS tensors (checksum INTEGER, name BLOB PRIMARY KEY, dtype INTEGER,"
    " shape BLOB, version INTEGER, file INTEGER, content_checksum INTEGER) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS patches (checksum INTEGER, id INTEGER PRIMARY KEY,"
    " file INTEGER, spill INTEGER, size INTEGER, runs BLOB)",
    "CREATE TABLE IF NOT EXISTS requests (checksum INTEGER, id INTEGER PRIMARY KEY, time INTEGER,"
    " key_low INTEGER, key_high INTEGER, fingerprint INTEGER, versions BLOB)",
};

constexpr const char* kAllRows[] = {"SELECT * FROM tensors", "SELECT * FROM patches",
                                    "SELECT * FROM requests"};

// Each value's hash is the seed of the next one's.
uint64_t RowChecksum(SqlValues values) {
  uint64_t checksum = 0;
  for (const SqlValue& value : values) {
    const auto* number = std::get_if<uint64_t>(&value);
    checksum = number != nullptr ? Hash(BytesOf(absl::MakeSpan(number, 1)), checksum)
                                 : Hash(std::get<Bytes>(value), ~checksum);
  }
  return checksum;
}

// For a row whose checksum has vouched for its types.
uint64_t Number(const SqlValue& value) { return std::get<uint64_t>(value); }

absl::string_view Text(const SqlValue& value) {
  const Bytes bytes = std::get<Bytes>(value);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <typename List>
List Numbers(const SqlValue& value) {
  const Bytes bytes = std::get<Bytes>(value);
  List list(bytes.size() / sizeof(uint64_t));
  if (!list.empty()) std::memcpy(list.data(), bytes.data(), list.size() * sizeof(uint64_t));
  return list;
}

uint64_t Millis(absl::Time time) { return std::max<int64_t>(absl::ToUnixMillis(time), 0); }

}  // namespace

absl::StatusOr<std::unique_ptr<Tables>> Tables::Open(const Folder& folder) {
  ASSIGN_OR_RETURN(auto database, Database::Open(folder.database_path(), !folder.has_head()));
  std::unique_ptr<Tables> tables(new Tables(std::move(database)));
  if (!folder.has_head()) RETURN_IF_ERROR(tables->Create());
  RETURN_IF_ERROR(tables->Verify(folder));
  return tables;
}

// Also finishes a first start that was cut short.
absl::Status Tables::Create() {
  RETURN_IF_ERROR(database_->Transact([&] {
    for (const char* table : kSchema) RETURN_IF_ERROR(database_->Run(table));
    const Totals none;
    const SqlValue row[] = {0U, none.commits, none.version_ceiling, none.next_id, none.row_sum};
    return database_->Run("INSERT OR IGNORE INTO totals VALUES (?, ?, ?, ?, ?, ?)",
                          {RowChecksum(row), row[0], row[1], row[2], row[3], row[4]});
  }));
  return database_->FoldLog();
}

absl::Status Tables::Verify(const Folder& folder) {
  const Path& path = database_->path();
  RETURN_IF_ERROR(database_->Query("PRAGMA integrity_check(1)", {}, [&](SqlValues row) {
    return Text(row[0]) == "ok" ? absl::OkStatus() : Damaged(path, Text(row[0]));
  }));
  bool has_totals = false;
  RETURN_IF_ERROR(Select("SELECT * FROM totals", {}, [&](SqlValues row) {
    totals_ = {Number(row[1]), Number(row[2]), Number(row[3]), Number(row[4])};
    has_totals = true;
    return absl::OkStatus();
  }));
  if (totals_.commits < folder.least_commits()) {
    return Damaged(path.string() + "-wal", absl::StrCat("only ", totals_.commits, " of ",
                                                        folder.least_commits(), " commits remain"));
  }
  uint64_t row_sum = 0;
  for (const char* all_rows : kAllRows) {
    RETURN_IF_ERROR(Select(all_rows, {}, [&](SqlValues row) {
      row_sum += RowChecksum(row);
      return absl::OkStatus();
    }));
  }
  if (!has_totals || row_sum != totals_.row_sum) return Damaged(path, "rows are missing");
  return absl::OkStatus();
}

// Checks whole rows, and passes them on without their checksums.
absl::Status Tables::Select(const char* sql, SqlValues parameters, Database::RowCallback on_row) {
  return database_->Query(sql, parameters, [&](SqlValues row) {
    const SqlValues values = row.subspan(1);
    if (row[0] != SqlValue(RowChecksum(values))) {
      return Damaged(database_->path(), "a row's checksum is wrong");
    }
    return on_row(values);
  });
}

absl::Status Tables::Insert(const char* sql, SqlValues values) {
  absl::InlinedVector<SqlValue, 8> row = {RowChecksum(values)};
  row.insert(row.end(), values.begin(), values.end());
  totals_.row_sum += Number(row[0]);
  return database_->Run(sql, row);
}

// `sql` returns integers, the first of them the checksum.
absl::Status Tables::Delete(const char* sql, SqlValues parameters, Database::RowCallback on_row) {
  return database_->Query(sql, parameters, [&](SqlValues row) {
    if (std::ranges::any_of(row, [](auto& v) { return std::holds_alternative<Bytes>(v); })) {
      return Damaged(database_->path(), "a row has the wrong types");
    }
    totals_.row_sum -= Number(row[0]);
    return on_row(row.subspan(1));
  });
}

absl::Status Tables::ForEachTensor(Visitor<TensorRow> visit) {
  return Select("SELECT * FROM tensors", {}, [&](SqlValues row) {
    return visit({.name = Name(Text(row[0])),
                  .type = {static_cast<Dtype>(Number(row[1])), Numbers<Dims>(row[2])},
                  .version = Number(row[3]),
                  .file = Number(row[4]),
                  .content_checksum = Number(row[5])});
  });
}

absl::Status Tables::ForEachRequest(Visitor<RequestRow> visit) {
  return Select("SELECT * FROM requests ORDER BY id", {}, [&](SqlValues row) {
    return visit({.key = {Number(row[2]), Number(row[3])},
                  .fingerprint = Number(row[4]),
                  .time = absl::FromUnixMillis(static_cast<int64_t>(Number(row[1]))),
                  .versions = Numbers<decltype(RequestRow::versions)>(row[5])});
  });
}

absl::Status Tables::VisitNextPatch(uint64_t first_id, Visitor<PatchRow> visit) {
  return Select("SELECT * FROM patches WHERE id >= ? ORDER BY id LIMIT 1", {first_id},
                [&](SqlValues row) {
                  return visit({Number(row[0]), Number(row[1]), Number(row[2]), Number(row[3]),
                                std::get<Bytes>(row[4])});
                });
}

absl::StatusOr<FileIds> Tables::TensorFiles() {
  FileIds files;
  RETURN_IF_ERROR(ForEachTensor([&](const TensorRow& row) {
    files.insert(row.file);
    return absl::OkStatus();
  }));
  return files;
}

absl::Status Tables::Transact(absl::FunctionRef<absl::Status()> body) {
  const Totals before = totals_;
  absl::Status status = database_->Transact([&] {
    RETURN_IF_ERROR(body());
    const Totals after = {++totals_.commits, totals_.version_ceiling, totals_.next_id,
                          totals_.row_sum};
    RETURN_IF_ERROR(
        Insert("REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?)",
               {0U, after.commits, after.version_ceiling, after.next_id, after.row_sum}));
    totals_ = after;  // The sum leaves out its own row.
    return absl::OkStatus();
  });
  if (!status.ok()) totals_ = before;
  return status;
}

absl::StatusOr<std::optional<FileId>> Tables::PutTensor(const TensorRow& row) {
  ASSIGN_OR_RETURN(const std::optional<FileId> old_file, DeleteTensor(row.name));
  RETURN_IF_ERROR(
      Insert("INSERT INTO tensors VALUES (?, ?, ?, ?, ?, ?, ?)",
             {AsBytes(row.name), static_cast<uint64_t>(row.type.dtype),
              BytesOf(DimSpan(row.type.shape)), row.version, row.file, row.content_checksum}));
  return old_file;
}

absl::StatusOr<std::optional<FileId>> Tables::DeleteTensor(const Name& name) {
  std::optional<FileId> file;
  RETURN_IF_ERROR(Delete("DELETE FROM tensors WHERE name = ? RETURNING checksum, file",
                         {AsBytes(name)}, [&](SqlValues row) {
                           file = Number(row[0]);
                           return absl::OkStatus();
                         }));
  return file;
}

absl::Status Tables::AddPatch(PatchRow row) {
  return Insert("INSERT INTO patches VALUES (?, ?, ?, ?, ?, ?)",
                {totals_.next_id++, row.file, row.spill, row.size, row.runs});
}

absl::Status Tables::AddRequest(const RequestRow& row) {
  return Insert("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?)",
                {totals_.next_id++, Millis(row.time), row.key.low, row.key.high, row.fingerprint,
                 BytesOf(absl::MakeSpan(row.versions))});
}

absl::Status Tables::DeletePatches(uint64_t last_id) {
  return Delete("DELETE FROM patches WHERE id <= ? RETURNING checksum", {last_id},
                [](SqlValues) { return absl::OkStatus(); });
}

absl::StatusOr<bool> Tables::DeleteRequests(absl::Time time) {
  bool any = false;
  RETURN_IF_ERROR(
      Delete("DELETE FROM requests WHERE id IN (SELECT id FROM requests ORDER BY id LIMIT 10000)"
             " AND time < ? RETURNING checksum",
             {Millis(time)}, [&](SqlValues) {
               any = true;
               return absl::OkStatus();
             }));
  return any;
}

void Tables::RaiseVersionCeiling(Version ceiling) {
  totals_.version_ceiling = std::max(totals_.version_ceiling, ceiling);
}

}  // namespace tensorops::server
