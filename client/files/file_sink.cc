#include "client/files/file_sink.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/files/npy.h"
#include "client/files/safetensors.h"
#include "core/base/status.h"

namespace tensorops::files {
namespace {

bool WantsSafetensors(const std::string& path) { return SafetensorsPath::Parse(path).has_value(); }

bool NamesAnotherFormat(const std::string& path) {
  constexpr std::array kEndings = {".csv",     ".gz", ".h5",  ".json", ".npz", ".pkl",
                                   ".parquet", ".pt", ".pth", ".tsv",  ".txt"};
  return std::ranges::any_of(
      kEndings, [&](const char* ending) { return absl::EndsWithIgnoreCase(path, ending); });
}

// Returns a path that is the same for every spelling of it, so that duplicates can be found.
std::filesystem::path Canonical(const std::string& path) {
  if (IsStandardOutput(path)) return "-";
  std::error_code error;
  auto canonical = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (error) return path;
  return canonical;
}

absl::StatusOr<std::string> HeaderFor(const std::string& path,
                                      absl::Span<const NamedType> tensors) {
  if (!WantsSafetensors(path)) return NpyHeader(tensors[0].type);
  std::vector<NamedType> keyed(std::from_range, tensors);
  for (NamedType& tensor : keyed) tensor.name = Name(absl::StripPrefix(tensor.name, "@"));
  return SafetensorsHeader(keyed);
}

}  // namespace

absl::StatusOr<FileSink> FileSink::Create(const std::vector<std::string>& paths,
                                          const OutputOptions& options) {
  FileSink sink;
  std::set<std::filesystem::path> taken;
  for (const std::string& path : paths) {
    if (!taken.insert(Canonical(path)).second) return InvalidArgument(path, " is named twice");
    if (const auto named = SafetensorsPath::Parse(path); named && named->key) {
      return InvalidArgument(path, ": a .safetensors file is written whole, so give no key");
    }
    if (NamesAnotherFormat(path))
      return InvalidArgument(path, ": only .npy and .safetensors files can be written");
    ASSIGN_OR_RETURN(sink.files_.emplace_back(), OutputFile::Create(path, options));
  }
  return sink;
}

absl::Status FileSink::CheckCount(size_t outputs) const {
  if (outputs == 0)
    return InvalidArgument("the request has no output to write to ", FileOf(0).path());
  if (outputs == files_.size() || (files_.size() == 1 && WantsSafetensors(FileOf(0).path()))) {
    return absl::OkStatus();
  }
  return InvalidArgument("the number of outputs is ", outputs, ", and of files ", files_.size(),
                         ": give one file for each, or one .safetensors file for all");
}

absl::Span<const NamedType> FileSink::ShareOf(size_t file,
                                              absl::Span<const NamedType> outputs) const {
  return files_.size() == 1 ? outputs : outputs.subspan(file, 1);
}

absl::Status FileSink::Check(absl::Span<const NamedType> outputs) const {
  RETURN_IF_ERROR(CheckCount(outputs.size()));
  for (size_t i = 0; i < files_.size(); ++i) {
    RETURN_IF_ERROR(HeaderFor(files_[i]->path(), ShareOf(i, outputs)).status());
  }
  return absl::OkStatus();
}

const OutputFile& FileSink::FileOf(size_t output) const {
  return *files_[std::min(output, files_.size() - 1)];
}

absl::Status FileSink::Begin(absl::Span<const NamedType> outputs) {
  RETURN_IF_ERROR(CheckCount(outputs.size()));
  outputs_.assign_range(outputs);
  ends_.clear();
  current_ = 0;
  written_ = 0;
  for (size_t i = 0; i < files_.size(); ++i) {
    const auto share = ShareOf(i, outputs);
    int64_t size = 0;
    for (const NamedType& output : share) size += *ByteSize(output.type);
    ends_.push_back(size + (i == 0 ? 0 : ends_.back()));
    ASSIGN_OR_RETURN(const std::string header, HeaderFor(files_[i]->path(), share));
    RETURN_IF_ERROR(files_[i]->Start(std::ssize(header) + size));
    RETURN_IF_ERROR(files_[i]->Write(header));
  }
  return absl::OkStatus();
}

absl::Status FileSink::Append(const wire::Pieces& bytes) {
  for (wire::Bytes piece : bytes) {
    while (!piece.empty()) {
      while (written_ == ends_[current_]) ++current_;
      const size_t size = std::min<size_t>(piece.size(), ends_[current_] - written_);
      RETURN_IF_ERROR(files_[current_]->Write({reinterpret_cast<const char*>(piece.data()), size}));
      piece.remove_prefix(size);
      written_ += static_cast<int64_t>(size);
    }
  }
  if (on_progress) on_progress(written_, ends_.back());
  return absl::OkStatus();
}

absl::Status FileSink::Commit() {
  for (const auto& file : files_) RETURN_IF_ERROR(file->Commit());
  return absl::OkStatus();
}

}  // namespace tensorops::files
