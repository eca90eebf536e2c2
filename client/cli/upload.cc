#include "client/cli/upload.h"

#include <deque>
#include <filesystem>
#include <future>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/exit.h"
#include "client/cli/format.h"
#include "client/cli/progress.h"
#include "client/cli/terminal.h"
#include "client/files/tensor_file.h"
#include "core/base/status.h"

namespace tensorops::cli {
namespace {

// Small tensors go several at once, to overlap their round trips and share the server's syncs. A
// large one goes alone, since the server may need room for both it and the one that it replaces.
constexpr size_t kSmallAtOnce = 4;
constexpr int64_t kLargeBytes = 8 << 20;

absl::StatusOr<client::Reply> UploadOne(client::Client& server, const PlannedUpload& upload,
                                        const client::CallOptions& options) {
  ASSIGN_OR_RETURN(client::Input input, upload.open());
  input.name = upload.name;
  Progress progress(upload.name);
  progress.Track(input);
  absl::StatusOr<client::Reply> reply = server.Upload(std::move(input), upload.options, options);
  if (reply.ok()) return reply;
  if (absl::IsAlreadyExists(reply.status()) && !upload.options.overwrite) {
    return client::AsNameTaken(reply.status(), NeedsOverwrite(upload.name));
  }
  return WithContext(upload.name, reply.status());
}

// Of the one stored tensor that a request wrote.
uint64_t VersionOf(const client::Reply& reply) {
  return reply.versions.empty() ? 0 : reply.versions[0].second;
}

// Finds a clash before anything is sent.
absl::Status CheckNamesAreFree(client::Client& server, const GlobalArguments& global,
                               const std::vector<PlannedUpload>& uploads) {
  for (const PlannedUpload& upload : uploads) {
    // A write that is sent again may find its own tensor, which only the server can tell.
    if (upload.options.overwrite || !upload.options.request_id.empty()) continue;
    absl::Status found = server.Describe(upload.name, CallOptionsOf(global)).status();
    if (found.ok()) return absl::AlreadyExistsError(NeedsOverwrite(upload.name));
    if (!absl::IsNotFound(found)) return found;
  }
  return absl::OkStatus();
}

}  // namespace

void Report::Add(const Name& name, const TensorType& type, uint64_t version) {
  if (!json_) return PrintLine(absl::StrCat(Printable(name), ": ", ToString(type)));
  items_.push_back(
      absl::StrCat("{", FormatJsonMembers(name, type), R"(, "version": ")", version, "\"}"));
}

void Report::Finish() const {
  if (json_) PrintLine(absl::StrCat("[", absl::StrJoin(items_, ", "), "]"));
}

std::string NeedsOverwrite(const Name& name) {
  return absl::StrCat(name, " exists already: --overwrite replaces it");
}

absl::Status UploadAll(client::Client& server, const GlobalArguments& global,
                       const std::vector<PlannedUpload>& uploads) {
  const client::CallOptions options = CallOptionsOf(global);
  Report report(global.json);
  absl::Status status;
  size_t stored = 0;
  std::deque<std::pair<const PlannedUpload*, std::future<absl::StatusOr<client::Reply>>>> running;
  const auto finish_all_but = [&](size_t count) {
    for (; running.size() > count; running.pop_front()) {
      auto& [upload, future] = running.front();
      const absl::StatusOr<client::Reply> reply = future.get();
      if (reply.ok()) report.Add(upload->name, upload->type, VersionOf(*reply));
      stored += reply.ok() ? 1 : 0;
      // A write that is in doubt matters more to the user than one that was refused.
      if (status.ok() || OutcomeOf(reply.status()) == WriteOutcome::kUnknown)
        status = reply.status();
    }
  };
  for (const PlannedUpload& upload : uploads) {
    const size_t companions = *ByteSize(upload.type) < kLargeBytes ? kSmallAtOnce - 1 : 0;
    finish_all_but(companions);
    if (!status.ok()) break;
    const auto send = [&] { return UploadOne(server, upload, options); };
    running.emplace_back(&upload, std::async(std::launch::async, send));
    if (companions == 0) finish_all_but(0);
  }
  finish_all_but(0);
  if (status.ok()) report.Finish();
  return StoppedAfter(stored, uploads.size(), status);
}

absl::Status Upload(const GlobalArguments& global, const UploadArguments& arguments) {
  std::vector<client::Input> inputs;
  if (arguments.name_and_file.size() == 2) {
    std::string name = arguments.name_and_file[0];
    std::string path = arguments.name_and_file[1];
    if (IsStored(path) && !IsStored(name)) std::swap(name, path);
    // As `upload *.npy` gives, when there are two files.
    if (!IsStored(name) && files::LooksLikeTensorFile(name)) {
      return InvalidArgument(Quoted(name),
                             " looks like a file: upload one file at a time, or write ",
                             Quoted("@" + name), " if it is the tensor's name");
    }
    ASSIGN_OR_RETURN(inputs.emplace_back(), files::OpenTensor(path));
    inputs[0].name = absl::StrCat(absl::StripPrefix(name, "@"));
  } else {
    const std::string& path = arguments.name_and_file[0];
    ASSIGN_OR_RETURN(inputs, files::OpenTensors(path));
    if (inputs.size() == 1 && inputs[0].name.empty()) {
      inputs[0].name = std::filesystem::path(path).stem();
    }
  }
  if (!arguments.options.request_id.empty() && inputs.size() > 1) {
    return InvalidArgument("with --request-id, upload one tensor at a time");
  }
  std::vector<PlannedUpload> uploads;
  uploads.reserve(inputs.size());
  for (const client::Input& input : inputs) {
    uploads.push_back({StoredName(arguments.prefix) + input.name, input.tensor.type(),
                       arguments.options, [&input] { return input; }});
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<client::Client> server, Connect(global));
  RETURN_IF_ERROR(CheckNamesAreFree(*server, global, uploads));
  return UploadAll(*server, global, uploads);
}

}  // namespace tensorops::cli
