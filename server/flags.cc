#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/duration.h"
#include "core/base/status.h"
#include "proto/wire/protocol.h"
#include "server/host.h"

namespace tensorops::server {
namespace {

constexpr int kUsageError = 2;
constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kMostBytes = int64_t{1} << 60;

// "1.5GiB", "512M" or "4096". Every unit is a power of 1,024.
int64_t ParseSize(const std::string& flag, const std::string& text, int64_t least, int64_t most) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view number = absl::StripSuffix(absl::StripAsciiWhitespace(lower), "b");
  const bool binary = absl::ConsumeSuffix(&number, "i");
  const size_t unit = number.empty() ? std::string::npos : std::string("kmgt").find(number.back());
  const bool has_unit = unit != std::string::npos;
  if (has_unit) number.remove_suffix(1);
  double value = 0;
  if ((binary && !has_unit) || !absl::SimpleAtod(number, &value)) {
    throw CLI::ValidationError(flag, Quoted(text) + " is not a size, such as 512MiB or 1.5GiB");
  }
  if (has_unit) value *= static_cast<double>(int64_t{1024} << (10 * unit));
  if (!(value >= static_cast<double>(least) && value <= static_cast<double>(most))) {
    throw CLI::ValidationError(
        flag, absl::StrCat(Quoted(text), " is not between ", least, " and ", most, " bytes"));
  }
  return static_cast<int64_t>(value);
}

// Adds each flag with its environment variable. Values are checked as they are parsed, because
// newer CLI11 silently ignores a variable that fails a validator.
class FlagSet {
 public:
  explicit FlagSet(CLI::App& app) : app_(app) {}

  void Group(std::string name) { group_ = std::move(name); }

  CLI::Option* Text(const std::string& name, std::string& value, const char* type,
                    const char* help) {
    return Adopt(app_.add_option(name, value, help)->type_name(type)->default_str(value));
  }

  CLI::Option* Switch(const std::string& name, bool& value, const char* help) {
    return Adopt(app_.add_flag(name, value, help));
  }

  void Count(const std::string& name, int& value, int least, int most, const char* help) {
    const auto parse = [=, &value](const std::string& text) {
      if (absl::SimpleAtoi(text, &value) && value >= least && value <= most) return;
      throw CLI::ValidationError(
          name, absl::StrCat(Quoted(text), " is not a number from ", least, " to ", most));
    };
    Parsed(name, parse, "N", value > 0 ? absl::StrCat(value) : "", help);
  }

  void Size(const std::string& name, int64_t& value, int64_t least, int64_t most,
            const char* help) {
    const auto parse = [=, &value](const std::string& text) {
      value = ParseSize(name, text, least, most);
    };
    Parsed(name, parse, "SIZE", value > 0 ? absl::StrCat(value / kMiB, "MiB") : "", help);
  }

  void Time(const std::string& name, absl::Duration& value, absl::Duration least,
            const char* help) {
    const auto parse = [=, &value](const std::string& text) {
      const auto time = ParseDuration(text, least, absl::Hours(24 * 365));
      if (!time.ok()) throw CLI::ValidationError(name, std::string(time.status().message()));
      value = *time;
    };
    Parsed(name, parse, "TIME", absl::FormatDuration(value), help);
  }

  // The names are those of the enum's values, in order.
  template <typename Enum>
  void Choice(const std::string& name, Enum& value, const std::vector<std::string>& names,
              const char* help) {
    const std::string choices = absl::StrJoin(names, "|");
    const auto parse = [=, &value](const std::string& text) {
      const auto found = std::ranges::find(names, absl::AsciiStrToLower(text));
      if (found == names.end())
        throw CLI::ValidationError(name, Quoted(text) + " is not " + choices);
      value = static_cast<Enum>(found - names.begin());
    };
    Parsed(name, parse, choices, names[static_cast<size_t>(value)], help);
  }

 private:
  void Parsed(const std::string& name, const std::function<void(const std::string&)>& parse,
              const std::string& type, const std::string& preset, const char* help) {
    Adopt(app_.add_option_function(name, parse, help)->type_name(type)->default_str(preset));
  }

  CLI::Option* Adopt(CLI::Option* option) {
    const std::string name = absl::StrReplaceAll(option->get_lnames().front(), {{"-", "_"}});
    return option->envname("TENSOROPS_SERVER_" + absl::AsciiStrToUpper(name))->group(group_);
  }

  CLI::App& app_;
  std::string group_;
};

void AddServing(FlagSet& set, Flags& flags) {
  set.Group("Serving");
  set.Text("--listen", flags.listen, "ADDRESS", "HOST:PORT or unix:PATH; port 0 picks a free one");
  set.Text("--data-dir", flags.data_dir, "DIR", "Where stored tensors are kept");
  set.Switch("--verify", flags.verify,
             "Check the data folder, which no server may be using, and exit");
  set.Count("--threads", flags.threads, 1, 4096, "Threads for kernels; by default, one a core");
  set.Count("--network-threads", flags.network_threads, 1, 256,
            "Threads for the network and small requests; by default, one for two cores");
  set.Size("--checkpoint-size", flags.checkpoint_size, 1024, kMostBytes,
           "The least length of the log that is worth a checkpoint");
  set.Time("--shutdown-delay", flags.shutdown_delay, absl::ZeroDuration(),
           "After SIGTERM, how long to go on serving with health at NOT_SERVING");
  set.Time("--drain-timeout", flags.drain_timeout, absl::ZeroDuration(),
           "After that, how long requests under way have to finish");
}

void AddLimits(FlagSet& set, Flags& flags) {
  Limits& limits = flags.limits;
  set.Group("Limits");
  set.Size("--memory-limit", flags.memory_limit, kMiB, kMostBytes,
           "For tensors and requests; by default, 70% of the container's or the host's memory");
  set.Time("--memory-wait", flags.memory_wait, absl::ZeroDuration(),
           "How long a request waits for memory before it is refused");
  set.Count("--max-rank", limits.max_rank, 1, 256, "Of any tensor");
  set.Count("--max-steps", limits.max_steps, 1, 65536, "In one request");
  set.Size("--max-message-size", limits.max_message_bytes, 2 * wire::kChunkBytes,
           std::numeric_limits<int>::max(),
           "Of one message; by default, 1/32 of the memory limit, from 16 MiB to 1 GiB");
  set.Count("--max-streams", limits.max_streams, 1, 1 << 20, "Open calls, over all connections");
  set.Time("--idle-timeout", limits.idle_timeout, absl::Milliseconds(100),
           "A peer that neither sends nor reads for this long loses its stream");
  set.Time("--request-id-lifetime", limits.request_id_lifetime, absl::Milliseconds(100),
           "How long a write's id is remembered; a later resend is answered \"unknown\"");
}

void AddAccess(FlagSet& set, Flags& flags) {
  set.Group("Access");
  set.Text("--token-file", flags.token_file, "FILE",
           "Lines of \"read-write TOKEN\" or \"read-only TOKEN\"");
  CLI::Option* cert = set.Text("--tls-cert", flags.tls_cert, "FILE", "The certificate chain, PEM");
  set.Text("--tls-key", flags.tls_key, "FILE", "Its private key, PEM")->needs(cert);
  cert->needs("--tls-key");
  set.Text("--tls-client-ca", flags.tls_client_ca, "FILE",
           "Require client certificates signed by this authority, PEM")
      ->needs(cert);
  set.Switch("--allow-anonymous", flags.allow_anonymous,
             "Listen beyond loopback with neither tokens nor client certificates");
}

void AddGateway(FlagSet& set, Flags& flags) {
  auto& shards = flags.gateway.shards;
  set.Group("Gateway");
  // An empty list must not give a server that keeps the tensors itself.
  set.Text("--shards", shards.address, "ADDRESS,...",
           "Keep nothing, and split every tensor over these servers, always in this order")
      ->check([](const std::string& text) { return text.empty() ? "the list is empty" : ""; });
  set.Text("--shard-token-file", flags.gateway.token_file, "FILE",
           "The token to give the shards: the file's first that is read-write");
  set.Switch("--shard-allow-clear-text-token", shards.allow_clear_text_token,
             "Send that token without TLS, even to another machine");
  set.Switch("--shard-tls", shards.tls, "Use TLS to the shards, as the next four also do");
  set.Text("--shard-tls-ca", shards.tls_ca, "FILE", "The authorities to trust, PEM");
  set.Text("--shard-tls-cert", shards.tls_cert, "FILE", "A certificate for mutual TLS, PEM");
  set.Text("--shard-tls-key", shards.tls_key, "FILE", "Its private key, PEM");
  set.Text("--shard-tls-server-name", shards.tls_server_name, "NAME",
           "The name in the shards' certificates, if not that of their addresses");
  set.Time("--shard-retry-time", shards.retry_time, absl::ZeroDuration(),
           "How long a request waits for a shard that is down");
}

void AddMonitoring(FlagSet& set, Flags& flags) {
  set.Group("Monitoring");
  set.Text("--metrics-listen", flags.metrics_listen, "ADDRESS",
           "IP:PORT for Prometheus to scrape /metrics at, or \"off\"");
  set.Choice("--log-format", flags.log_format, {"text", "json"}, "Of the log, on stderr");
  set.Choice("--log-level", flags.log_level, {"info", "warning", "error"}, "The least to log");
  set.Time("--slow-request", flags.slow_request, absl::ZeroDuration(),
           "Log the requests that take this long");
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, const char* const* argv) {
  Flags flags{.listen = wire::kDefaultAddress, .data_dir = DefaultDataDir()};
  CLI::App app("Keeps named tensors, and gathers from, scatters into and slices them over gRPC.",
               "tensorops-server");
  app.set_version_flag("--version", "tensorops-server " TENSOROPS_VERSION);
  FlagSet set(app);
  for (const auto add : {AddServing, AddLimits, AddAccess, AddGateway, AddMonitoring}) {
    add(set, flags);
  }
  try {
    app.parse(argc, argv);
    if (flags.data_dir.empty() && flags.gateway.shards.address.empty()) {
      throw CLI::RequiredError("--data-dir");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  flags.metrics_required = app.count("--metrics-listen") > 0;
  if (flags.memory_limit == 0) flags.memory_limit = AvailableMemory() / 10 * 7;
  if (flags.limits.max_message_bytes == 0) {
    flags.limits.max_message_bytes = std::clamp(flags.memory_limit / 32, 16 * kMiB, 1024 * kMiB);
  }
  return flags;
}

}  // namespace tensorops::server
