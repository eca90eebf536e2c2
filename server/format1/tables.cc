#include "server/format1/tables.h"

#include <cstring>
#include <optional>

#include "core/base/status.h"

namespace tensorops::server::format1 {
namespace {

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

}  // namespace

absl::StatusOr<Tables> Tables::Open(const Folder& folder) {
  Tables tables;
  ASSIGN_OR_RETURN(tables.database_, Database::Open(folder.files(), folder.path() / "journal.db"));
  RETURN_IF_ERROR(tables.Verify(folder.least_synced()));
  return tables;
}

absl::Status Tables::Verify(uint64_t least_commits) {
  RETURN_IF_ERROR(database_.Query("PRAGMA integrity_check(1)", [&](SqlValues row) {
    return Text(row[0]) == "ok" ? absl::OkStatus() : Damaged(path(), Text(row[0]));
  }));
  uint64_t commits = 0;
  std::optional<uint64_t> expected_sum;
  RETURN_IF_ERROR(Select("SELECT * FROM totals", [&](SqlValues row) {
    commits = Number(row[1]);
    version_ceiling_ = Number(row[2]);
    expected_sum = Number(row[4]);
    return absl::OkStatus();
  }));
  if (commits < least_commits) {
    return Damaged(path().string() + "-wal",
                   absl::StrCat("only ", commits, " of ", least_commits, " commits remain"));
  }
  uint64_t sum = 0;
  for (const char* all_rows :
       {"SELECT * FROM tensors", "SELECT * FROM patches", "SELECT * FROM requests"}) {
    RETURN_IF_ERROR(Select(all_rows, [&](SqlValues row) {
      sum += RowChecksum(row);
      return absl::OkStatus();
    }));
  }
  return sum == expected_sum ? absl::OkStatus() : Damaged(path(), "rows are missing");
}

// Checks whole rows, and passes them on without their checksums.
absl::Status Tables::Select(const char* sql, Database::RowCallback on_row) const {
  return database_.Query(sql, [&](SqlValues row) {
    const SqlValues values = row.subspan(1);
    if (row[0] != SqlValue(RowChecksum(values)))
      return Damaged(path(), "a row's checksum is wrong");
    return on_row(values);
  });
}

absl::Status Tables::ForEachTensor(Visitor<TensorRow> visit) const {
  return Select("SELECT * FROM tensors", [&](SqlValues row) {
    return visit({{.id = Number(row[4]),
                   .name = Name(Text(row[0])),
                   .dtype = Number(row[1]),
                   .shape = Numbers<Dims>(row[2]),
                   .version = Number(row[3])},
                  Number(row[5])});
  });
}

absl::Status Tables::ForEachPatch(Visitor<PatchRow> visit) const {
  return Select("SELECT * FROM patches ORDER BY id", [&](SqlValues row) {
    return visit({Number(row[1]), Number(row[2]), Number(row[3]), std::get<Bytes>(row[4])});
  });
}

absl::Status Tables::ForEachRequest(Visitor<RequestEntry> visit) const {
  return Select("SELECT * FROM requests ORDER BY id", [&](SqlValues row) {
    return visit({.key = {Number(row[2]), Number(row[3])},
                  .fingerprint = Number(row[4]),
                  .micros = static_cast<int64_t>(Number(row[1]) * 1000),
                  .versions = Numbers<decltype(RequestEntry::versions)>(row[5])});
  });
}

}  // namespace tensorops::server::format1
