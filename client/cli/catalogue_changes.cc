// The commands that change names and snapshots: mv and snapshot.

#include <utility>

#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/requests.h"
#include "client/cli/terminal.h"
#include "core/base/status.h"

namespace tensorops::cli {

absl::Status ChangeCatalog(const GlobalArguments& global, v1::ChangeCatalogRequest request,
                           const ExecuteArguments& execute) {
  request.set_request_id(execute.request_id);
  RETURN_IF_ERROR(AddVersions(execute.if_versions, *request.mutable_if_versions()));
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  return server->ChangeCatalog(std::move(request), CallOptionsOf(global));
}

absl::Status Move(const GlobalArguments& global, const Strings& names,
                  const ExecuteArguments& execute) {
  if (names.size() % 2 != 0) {
    return InvalidArgument("names come in pairs of OLD NEW, but there are ", names.size());
  }
  v1::ChangeCatalogRequest request;
  auto& new_names = *request.mutable_rename()->mutable_names();
  for (size_t i = 0; i < names.size(); i += 2) {
    const Name old_name = StoredName(names[i]);
    if (new_names.contains(old_name)) return InvalidArgument(Quoted(old_name), " is renamed twice");
    new_names[old_name] = StoredName(names[i + 1]);
  }
  return ChangeCatalog(global, std::move(request), execute);
}

absl::Status ListSnapshots(const GlobalArguments& global) {
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  ASSIGN_OR_RETURN(const auto listed, server->ListSnapshots(CallOptionsOf(global)));
  std::vector<Strings> rows = {{"NAME", "PREFIX", "TIME", "TENSORS", "SIZE", "HELD"}};
  Strings objects;
  rows.reserve(listed.snapshots_size() + 1);
  objects.reserve(listed.snapshots_size());
  for (const v1::Snapshot& snapshot : listed.snapshots()) {
    const std::string time = absl::FormatTime(
        "%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMicros(snapshot.time()), absl::UTCTimeZone());
    rows.push_back({Printable(snapshot.name()), Printable(snapshot.prefix()), time,
                    absl::StrCat(snapshot.tensors()),
                    FormatBytes(static_cast<double>(snapshot.bytes())),
                    FormatBytes(static_cast<double>(snapshot.held_bytes()))});
    objects.push_back(absl::StrCat(
        R"({"name": )", QuoteJson(snapshot.name()), R"(, "prefix": )", QuoteJson(snapshot.prefix()),
        R"(, "time": ")", time, R"(", "tensors": )", snapshot.tensors(), R"(, "bytes": )",
        snapshot.bytes(), R"(, "held_bytes": )", snapshot.held_bytes(), "}"));
  }
  PrintLine(global.json ? absl::StrCat("[", absl::StrJoin(objects, ", "), "]") : FormatTable(rows));
  return absl::OkStatus();
}

}  // namespace tensorops::cli
