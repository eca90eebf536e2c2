// Writes a reply's outputs to files as they arrive.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "client/cpp/reply.h"
#include "client/files/output_file.h"

namespace tensorops::files {

// Takes one path for each output, or one .safetensors path for them all. Any other path is written
// as .npy, or refused if its extension is another format's. In a .safetensors file, a stored
// tensor's key has no "@".
class FileSink final : public client::OutputSink {
 public:
  // Fails now, before any request is sent, if a file cannot be made.
  static absl::StatusOr<FileSink> Create(const std::vector<std::string>& paths,
                                         const OutputOptions& options = {});

  // Checks that the files can hold these outputs. It writes nothing.
  absl::Status Check(absl::Span<const NamedType> outputs) const;

  absl::Status Begin(absl::Span<const NamedType> outputs) override;
  absl::Status Append(const wire::Pieces& bytes) override;

  // Moves the finished files to their final paths.
  absl::Status Commit();

  const std::vector<NamedType>& outputs() const { return outputs_; }
  const OutputFile& FileOf(size_t output) const;

  // Optional. Called with the bytes written so far, and their total.
  std::function<void(int64_t, int64_t)> on_progress;

 private:
  absl::Status CheckCount(size_t outputs) const;
  absl::Span<const NamedType> ShareOf(size_t file, absl::Span<const NamedType> outputs) const;

  std::vector<std::unique_ptr<OutputFile>> files_;
  std::vector<NamedType> outputs_;
  std::vector<int64_t> ends_;  // Where each file's share of the payload ends.
  size_t current_ = 0;
  int64_t written_ = 0;
};

}  // namespace tensorops::files
