// The commands backup and restore, and the folder that one writes and the other reads.

#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/exit.h"
#include "client/cli/progress.h"
#include "client/cli/upload.h"
#include "client/files/checksum.h"
#include "client/files/file_sink.h"
#include "client/files/json.h"
#include "client/files/tensor_file.h"
#include "core/base/read_file.h"
#include "core/base/status.h"
#include "proto/wire/tensors.h"

namespace tensorops::cli {
namespace {

namespace fs = std::filesystem;
using client::Client;

// A ListTensorsResponse. Its tensor number i is in the file "i.npy", so no name becomes a path.
constexpr char kManifest[] = "manifest.json";
// A line for each other file. It is written last, so a backup that was cut off has none.
constexpr char kChecksums[] = "checksums.txt";
constexpr char kAfterChecksum[] = "  ";

std::string TensorFile(size_t number) { return absl::StrCat(number, ".npy"); }

class BackupWriter {
 public:
  BackupWriter(fs::path folder, Report& report) : folder_(std::move(folder)), report_(report) {}

  absl::Status SaveAll(const GlobalArguments& global, const std::string& prefix) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Client> server, Connect(global));
    const client::CallOptions options = CallOptionsOf(global);
    ASSIGN_OR_RETURN(const std::vector<v1::StoredTensor> tensors, server->List(prefix, options));
    for (const v1::StoredTensor& listed : tensors) {
      const absl::Status saved = SaveTensor(*server, options, listed);
      // It was deleted after the listing.
      if (absl::IsNotFound(saved) && fs::exists(folder_)) continue;
      if (!saved.ok()) return WithContext(listed.name(), saved);
    }
    if (!prefix.empty() && manifest_.tensors().empty()) {
      return absl::NotFoundError(absl::StrCat("no stored tensor's name starts with ",
                                              Quoted(prefix), ", so there is nothing to back up"));
    }
    RETURN_IF_ERROR(SaveText(kManifest, files::ToJson(manifest_) + "\n"));
    return SaveText(kChecksums, checksums_);
  }

  void RemoveFiles() const {
    std::error_code ignored;
    for (const fs::path& path : saved_) fs::remove(path, ignored);
  }

 private:
  absl::Status SaveTensor(Client& server, const client::CallOptions& options,
                          const v1::StoredTensor& listed) {
    const fs::path path = folder_ / TensorFile(manifest_.tensors_size());
    ASSIGN_OR_RETURN(files::FileSink sink, files::FileSink::Create({path}, kArchival));
    ASSIGN_OR_RETURN(const client::Reply reply, Download(server, options, listed.name(), sink));
    RETURN_IF_ERROR(sink.Commit());
    Record(sink.FileOf(0));

    // The tensor may have been replaced after the listing.
    v1::StoredTensor& entry = *manifest_.add_tensors() = listed;
    entry.clear_shape();
    wire::EncodeType(sink.outputs()[0].type, entry);
    entry.set_version(VersionOf(reply));
    report_.Add(entry.name(), sink.outputs()[0].type, entry.version());
    return absl::OkStatus();
  }

  static absl::StatusOr<client::Reply> Download(Client& server, const client::CallOptions& options,
                                                const Name& name, files::FileSink& sink) {
    Progress progress(name);
    sink.on_progress = [&](int64_t done, int64_t total) { progress.Show(done, total); };
    client::Request request{.sink = &sink};
    request.message.add_outputs(name);
    return server.Execute(std::move(request), options);
  }

  absl::Status SaveText(const char* name, const std::string& text) {
    ASSIGN_OR_RETURN(const auto file, files::OutputFile::Create(folder_ / name, kArchival));
    RETURN_IF_ERROR(file->Write(text));
    RETURN_IF_ERROR(file->Commit());
    Record(*file);
    return absl::OkStatus();
  }

  void Record(const files::OutputFile& file) {
    const fs::path& path = saved_.emplace_back(file.path());
    absl::StrAppend(&checksums_, file.checksum(), kAfterChecksum, path.filename().string(), "\n");
  }

  static constexpr files::OutputOptions kArchival{.checksum = true};

  const fs::path folder_;
  Report& report_;
  v1::ListTensorsResponse manifest_;
  std::string checksums_;
  std::vector<fs::path> saved_;
};

class BackupReader {
 public:
  static absl::StatusOr<BackupReader> Open(const fs::path& folder) {
    const absl::StatusOr<std::string> text = ReadFile(folder / kChecksums);
    if (!text.ok()) return WithContext(folder.string() + " is not a whole backup", text.status());
    BackupReader reader(folder);
    for (const absl::string_view line : absl::StrSplit(*text, '\n')) {
      const std::pair<std::string, std::string> words =
          absl::StrSplit(absl::StripAsciiWhitespace(line), kAfterChecksum);
      reader.checksums_[words.second] = words.first;
    }
    return reader;
  }

  // Reads only the manifest and the tensors' headers.
  absl::StatusOr<std::vector<PlannedUpload>> Plan(bool overwrite) const {
    RETURN_IF_ERROR(Verify(kManifest));
    ASSIGN_OR_RETURN(const std::string text, ReadFile(folder_ / kManifest));
    v1::ListTensorsResponse manifest;
    if (const absl::Status status = files::ParseJson(text, manifest); !status.ok()) {
      return WithContext((folder_ / kManifest).string(), status);
    }
    std::vector<PlannedUpload> uploads;
    for (const v1::StoredTensor& entry : manifest.tensors()) {
      const std::string path = folder_ / TensorFile(uploads.size());
      const auto open = [path] { return files::OpenTensor(path); };
      const absl::StatusOr<client::Input> input = open();
      if (!input.ok()) return WithContext(entry.name(), input.status());
      uploads.push_back({entry.name(), input->tensor.type(), {overwrite, entry.ephemeral()}, open});
    }
    return uploads;
  }

  absl::Status Verify(const std::string& file) const {
    const std::string path = folder_ / file;
    const std::string list = folder_ / kChecksums;
    const auto expected = checksums_.find(file);
    if (expected == checksums_.end()) {
      return InvalidArgument(list, " is damaged: it has no line for ", file);
    }
    std::error_code ignored;
    const auto size = static_cast<int64_t>(fs::file_size(path, ignored));
    Progress progress("checking " + file);
    const auto on_progress = [&](int64_t done) {
      progress.Show(done, size);
      return CheckSignals();
    };
    ASSIGN_OR_RETURN(const std::string found, files::ChecksumOfFile(path, on_progress));
    if (found == expected->second) return absl::OkStatus();
    return InvalidArgument(path, " is damaged: it does not match its checksum in ", list);
  }

 private:
  explicit BackupReader(fs::path folder) : folder_(std::move(folder)) {}

  fs::path folder_;
  std::map<std::string, std::string> checksums_;  // By file name.
};

}  // namespace

absl::Status Backup(const GlobalArguments& global, const std::string& folder,
                    const std::string& prefix) {
  fs::path target = fs::weakly_canonical(fs::absolute(folder));
  if (!target.has_filename()) target = target.parent_path();
  if (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target))) {
    return absl::AlreadyExistsError(folder + " exists already: give a new or empty folder");
  }
  fs::path existing = target.parent_path();
  while (!fs::exists(existing)) existing = existing.parent_path();
  const bool created = fs::create_directories(target);
  if (created) fs::permissions(target, fs::perms::owner_all);
  Report report(global.json);
  BackupWriter writer(target, report);
  if (absl::Status status = writer.SaveAll(global, prefix); !status.ok()) {
    writer.RemoveFiles();
    std::error_code ignored;
    if (created) fs::remove(target, ignored);
    return status;
  }
  // Each new folder's name is in the one above it.
  for (fs::path made = target; made != existing; made = made.parent_path()) {
    RETURN_IF_ERROR(files::SyncFolder(made.parent_path()));
  }
  report.Finish();
  return absl::OkStatus();
}

absl::Status Restore(const GlobalArguments& global, const std::string& folder, bool overwrite) {
  ASSIGN_OR_RETURN(const BackupReader backup, BackupReader::Open(folder));
  ASSIGN_OR_RETURN(const std::vector<PlannedUpload> uploads, backup.Plan(overwrite));
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> server, Connect(global));
  RETURN_IF_ERROR(CheckNamesAreFree(*server, global, uploads));
  for (size_t i = 0; i < uploads.size(); ++i) {
    const absl::Status status = backup.Verify(TensorFile(i));
    if (!status.ok()) return WithContext(uploads[i].name, status);
  }
  const absl::Status status = UploadAll(*server, global, uploads);
  Failure failure = FailureOf(status);
  failure.request_id.clear();  // This command takes none, and is repeated with --overwrite.
  return WithFailure(status, failure);
}

}  // namespace tensorops::cli
