// The `tensorops` command line: its commands and their flags.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/commands.h"
#include "client/cli/exit.h"
#include "core/base/duration.h"
#include "core/program/program.h"
#include "proto/schema/schema.h"
#include "proto/transport/process.h"

namespace tensorops::cli {
namespace {

using google::protobuf::FieldDescriptor;

constexpr char kFooter[] =
    R"(An operand is a stored tensor (@name), a .npy or .safetensors file, or a literal ('[3, 7]').
Example: tensorops take --operand @emb --indices '[3,7]'

Exit codes: 1 other failure, 2 bad usage or input, 3 not found, 4 exists or version conflict,
5 index out of range, 6 past a limit, 7 not allowed, 8 no answer, 9 bench's checks failed.)";

// "--slice-sizes,--slice_sizes": both spellings are accepted.
std::string Spellings(const std::string& name) {
  const std::string dashed = absl::StrReplaceAll(name, {{"_", "-"}});
  return "--" + dashed + (dashed == name ? "" : ",--" + name);
}

// A number alone is in seconds.
CLI::Option* AddDuration(CLI::App& app, const std::string& flag, absl::Duration& duration,
                         const std::string& help, absl::Duration least = absl::ZeroDuration(),
                         absl::Duration most = absl::InfiniteDuration()) {
  const auto parse = [=, &duration](const std::string& text) {
    double seconds = 0;
    const auto time =
        ParseDuration(absl::SimpleAtod(text, &seconds) ? text + "s" : text, least, most);
    if (!time.ok()) throw CLI::ValidationError(flag, std::string(time.status().message()));
    duration = *time;
  };
  CLI::Option* option = app.add_option_function<std::string>(flag, parse, help)->type_name("TIME");
  if (duration != absl::InfiniteDuration()) option->default_str(absl::FormatDuration(duration));
  return option;
}

// CLI::Range lets NaN through.
CLI::Validator RealRange(double least, double most) {
  const std::string range = absl::StrCat("[", least, " - ", most, "]");
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool inside = absl::SimpleAtod(text, &value) && value >= least && value <= most;
    return inside ? "" : absl::StrCat("Value ", text, " not in range ", range);
  };
  return {check, "FLOAT in " + range};
}

// One value each time that the flag is given, which CLI11 must not split at brackets or commas.
CLI::Option* AddRepeated(CLI::App& app, const std::string& flag, Strings& values,
                         const std::string& help) {
  const auto keep = [&values](const Strings& given) {
    values = given;
    return true;
  };
  return app.add_option(flag, CLI::callback_t(keep), help)->take_all();
}

class CommandLine {
 public:
  CommandLine() {
    app_.footer(kFooter);
    app_.set_version_flag("--version", "tensorops " TENSOROPS_VERSION);
    app_.require_subcommand(0, 1);
    app_.fallthrough();
    AddGlobalFlags();
    AddRequestCommands();
    AddTransferCommands();
    AddBackupCommands();
    AddMoveAndAttributes();
    AddSnapshotCommands();
    AddServerCommands();
    AddBench();
    for (const schema::OperationSchema& operation : schema::Operations()) AddOperation(operation);
  }

  int Main(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kUsageError;
    }
    if (!action_) {
      std::fputs(app_.help().c_str(), stderr);
      return kUsageError;
    }
    if (execute_.local && std::ranges::count(runs_locally_, app_.get_subcommands()[0]) == 0) {
      action_ = [] {
        return absl::InvalidArgumentError("--local is for run, infer and the operations");
      };
    }
    return RunToExit(action_, failed_check_, global_.json);
  }

 private:
  CLI::App& AddCommand(const std::string& name, const std::string& help,
                       std::function<absl::Status()> action) {
    return AddSubcommand(app_, name, help, std::move(action));
  }

  CLI::App& AddSubcommand(CLI::App& parent, const std::string& name, const std::string& help,
                          std::function<absl::Status()> action) {
    CLI::App& command = *parent.add_subcommand(name, help)->group("Commands");
    command.footer("`tensorops --help` lists the options that every command takes.");
    command.callback([this, action = std::move(action)] { action_ = action; });
    return command;
  }

  void AddGlobalFlags() {
    client::ConnectOptions& connect = global_.connect;
    const auto text = [&](const std::string& name, std::string& value, const std::string& help) {
      const std::string variable = absl::StrReplaceAll(absl::AsciiStrToUpper(name), {{"-", "_"}});
      return app_.add_option("--" + name, value, help)->envname("TENSOROPS_" + variable);
    };
    text("address", connect.address, "The server, as HOST:PORT or unix:PATH; or shards, as A,B,C")
        ->capture_default_str();
    // Connect reads these two variables, since either flag overrides both.
    CLI::Option* token = app_.add_option_function<std::string>(
        "--token", [this](const std::string& given) { global_.token = given; },
        "A bearer token, which other users can see; $TENSOROPS_TOKEN hides it");
    app_.add_option(
            "--token-file", global_.token_file,
            "A file that holds the token, or a server's token file; or $TENSOROPS_TOKEN_FILE")
        ->excludes(token);
    app_.add_flag("--allow-clear-text-token", connect.allow_clear_text_token,
                  "Send the token without TLS, even to another machine")
        ->envname("TENSOROPS_ALLOW_CLEAR_TEXT_TOKEN");
    app_.add_flag("--tls", connect.tls, "Use TLS")->envname("TENSOROPS_TLS");
    text("tls-ca", connect.tls_ca, "Use TLS, and trust the authorities in this PEM file");
    text("tls-cert", connect.tls_cert, "This client's certificate, for mutual TLS");
    text("tls-key", connect.tls_key, "That certificate's private key");
    text("tls-server-name", connect.tls_server_name, "The name in the server's certificate");
    AddDuration(app_, "--timeout", global_.timeout, "Give up on a call after this long");
    AddDuration(app_, "--connect-time", connect.connect_time, "Wait this long for a first answer");
    AddDuration(app_, "--retry-time", connect.retry_time,
                "Retry this long after losing the server");
    app_.add_flag("--json", global_.json, "Print results and errors as JSON");
    app_.add_flag("--local", execute_.local, "Run a request or an operation here, with no server");
  }

  void AddOutputFlag(CLI::App& command) {
    AddRepeated(command, "-o,--output", execute_.output_files,
                "Write to a .npy file (give one for each output) or one .safetensors file")
        ->type_name("FILE");
  }

  void AddVersionFlag(CLI::App& command) {
    AddRepeated(command, "--if-version", execute_.if_versions,
                "Only if this tensor is at this version; 0 means absent")
        ->type_name("NAME=VERSION");
  }

  static void AddRequestIdFlag(CLI::App& command, std::string& request_id) {
    command.add_option("--request-id", request_id,
                       "Apply the write once, however often it is sent with this id");
  }

  void AddExecuteFlags(CLI::App& command) {
    AddOutputFlag(command);
    AddVersionFlag(command);
    command.add_flag("--overwrite", execute_.overwrite, "Replace a stored tensor that exists");
    command.add_flag("--ephemeral", execute_.ephemeral, "Keep new stored tensors in memory only");
    AddRequestIdFlag(command, execute_.request_id);
    runs_locally_.push_back(&command);
  }

  void AddRequestCommands() {
    for (const bool infer : {false, true}) {
      CLI::App& command = AddCommand(
          infer ? "infer" : "run",
          infer ? "Check a request and describe its results, with nothing run" : "Run a request",
          [this, infer] {
            execute_.infer = infer;
            return Run(global_, request_, execute_);
          });
      command.add_option("request", request_.path, "A JSON ExecuteRequest; - is standard input")
          ->required();
      command.add_option("inputs", request_.inputs, "NAME=FILE or NAME=LITERAL");
      AddExecuteFlags(command);
    }
  }

  void AddTransferCommands() {
    CLI::App& upload =
        AddCommand("upload", "Store a file's tensors", [this] { return Upload(global_, upload_); });
    upload
        .add_option("name-and-file", upload_.name_and_file,
                    "NAME FILE; or just FILE, to use its own name or its keys")
        ->required()
        ->expected(1, 2);
    upload.add_option("--prefix", upload_.prefix, "Put this before each name");
    upload.add_flag("--overwrite", upload_.options.overwrite, "Replace a tensor that exists");
    upload.add_flag("--ephemeral", upload_.options.ephemeral, "Keep it in memory only");
    AddRequestIdFlag(upload, upload_.options.request_id);

    CLI::App& download =
        AddCommand("download", "Write stored tensors to a file, or print them",
                   [this] { return Download(global_, names_, execute_.output_files); });
    download
        .add_option("names", names_, "NAME... and, in place of -o, a .npy or .safetensors file")
        ->required();
    AddOutputFlag(download);
  }

  void AddBackupCommands() {
    CLI::App& backup = AddCommand("backup", "Save every tensor into a new folder",
                                  [this] { return Backup(global_, backup_); });
    backup.add_option("folder", backup_.folder, "A new or empty folder")->required();
    backup.add_option("--prefix", backup_.prefix, "Only names that start with this");
    backup
        .add_option_function<std::string>(
            "--since", [this](const std::string& folder) { backup_.since = folder; },
            "Save only what has changed since this backup")
        ->type_name("FOLDER");

    CLI::App& restore = AddCommand("restore", "Store every tensor of a backup",
                                   [this] { return Restore(global_, restore_); });
    restore.add_option("folder", restore_.folder, "A folder that `backup` made")->required();
    restore.add_option("--only", restore_.only, "Only names that start with this")
        ->type_name("PREFIX");
    restore.add_flag("--overwrite", restore_.overwrite, "Replace tensors that exist");
    restore.add_flag("--without-attributes", restore_.without_attributes,
                     "Leave out the tensors' attributes, which shards cannot keep");
  }

  void AddWriteFlags(CLI::App& command) {
    AddVersionFlag(command);
    AddRequestIdFlag(command, execute_.request_id);
  }

  void AddMoveAndAttributes() {
    CLI::App& move = AddCommand("mv", "Rename stored tensors, all at once",
                                [this] { return Move(global_, names_, execute_); });
    move.add_option("names", names_, "OLD NEW, and more pairs; `a b b a` is a swap")->required();
    AddWriteFlags(move);

    CLI::App& attrs = AddCommand("attrs", "Show or change a stored tensor's attributes", [this] {
      return ShowOrChangeAttributes(global_, attributes_, execute_);
    });
    attrs.add_option("name", attributes_.name, "The tensor")->required();
    attrs.add_option("assignments", attributes_.assignments, "Set these")->type_name("KEY=JSON");
    AddRepeated(attrs, "--remove", attributes_.remove, "Remove this one first")->type_name("KEY");
    attrs.add_flag("--clear", attributes_.clear, "Remove them all first");
    AddWriteFlags(attrs);
  }

  // `describe` fills in the change, once the arguments have been read.
  CLI::App& AddSnapshotChange(CLI::App& parent, const std::string& name, const std::string& help,
                              const std::function<void(v1::ChangeCatalogRequest&)>& describe) {
    CLI::App& command = AddSubcommand(parent, name, help, [this, describe] {
      v1::ChangeCatalogRequest request;
      describe(request);
      return ChangeCatalog(global_, std::move(request), execute_);
    });
    command.add_option("name", snapshot_, "The snapshot")->required();
    AddWriteFlags(command);
    return command;
  }

  void AddSnapshotCommands() {
    CLI::App& snapshot =
        *app_.add_subcommand("snapshot",
                             "Keep the durable tensors as they are, and go back to them")
             ->group("Commands")
             ->require_subcommand(1);
    AddSnapshotChange(snapshot, "create", "Make a snapshot", [this](auto& request) {
      request.mutable_create_snapshot()->set_name(snapshot_);
      request.mutable_create_snapshot()->set_prefix(prefix_);
    }).add_option("--prefix", prefix_, "Only names that start with this");
    AddSubcommand(snapshot, "list", "List the snapshots, the oldest first",
                  [this] { return ListSnapshots(global_); });
    AddSnapshotChange(
        snapshot, "rollback", "Put a snapshot's tensors back, all at once",
        [this](auto& request) { request.mutable_rollback()->set_snapshot(snapshot_); });
    CLI::App& clone = AddSnapshotChange(
        snapshot, "clone", "Store a snapshot's tensors under new names", [this](auto& request) {
          request.mutable_clone_snapshot()->set_snapshot(snapshot_);
          request.mutable_clone_snapshot()->set_prefix(prefix_);
        });
    clone.add_option("prefix,--prefix", prefix_, "Put this before each name")->required();
    AddSnapshotChange(snapshot, "delete", "Delete a snapshot", [this](auto& request) {
      request.mutable_delete_snapshot()->set_name(snapshot_);
    });
  }

  void AddServerCommands() {
    AddCommand("ls", "List stored tensors", [this] {
      return List(global_, prefix_);
    }).add_option("prefix", prefix_, "Only names that start with this");
    CLI::App& remove = AddCommand("rm", "Delete stored tensors",
                                  [this] { return Remove(global_, names_, execute_); });
    remove.add_option("names", names_, "The tensors")->required();
    AddWriteFlags(remove);
    AddCommand("info", "Show the server's version, memory and limits",
               [this] { return Info(global_); });
    AddCommand("health", "Exit with 0 if the server is serving",
               [this] { return Health(global_); });
  }

  void AddBench() {
    CLI::App& bench = AddCommand("bench", "Load the server, check its answers and report latency",
                                 [this] { return Bench(global_, bench_, failed_check_); });
    const auto add = [&](const std::string& flag, auto& value, const std::string& help) {
      return bench.add_option(flag, value, help)->capture_default_str();
    };
    CLI::Option* workload =
        add("workload,--workload", bench_.workload, "What each call does")
            ->check(CLI::IsMember({"lookup", "push", "bag", "histogram", "mix"}));
    bench.add_option("--request", bench_.request.path, "Send this JSON request instead")
        ->excludes(workload);
    AddRepeated(bench, "--input", bench_.request.inputs, "An input of that request")
        ->type_name("NAME=FILE");
    const CLI::Range rows(int64_t{1}, int64_t{1} << 40);
    add("--rows", bench_.rows, "The table's rows, or the histogram's bins")->check(rows);
    add("--width", bench_.width, "The f32 values in a row")->check(CLI::Range(1, 1 << 20));
    add("--batch", bench_.batch, "The indices, or bags, in a call")->check(CLI::Range(1, 1 << 24));
    // Larger sums would not be exact in f32.
    add("--bag-size", bench_.bag_size, "The rows in a bag")->check(CLI::Range(1, 1024));
    add("--write-fraction", bench_.write_fraction, "In mix: the share of calls that push")
        ->check(RealRange(0, 1));
    bench.add_flag("--durable", bench_.durable,
                   "Keep the table on disk, so that writes are synced");
    add("--distribution", bench_.distribution, "Of the indices")
        ->check(CLI::IsMember({"uniform", "zipf", "hot"}));
    add("--zipf-exponent", bench_.zipf_exponent, "In zipf: the skew")->check(RealRange(1.001, 100));
    add("--hot-rows", bench_.hot_rows, "In hot: how many rows are hot")->check(rows);
    add("--hot-fraction", bench_.hot_fraction, "In hot: their share of the indices")
        ->check(RealRange(0, 1));
    add("--seed", bench_.seed, "Of the indices");
    add("-c,--concurrency", bench_.concurrency, "Callers; a list such as 1,4,16 is a sweep")
        ->check(CLI::Range(1, 1024))
        ->delimiter(',')
        ->allow_extra_args(false);
    CLI::Option* pipeline = add("--pipeline", bench_.pipeline, "Calls in flight for each caller")
                                ->check(CLI::Range(1, 4096));
    bench.add_option("--rate", bench_.rate, "Open loop: send this many calls a second in all")
        ->check(RealRange(0, 1e7))
        ->excludes(pipeline);
    constexpr absl::Duration kLongest = absl::Seconds(10'000'000);
    AddDuration(bench, "-d,--duration", bench_.duration, "How long to measure",
                absl::Milliseconds(1), kLongest);
    AddDuration(bench, "--warmup", bench_.warmup, "How long to run before that",
                absl::ZeroDuration(), kLongest);
    AddDuration(bench, "--max-p99", bench_.max_p99, "Fail if the 99th percentile is slower");
  }

  void AddField(CLI::App& command, const schema::FieldSchema& field) {
    const FieldDescriptor& descriptor = *field.descriptor;
    const std::string flag = Spellings(field.name);
    Strings& values = operation_.fields[field.name];
    if (descriptor.type() == FieldDescriptor::TYPE_BOOL) {
      command.add_flag_callback(flag, [&values] { values = {"true"}; }, field.help);
      return;
    }
    CLI::Option* option = AddRepeated(command, flag, values, field.help);
    const bool operand = field.names_tensor();
    if (!operand || !descriptor.is_repeated()) {
      option->multi_option_policy(CLI::MultiOptionPolicy::Throw);
    }
    if (operand) {
      option->type_name(descriptor.is_repeated() ? "TENSOR (repeat for more)" : "TENSOR");
    } else if (const auto* choices = descriptor.enum_type()) {
      option->type_name(absl::StrJoin(schema::ShortNames(*choices), "|"));
    } else if (const auto* message = descriptor.message_type()) {
      option->type_name(
          message->field(0)->type() == FieldDescriptor::TYPE_DOUBLE
              ? absl::StrCat(message->field(0)->name(), ",", message->field(1)->name())
              : "JSON|FILE");
    } else if (descriptor.type() == FieldDescriptor::TYPE_DOUBLE) {
      option->type_name("NUMBER");
    } else {
      option->type_name(descriptor.is_repeated() ? "INT,..." : "INT");
    }
  }

  // Lets `append TENSOR ROWS` stand for `append --operand @TENSOR --rows ROWS --in-place`.
  void AddInPlaceShorthand(CLI::App& command, const schema::OperationSchema& operation) {
    const schema::FieldSchema& operand = operation.fields[0];
    const schema::FieldSchema& argument = operation.fields[1];
    const auto set_operand = [this, &operand](const std::string& name) {
      operation_.fields[operand.name] = {StoredName(name)};
      operation_.in_place = true;
    };
    const auto set_argument = [this, &argument](const std::string& text) {
      operation_.fields[argument.name] = {text};
    };
    command
        .add_option_function<std::string>("TENSOR", set_operand,
                                          "A stored tensor to change in place")
        ->excludes("--" + operand.name, "--result");
    command
        .add_option_function<std::string>(absl::AsciiStrToUpper(argument.name), set_argument,
                                          "The same as --" + argument.name)
        ->excludes("--" + argument.name);
  }

  void AddOperation(const schema::OperationSchema& operation) {
    const std::string dashed = absl::StrReplaceAll(operation.name, {{"_", "-"}});
    CLI::App& command = AddCommand(operation.name, operation.help, [this, &operation] {
      return RunOperation(global_, operation, operation_, execute_);
    });
    command.group("Operations");
    if (dashed != operation.name) command.alias(dashed);
    for (const schema::FieldSchema& field : operation.fields) AddField(command, field);
    CLI::Option* results = AddRepeated(command, "--result,--results", operation_.results,
                                       "Name a result; @name stores it (repeat for more)")
                               ->type_name("NAME");
    if (operation.updates() || operation.results_field() != nullptr) {
      command.add_flag("--in-place", operation_.in_place, "Update the stored operand itself")
          ->excludes(results);
    }
    if (operation.name == "append" || operation.name == "resize") {
      AddInPlaceShorthand(command, operation);
    }
    command.add_flag("--infer", execute_.infer, "Describe the results, with nothing run");
    AddExecuteFlags(command);
  }

  CLI::App app_{"Gathers, scatters and slices tensors on a tensorops server.", "tensorops"};
  std::function<absl::Status()> action_;
  std::vector<const CLI::App*> runs_locally_;

  GlobalArguments global_;
  ExecuteArguments execute_;
  RequestFile request_;
  OperationArguments operation_;
  UploadArguments upload_;
  BackupArguments backup_;
  RestoreArguments restore_;
  AttributeArguments attributes_;
  BenchArguments bench_;
  std::string failed_check_;
  Strings names_;
  std::string snapshot_;
  std::string prefix_;
};

}  // namespace
}  // namespace tensorops::cli

int main(int argc, char** argv) {
  tensorops::wire::PollOnWaitingThreads();
  tensorops::wire::SkipLockOrderChecks();
  return tensorops::cli::CommandLine().Main(argc, argv);
}
