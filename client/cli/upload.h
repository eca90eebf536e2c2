// Moving many whole tensors: what upload, backup and restore share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/cli/arguments.h"
#include "client/cpp/client.h"

namespace tensorops::cli {

// Tells of each tensor as it is done, or with --json, of them all at the end.
class Report {
 public:
  explicit Report(bool json) : json_(json) {}

  void Add(const Name& name, const TensorType& type, uint64_t version);
  void Finish() const;

 private:
  bool json_;
  Strings items_;
};

struct PlannedUpload {
  Name name;
  TensorType type;
  client::UploadOptions options;
  // Called when its turn comes, since a process can map only so many files at once.
  std::function<absl::StatusOr<client::Input>()> open;
};

// The message for a name that is taken.
std::string NeedsOverwrite(const Name& name);

// After a failure it starts no more, but still reports those that were stored.
absl::Status UploadAll(client::Client& server, const GlobalArguments& global,
                       const std::vector<PlannedUpload>& uploads);

}  // namespace tensorops::cli
