#include "client/cli/bench/load.h"

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "client/cli/exit.h"
#include "client/cpp/retry.h"

namespace tensorops::cli {
namespace {

// The most calls that one caller has in flight in an open loop. Later calls wait in the client, and
// that wait counts as latency.
constexpr size_t kMostInFlight = 256;

struct Schedule {
  absl::Time start;
  absl::Time measured_from;
  absl::Time end;
  double rate = 0;  // Zero in a closed loop.
  size_t most_in_flight = 1;
  int callers = 1;
  absl::Duration timeout;
};

// Makes calls number `index`, `index + callers`, and so on.
class Caller {
 public:
  Caller(const Schedule& schedule, int index, client::Client& server, Workload& workload)
      : schedule_(schedule), workload_(workload), pipeline_(server.OpenPipeline()), next_(index) {}

  Measurement Run() {
    while (CheckSignals().ok()) {
      const absl::Time now = absl::Now();
      const bool room = in_flight_.size() < schedule_.most_in_flight;
      const absl::Time due = Due(now);
      // A call that was due before the end is still sent after it, if there is room, so that waking
      // a moment late does not lose the last calls.
      const bool open = due < schedule_.end && (room || now < schedule_.end) && !behind_;
      behind_ = behind_ || (!open && due < schedule_.end);
      const absl::Time wake =
          std::min(open && room ? due : absl::InfiniteFuture(), now + client::kInterruptPeriod);
      if (wake <= now) {
        Send(due);
      } else if (!in_flight_.empty()) {
        if (auto reply = pipeline_->Receive(wake)) Record(*reply);
      } else if (open) {
        absl::SleepFor(wake - now);
      } else {
        CountUnsent(now);
        break;
      }
    }
    return std::move(result_);
  }

 private:
  struct Call {
    uint64_t number;
    absl::Time due;
    int64_t bytes;
  };

  absl::Time Due(absl::Time now) const {
    if (schedule_.rate == 0) return now;
    return schedule_.start + absl::Seconds(static_cast<double>(next_) / schedule_.rate);
  }

  void Send(absl::Time due) {
    client::Request request = workload_.MakeCall(next_);
    auto bytes = static_cast<int64_t>(request.message.ByteSizeLong());
    for (const client::Input& input : request.inputs) bytes += input.tensor.byte_size();
    in_flight_.push_back({next_, due, bytes});
    next_ += schedule_.callers;
    pipeline_->Send(std::move(request), schedule_.timeout);
  }

  void Record(const absl::StatusOr<client::Reply>& reply) {
    const absl::Time now = absl::Now();
    const Call call = in_flight_.front();
    in_flight_.pop_front();
    if (const absl::Status checked = workload_.CheckCall(call.number, reply); !checked.ok()) {
      ++result_.wrong;
      result_.first_wrong.Update(checked);
    }
    if (!reply.ok()) {
      ++result_.errors[absl::StatusCodeToString(reply.status().code())];
      result_.first_error.Update(reply.status());
    }
    if (now < schedule_.measured_from) return;
    result_.elapsed = now - schedule_.measured_from;
    result_.latency.Add(now - call.due);
    if (!reply.ok()) return;
    ++result_.succeeded;
    result_.bytes_sent += call.bytes;
    for (const NamedTensor& output : reply->outputs) {
      result_.bytes_received += output.tensor.byte_size();
    }
  }

  void CountUnsent(absl::Time now) {
    for (; Due(now) < schedule_.end; next_ += schedule_.callers) {
      ++result_.unsent;
      result_.latency.Add(now - Due(now));
    }
  }

  const Schedule& schedule_;
  Workload& workload_;
  const std::unique_ptr<client::Pipeline> pipeline_;
  uint64_t next_;
  std::deque<Call> in_flight_;
  bool behind_ = false;  // The time ran out while calls were queued.
  Measurement result_;
};

void Merge(const Measurement& part, Measurement& total) {
  total.elapsed = std::max(total.elapsed, part.elapsed);
  total.succeeded += part.succeeded;
  total.bytes_sent += part.bytes_sent;
  total.bytes_received += part.bytes_received;
  total.unsent += part.unsent;
  total.latency.Merge(part.latency);
  for (const auto& [code, count] : part.errors) total.errors[code] += count;
  total.first_error.Update(part.first_error);
  total.wrong += part.wrong;
  total.first_wrong.Update(part.first_wrong);
}

}  // namespace

Measurement ApplyLoad(const BenchArguments& arguments, int concurrency, absl::Duration timeout,
                      client::Client& server, Workload& workload) {
  const absl::Time start = absl::Now();
  const Schedule schedule{.start = start,
                          .measured_from = start + arguments.warmup,
                          .end = start + arguments.warmup + arguments.duration,
                          .rate = arguments.rate,
                          .most_in_flight = arguments.rate > 0
                                                ? kMostInFlight
                                                : static_cast<size_t>(arguments.pipeline),
                          .callers = concurrency,
                          .timeout = timeout};
  std::vector<Measurement> parts(concurrency);
  {
    std::vector<std::jthread> threads;
    threads.reserve(concurrency);
    for (int i = 0; i < concurrency; ++i) {
      threads.emplace_back([&, i] { parts[i] = Caller(schedule, i, server, workload).Run(); });
    }
  }
  Measurement total{.concurrency = concurrency, .elapsed = arguments.duration};
  for (const Measurement& part : parts) Merge(part, total);
  return total;
}

}  // namespace tensorops::cli
