#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <exception>
#include <list>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace tensorops::server {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;

Histogram::BucketBoundaries SecondsBuckets() {
  return {25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
          0.05,  0.1,   0.25,   0.5,    1,      2.5,  5,      10,   30};
}

// Reads the gauges when it is scraped.
class UsageCollector final : public prometheus::Collectable {
 public:
  UsageCollector(Backend& backend, const MemoryPool& pool) : backend_(backend), pool_(pool) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const Usage usage = backend_.GetUsage();
    const std::tuple<const char*, const char*, int64_t> gauges[] = {
        {"memory_used_bytes", "Memory in use or reserved.", pool_.used()},
        {"memory_limit_bytes", "The memory limit.", pool_.limit()},
        {"stored_tensors", "Stored tensors.", usage.stored_tensors},
        {"stored_bytes", "The size of all stored tensors.", usage.stored_bytes},
        {"snapshots", "Snapshots that are kept.", usage.snapshots},
        {"waiting_requests", "Requests that wait for a lock or memory.", usage.waiting_requests},
        {"journal_bytes", "The commit log that a restart would replay.", usage.log_bytes},
        {"disk_bytes", "The data folder's extents and log.", usage.disk_bytes},
        {"request_id_bytes", "Memory for request ids, outside the limit.", usage.request_id_bytes},
        {"log_failed", "1 once a disk failure has stopped durable writes.",
         backend_.takes_writes() ? 0 : 1},
        {"checkpoints_failing", "1 while checkpoints fail.", usage.checkpoints_fail ? 1 : 0},
    };
    prometheus::Registry registry;
    for (const auto& [name, help, value] : gauges) {
      prometheus::BuildGauge()
          .Name(absl::StrCat("tensorops_", name))
          .Help(help)
          .Register(registry)
          .Add({})
          .Set(static_cast<double>(value));
    }
    const std::tuple<const char*, const char*, double> counters[] = {
        {"disk_written_bytes_total", "Written to the data folder.",
         static_cast<double>(usage.written_bytes)},
        {"throttled_seconds_total", "Writers' waits for checkpoints.",
         absl::ToDoubleSeconds(usage.throttled)},
    };
    for (const auto& [name, help, value] : counters) {
      prometheus::BuildCounter()
          .Name(absl::StrCat("tensorops_", name))
          .Help(help)
          .Register(registry)
          .Add({})
          .Increment(value);
    }
    return registry.Collect();
  }

 private:
  Backend& backend_;
  const MemoryPool& pool_;
};

class HttpEndpoint final : public MetricsEndpoint {
 public:
  HttpEndpoint(const std::string& address, const std::shared_ptr<prometheus::Registry>& registry,
               std::shared_ptr<UsageCollector> usage)
      : registry_(registry), usage_(std::move(usage)), exposer_(NewExposer(address)) {
    exposer_.RegisterCollectable(registry_);
    exposer_.RegisterCollectable(usage_);
  }

  // Waits for a scrape under way.
  ~HttpEndpoint() override {
    exposer_.RemoveCollectable(usage_);
    exposer_.RemoveCollectable(registry_);
  }

  int port() const override { return exposer_.GetListeningPorts().front(); }

 private:
  // It lasts until the process ends, since destroying one waits out a poll of 2 s.
  static prometheus::Exposer& NewExposer(const std::string& address) {
    static auto* const exposers = new std::list<prometheus::Exposer>;
    return exposers->emplace_back(address);
  }

  const std::shared_ptr<prometheus::Registry> registry_;
  const std::shared_ptr<UsageCollector> usage_;
  prometheus::Exposer& exposer_;
};

class PrometheusMetrics final : public Metrics {
 public:
  PrometheusMetrics() {
    Named(prometheus::BuildGauge(), "build_info", "The server's version.")
        .Add({{"version", TENSOROPS_VERSION}})
        .Set(1);
  }

  void OnRequest(const Report& report) override {
    const Series series = SeriesOf(report);
    series.count->Increment();
    series.duration->Observe(absl::ToDoubleSeconds(report.duration));
  }

  void OnBytesReceived(int64_t count) override { received_.Increment(static_cast<double>(count)); }
  void OnBytesSent(int64_t count) override { sent_.Increment(static_cast<double>(count)); }
  void OnOpenCalls(int change) override { open_calls_.Increment(change); }
  void OnSync(absl::Duration duration) override { syncs_.Observe(absl::ToDoubleSeconds(duration)); }
  void OnCheckpoint(absl::Duration duration) override {
    checkpoints_.Observe(absl::ToDoubleSeconds(duration));
  }

  absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Expose(const std::string& address,
                                                          Backend& backend,
                                                          const MemoryPool& pool) override {
    try {
      return std::make_unique<HttpEndpoint>(address, registry_,
                                            std::make_shared<UsageCollector>(backend, pool));
    } catch (const std::exception&) {
      return absl::UnavailableError(absl::StrCat(
          "cannot serve metrics on ", address, ": it is in use, or is not this machine's IP:PORT"));
    }
  }

 private:
  struct Series {
    Counter* count = nullptr;
    Histogram* duration = nullptr;
  };

  template <typename T>
  Family<T>& Named(prometheus::detail::Builder<T> builder, const char* name, const char* help) {
    return builder.Name(absl::StrCat("tensorops_", name)).Help(help).Register(*registry_);
  }

  // Looking a series up by its labels would cost more than a small request does.
  Series SeriesOf(const Report& report) {
    const Key key = {report.method.data(), report.operation.data(), report.status.code()};
    const absl::MutexLock lock(&mutex_);
    Series& series = series_[key];
    if (series.count != nullptr) return series;
    prometheus::Labels labels = {{"method", std::string(report.method)},
                                 {"operation", std::string(report.operation)}};
    series.duration = &durations_.Add(labels, SecondsBuckets());
    labels["code"] = absl::StatusCodeToString(report.status.code());
    series.count = &requests_.Add(labels);
    return series;
  }

  const std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
  Family<Counter>& requests_ =
      Named(prometheus::BuildCounter(), "requests_total", "Requests answered or refused.");
  Family<Histogram>& durations_ = Named(prometheus::BuildHistogram(), "request_duration_seconds",
                                        "From a request's first message to its reply's last.");
  Counter& received_ =
      Named(prometheus::BuildCounter(), "received_bytes_total", "Messages received.").Add({});
  Counter& sent_ = Named(prometheus::BuildCounter(), "sent_bytes_total", "Messages sent.").Add({});
  Gauge& open_calls_ = Named(prometheus::BuildGauge(), "open_calls", "Open gRPC calls.").Add({});
  Histogram& syncs_ = Named(prometheus::BuildHistogram(), "sync_duration_seconds",
                            "Syncs of the log, each shared by the writes that were waiting.")
                          .Add({}, SecondsBuckets());
  Histogram& checkpoints_ = Named(prometheus::BuildHistogram(), "checkpoint_duration_seconds",
                                  "Writing one file of extents.")
                                .Add({}, SecondsBuckets());

  using Key = std::tuple<const void*, const void*, absl::StatusCode>;
  absl::Mutex mutex_;
  absl::flat_hash_map<Key, Series> series_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Metrics> Metrics::Create() { return std::make_unique<PrometheusMetrics>(); }

}  // namespace tensorops::server
