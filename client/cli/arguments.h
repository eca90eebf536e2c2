// Each command's arguments, as the command line gives them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/options.h"

namespace tensorops::cli {

using Strings = std::vector<std::string>;

struct GlobalArguments {
  client::ConnectOptions connect;
  std::optional<std::string> token;
  std::string token_file;
  absl::Duration timeout = absl::InfiniteDuration();
  bool json = false;
};

// What `run`, `infer` and the operations share.
struct ExecuteArguments {
  Strings output_files;
  Strings if_versions;  // NAME=VERSION
  std::string request_id;
  bool overwrite = false;
  bool ephemeral = false;
  bool local = false;
  bool infer = false;
};

struct RequestFile {
  std::string path;  // "-" is standard input.
  Strings inputs;    // NAME=FILE or NAME=LITERAL
};

struct OperationArguments {
  std::map<std::string, Strings> fields;  // By name, the text of each time that its flag is given.
  Strings results;
  bool in_place = false;
};

struct UploadArguments {
  Strings name_and_file;
  std::string prefix;
  client::UploadOptions options;
};

struct AttributeArguments {
  std::string name;
  Strings assignments;  // KEY=JSON
  Strings remove;
  bool clear = false;
};

struct BackupArguments {
  std::string folder;
  std::string prefix;
  std::optional<std::string> since;
};

struct RestoreArguments {
  std::string folder;
  std::string only;
  bool overwrite = false;
  bool without_attributes = false;
};

struct BenchArguments {
  std::string workload = "lookup";
  RequestFile request;

  int64_t rows = 100'000;
  int64_t width = 64;
  int64_t batch = 256;
  int64_t bag_size = 32;
  double write_fraction = 0.1;
  bool durable = false;

  std::string distribution = "uniform";
  double zipf_exponent = 1.1;
  int64_t hot_rows = 16;
  double hot_fraction = 0.9;
  uint64_t seed = 1;

  std::vector<int> concurrency = {1};
  int pipeline = 1;
  double rate = 0;
  absl::Duration duration = absl::Seconds(5);
  absl::Duration warmup = absl::Milliseconds(500);
  absl::Duration max_p99 = absl::InfiniteDuration();
};

}  // namespace tensorops::cli
