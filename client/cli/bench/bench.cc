// `tensorops bench`: its checks of the arguments, its report and its verdict.

#include <algorithm>
#include <array>
#include <cstdio>
#include <format>

#include "absl/strings/str_join.h"
#include "client/cli/bench/load.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/exit.h"
#include "client/cli/terminal.h"
#include "core/base/status.h"

namespace tensorops::cli {
namespace {

constexpr std::array kPercentiles = {50.0, 90.0, 99.0, 99.9};
constexpr absl::Duration kDefaultTimeout = absl::Seconds(10);

// Checks the flags against each other. Each flag's own range is checked as it is parsed.
absl::Status CheckArguments(const BenchArguments& bench) {
  constexpr int64_t kMostValues = 1 << 28;
  const int64_t values =
      bench.batch * std::max(bench.width, bench.workload == "bag" ? bench.bag_size : 1);
  if (bench.workload != "histogram" && values > kMostValues) {
    return InvalidArgument("--batch times --width or --bag-size is ", values,
                           ", but must be at most ", kMostValues);
  }
  if (bench.request.path.empty() && !bench.request.inputs.empty()) {
    return InvalidArgument("--input needs --request");
  }
  return absl::OkStatus();
}

double PerSecond(int64_t count, const Measurement& run) {
  return static_cast<double>(count) / absl::ToDoubleSeconds(run.elapsed);
}

std::string FormatLatency(absl::Duration latency) {
  const double us = absl::ToDoubleMicroseconds(latency);
  if (us < 1e3) return std::format("{:.0f} us", us);
  return us < 1e6 ? std::format("{:.2f} ms", us / 1e3) : std::format("{:.2f} s", us / 1e6);
}

std::string FormatText(const Measurement& run) {
  std::string latency;
  for (const double percent : kPercentiles) {
    absl::StrAppend(&latency, "p", percent, " ", FormatLatency(run.latency.Percentile(percent)),
                    ", ");
  }
  std::vector<Strings> rows = {
      {"callers", absl::StrCat(run.concurrency)},
      {"calls", std::format("{:.0f} a second ({} in {:.2f} s)", PerSecond(run.succeeded, run),
                            run.succeeded, absl::ToDoubleSeconds(run.elapsed))},
      {"bytes", absl::StrCat(FormatBytes(PerSecond(run.bytes_sent, run)), "/s sent, ",
                             FormatBytes(PerSecond(run.bytes_received, run)), "/s received")},
      {"latency", absl::StrCat(latency, "max ", FormatLatency(run.latency.max()))},
      {"errors",
       run.errors.empty() ? "none" : absl::StrJoin(run.errors, ", ", absl::PairFormatter(" "))},
      {"wrong answers", absl::StrCat(run.wrong)}};
  if (run.unsent > 0) rows.push_back({"never sent", absl::StrCat(run.unsent)});
  for (const auto& [below, count] : run.latency.PowerOfTwoBins()) {
    rows.push_back({std::format("  < {:>9}", FormatLatency(below)),
                    std::format("{:8} {}", count,
                                std::string(CeilDiv(40 * count, run.latency.count()), '#'))});
  }
  return FormatTable(rows);
}

std::string FormatJson(const Measurement& run) {
  std::string latency;
  for (const double percent : kPercentiles) {
    latency += std::format(R"("p{:g}": {:.1f}, )", percent,
                           absl::ToDoubleMicroseconds(run.latency.Percentile(percent)));
  }
  const auto error = [](std::string* out, const auto& entry) {
    *out += std::format(R"("{}": {})", entry.first, entry.second);
  };
  const auto bin = [](std::string* out, const LatencyHistogram::Bin& bin) {
    *out += std::format(R"({{"below_us": {:.3f}, "calls": {}}})",
                        absl::ToDoubleMicroseconds(bin.below), bin.count);
  };
  return std::format(
      R"({{"concurrency": {}, "seconds": {:.3f}, "calls": {}, "calls_per_second": {:.1f}, )"
      R"("bytes_sent_per_second": {:.0f}, "bytes_received_per_second": {:.0f}, )"
      R"("latency_us": {{{}"max": {:.1f}}}, "errors": {{{}}}, "wrong_answers": {}, "unsent": {}, )"
      R"("histogram": [{}]}})",
      run.concurrency, absl::ToDoubleSeconds(run.elapsed), run.succeeded,
      PerSecond(run.succeeded, run), PerSecond(run.bytes_sent, run),
      PerSecond(run.bytes_received, run), latency, absl::ToDoubleMicroseconds(run.latency.max()),
      absl::StrJoin(run.errors, ", ", error), run.wrong, run.unsent,
      absl::StrJoin(run.latency.PowerOfTwoBins(), ", ", bin));
}

// Describes the first check that the run failed, or returns "" if it passed them all.
std::string FailedCheck(const BenchArguments& arguments, const Measurement& run) {
  if (!run.first_wrong.ok()) return absl::StrCat("wrong answer: ", run.first_wrong.message());
  if (!run.first_error.ok())
    return "calls failed, the first with " +
           run.first_error.ToString(absl::StatusToStringMode::kWithNoExtraData);
  if (run.succeeded == 0) return "no call was measured: raise --duration or --rate";
  const absl::Duration p99 = run.latency.Percentile(99);
  if (p99 <= arguments.max_p99) return "";
  return absl::StrCat("p99 is ", FormatLatency(p99), ", above --max-p99 of ",
                      absl::FormatDuration(arguments.max_p99));
}

absl::Status RunAtEachConcurrency(const GlobalArguments& global, const BenchArguments& arguments,
                                  ScratchTensors& scratch, std::string& failed_check) {
  const bool built_in = arguments.request.path.empty();
  ASSIGN_OR_RETURN(const std::unique_ptr<Workload> workload,
                   built_in ? MakeBuiltInWorkload(arguments, scratch)
                            : MakeRequestWorkload(arguments.request, scratch));
  // Retries are turned off, since a retried error would show only as a longer latency.
  GlobalArguments no_retries = global;
  no_retries.connect.retry_time = absl::ZeroDuration();
  ASSIGN_OR_RETURN(const auto server, Connect(no_retries));
  RETURN_IF_ERROR(server->Info(scratch.options()).status());

  const std::string name = built_in ? arguments.workload : arguments.request.path;
  if (!global.json) PrintLine(absl::StrCat("workload: ", Printable(name)));
  const absl::Duration timeout =
      global.timeout == absl::InfiniteDuration() ? kDefaultTimeout : global.timeout;
  Strings runs;
  for (const int callers : arguments.concurrency) {
    Measurement run = ApplyLoad(arguments, callers, timeout, *server, *workload);
    RETURN_IF_ERROR(CheckSignals());
    const absl::Status stored = workload->CheckStored();
    if (absl::IsDataLoss(stored)) ++run.wrong;
    (absl::IsDataLoss(stored) ? run.first_wrong : run.first_error).Update(stored);
    if (failed_check.empty()) failed_check = FailedCheck(arguments, run);
    runs.push_back(FormatJson(run));
    if (!global.json) PrintLine("\n" + FormatText(run));
    std::fflush(stdout);
  }
  if (global.json) {
    PrintLine(absl::StrCat(R"({"workload": )", QuoteJson(name), R"(, "passed": )",
                           failed_check.empty() ? "true" : "false", R"(, "runs": [)",
                           absl::StrJoin(runs, ", "), "]}"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Bench(const GlobalArguments& global, const BenchArguments& arguments,
                   std::string& failed_check) {
  RETURN_IF_ERROR(CheckArguments(arguments));
  ASSIGN_OR_RETURN(const auto server, Connect(global));
  RETURN_IF_ERROR(server->Info(CallOptionsOf(global)).status());
  ScratchTensors scratch(*server, CallOptionsOf(global), arguments.durable);
  absl::Status status = RunAtEachConcurrency(global, arguments, scratch, failed_check);
  const absl::Status removed = scratch.RemoveAll();
  if (status.ok() || removed.ok()) return status.ok() ? removed : status;
  return {status.code(), absl::StrCat(status.message(), "; and ", removed.message())};
}

}  // namespace tensorops::cli
