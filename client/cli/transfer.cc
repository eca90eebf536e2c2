// The commands that move whole tensors: upload, backup and restore.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/format.h"
#include "client/cli/progress.h"
#include "client/cpp/read_file.h"
#include "client/cpp/schema.h"
#include "client/files/file_sink.h"
#include "client/files/json.h"
#include "client/files/tensor_file.h"
#include "core/tensor/status.h"
#include "proto/tensors.h"

namespace tensorops::cli {
namespace {

namespace fs = std::filesystem;
using client::Client;

// A ListTensorsResponse. Its tensor number i is in the file "i.npy", so no name becomes a path.
constexpr char kManifest[] = "manifest.json";

std::string TensorPath(const fs::path& folder, int number) {
  return folder / absl::StrCat(number, ".npy");
}

// Tells of each tensor as it is done, or with --json, of them all at the end.
class Report {
 public:
  explicit Report(bool json) : json_(json) {}

  void Add(const Name& name, const TensorType& type, uint64_t version) {
    if (!json_) return PrintLine(absl::StrCat(Printable(name), ": ", ToString(type)));
    items_.push_back(
        absl::StrCat("{", FormatJsonMembers(name, type), R"(, "version": ")", version, "\"}"));
  }

  void Finish() const {
    if (json_) PrintLine(absl::StrCat("[", absl::StrJoin(items_, ", "), "]"));
  }

 private:
  bool json_;
  Strings items_;
};

uint64_t VersionOf(const client::Reply& reply) {
  return reply.versions.empty() ? 0 : reply.versions[0].second;
}

struct PlannedUpload {
  Name name;
  bool ephemeral = false;
  std::function<absl::StatusOr<client::Input>()> open;
};

absl::Status NeedsOverwrite(const Name& name) {
  return absl::AlreadyExistsError(absl::StrCat(name, " exists already: --overwrite replaces it"));
}

absl::Status UploadAll(const GlobalArguments& global, const std::vector<PlannedUpload>& uploads,
                       bool overwrite) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> server, Connect(global));
  const client::CallOptions options = CallOptionsOf(global);
  // Find a clash before anything is sent.
  for (size_t i = 0; !overwrite && i < uploads.size(); ++i) {
    const absl::Status found = server->Describe(uploads[i].name, options).status();
    if (!absl::IsNotFound(found)) return found.ok() ? NeedsOverwrite(uploads[i].name) : found;
  }
  Report report(global.json);
  for (const auto& [name, ephemeral, open] : uploads) {
    ASSIGN_OR_RETURN(client::Input input, open());
    input.name = name;
    const TensorType type = input.tensor.type();
    std::optional<Progress> progress(name);
    progress->Follow(input);
    const auto reply = server->Upload(std::move(input), {overwrite, ephemeral}, options);
    progress.reset();
    if (absl::IsAlreadyExists(reply.status()) && !overwrite) return NeedsOverwrite(name);
    if (!reply.ok()) return WithContext(name, reply.status());
    report.Add(name, type, VersionOf(*reply));
  }
  report.Finish();
  return absl::OkStatus();
}

absl::Status SyncFolder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  if (descriptor >= 0 && fsync(descriptor) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, folder.string());
}

// Brings `entry` up to date with what was downloaded.
absl::Status SaveTensor(Client& server, const client::CallOptions& options, const std::string& path,
                        v1::StoredTensor& entry) {
  ASSIGN_OR_RETURN(files::FileSink sink, files::FileSink::Create({path}));
  Progress progress(entry.name());
  sink.on_progress = [&](int64_t done, int64_t total) { progress.Show(done, total); };
  client::Request request{.sink = &sink};
  request.message.add_outputs(entry.name());
  ASSIGN_OR_RETURN(const client::Reply reply, server.Execute(std::move(request), options));
  entry.clear_shape();
  wire::EncodeType(sink.outputs()[0].type, entry);
  entry.set_version(VersionOf(reply));
  return sink.Commit(/*sync=*/true);
}

absl::Status SaveAll(const GlobalArguments& global, const std::string& prefix,
                     const fs::path& folder, Report& report) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> server, Connect(global));
  const client::CallOptions options = CallOptionsOf(global);
  ASSIGN_OR_RETURN(std::vector<v1::StoredTensor> tensors, server->List(prefix, options));
  v1::ListTensorsResponse manifest;
  for (v1::StoredTensor& entry : tensors) {
    const absl::Status saved =
        SaveTensor(*server, options, TensorPath(folder, manifest.tensors_size()), entry);
    // It was deleted after the listing.
    if (absl::IsNotFound(saved) && fs::exists(folder)) continue;
    if (!saved.ok()) return WithContext(entry.name(), saved);
    report.Add(entry.name(), *wire::DecodeType(entry), entry.version());
    *manifest.add_tensors() = entry;
  }
  ASSIGN_OR_RETURN(const auto file, files::OutputFile::Create(folder / kManifest));
  RETURN_IF_ERROR(file->Write(files::ToJson(manifest) + "\n"));
  RETURN_IF_ERROR(file->Sync());
  RETURN_IF_ERROR(file->Commit());
  return SyncFolder(folder);
}

}  // namespace

absl::Status Upload(const GlobalArguments& global, const UploadArguments& arguments) {
  std::vector<client::Input> inputs;
  if (arguments.name_and_file.size() == 2) {
    std::string name = arguments.name_and_file[0];
    std::string path = arguments.name_and_file[1];
    if (IsStored(path) && !IsStored(name)) std::swap(name, path);
    ASSIGN_OR_RETURN(inputs.emplace_back(), files::OpenTensor(path));
    inputs[0].name = absl::StrCat(absl::StripPrefix(name, "@"));
  } else {
    const std::string& path = arguments.name_and_file[0];
    ASSIGN_OR_RETURN(inputs, files::OpenTensors(path));
    if (inputs.size() == 1 && inputs[0].name.empty()) inputs[0].name = fs::path(path).stem();
  }
  std::vector<PlannedUpload> uploads;
  uploads.reserve(inputs.size());
  for (const client::Input& input : inputs) {
    uploads.push_back({client::StoredName(arguments.prefix) + input.name,
                       arguments.options.ephemeral, [&input] { return input; }});
  }
  return UploadAll(global, uploads, arguments.options.overwrite);
}

absl::Status Backup(const GlobalArguments& global, const std::string& folder,
                    const std::string& prefix) {
  fs::path target = fs::weakly_canonical(fs::absolute(folder));
  if (!target.has_filename()) target = target.parent_path();
  if (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target))) {
    return absl::AlreadyExistsError(folder + " exists already: give a new or empty folder");
  }
  // The manifest comes last, so a backup that was cut off is never taken for a whole one.
  const bool created = fs::create_directories(target);
  if (created) fs::permissions(target, fs::perms::owner_all);
  Report report(global.json);
  if (absl::Status status = SaveAll(global, prefix, target, report); !status.ok()) {
    std::error_code ignored;
    for (int i = 0; fs::remove(TensorPath(target, i), ignored);) ++i;
    if (created) fs::remove(target, ignored);
    return status;
  }
  report.Finish();
  return SyncFolder(target.parent_path());
}

absl::Status Restore(const GlobalArguments& global, const std::string& folder, bool overwrite) {
  const std::string manifest_path = fs::path(folder) / kManifest;
  const absl::StatusOr<std::string> text = client::ReadFile(manifest_path);
  if (!text.ok()) return WithContext(folder + " is not a whole backup", text.status());
  v1::ListTensorsResponse manifest;
  if (const absl::Status status = files::ParseJson(*text, manifest); !status.ok()) {
    return WithContext(manifest_path, status);
  }
  std::vector<PlannedUpload> uploads;
  for (const v1::StoredTensor& entry : manifest.tensors()) {
    const std::string path = TensorPath(folder, static_cast<int>(uploads.size()));
    ASSIGN_OR_RETURN(const TensorType type, wire::DecodeType(entry));
    ASSIGN_OR_RETURN(const client::Input input, files::OpenTensor(path));
    if (input.tensor.type() != type) {
      return InvalidArgument(path, " holds ", ToString(input.tensor.type()), ", but ", entry.name(),
                             " was ", ToString(type));
    }
    uploads.push_back(
        {entry.name(), entry.ephemeral(), [path] { return files::OpenTensor(path); }});
  }
  return UploadAll(global, uploads, overwrite);
}

}  // namespace tensorops::cli
