// Times a running server against a bare gRPC server, in turns, with one client that does no work.
//
//   call_bench ADDRESS [PART]
#include <google/protobuf/text_format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <functional>
#include <list>
#include <random>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/server/bench/bare_server.h"

namespace tensorops::bench {
namespace {

constexpr int64_t kRows = 1 << 21;
constexpr int64_t kWidth = 128;
constexpr int64_t kRowBytes = kWidth * sizeof(float);
constexpr int kRowsInCall = 16;
constexpr int kInFlight = 32;
constexpr int kTurns = 7;

void Require(bool condition, const std::string& message) {
  if (condition) return;
  std::fprintf(stderr, "call_bench: %s\n", message.c_str());
  std::_Exit(1);
}

v1::ExecuteRequest Parse(const std::string& text) {
  v1::ExecuteRequest request;
  Require(google::protobuf::TextFormat::ParseFromString(text, &request), text);
  return request;
}

// `count` requests, each with fresh random rows as the input "ids".
std::vector<grpc::ByteBuffer> WithRandomRows(const std::string& text, int64_t rows, int count) {
  static std::mt19937_64 random(std::random_device{}());
  std::vector<grpc::ByteBuffer> requests;
  v1::ExecuteRequest request =
      Parse(absl::StrCat("inputs {name: 'ids' dtype: DTYPE_I64 shape: ", kRowsInCall, "} ", text));
  for (int i = 0; i < count; ++i) {
    std::vector<int64_t> ids(kRowsInCall);
    std::ranges::generate(ids, [&] { return random() % rows; });
    request.mutable_inputs(0)->set_data(ids.data(), ids.size() * sizeof(int64_t));
    if (!request.request_id().empty()) request.set_request_id(absl::StrCat(random()));
    requests.push_back(wire::Encode(request));
  }
  return requests;
}

// One stream, driven from one thread.
class Stream {
 public:
  Stream(grpc::GenericStub& stub, const std::string& method)
      : stream_(stub.PrepareCall(&context_, method, &queue_)) {
    stream_->StartCall(this);
    Next();
  }
  ~Stream() { context_.TryCancel(); }

  // Keeps up to `depth` requests in flight, and returns the seconds that they all took.
  double Run(absl::Span<const grpc::ByteBuffer> requests, size_t depth = 1) {
    const absl::Time start = absl::Now();
    size_t sent = 0;
    size_t allowed = 0;
    size_t answered = 0;
    bool writing = false;
    stream_->Read(&reply_, &reply_);
    while (answered < requests.size() || writing) {
      // Requests leave in bursts, which share a write to the socket.
      if (sent == allowed && sent - answered <= depth * 3 / 4) {
        allowed = std::min(requests.size(), answered + depth);
      }
      if (!writing && sent < allowed) {
        grpc::WriteOptions options;
        if (sent + 1 < allowed) options.set_buffer_hint();
        stream_->Write(requests[sent++], options, this);
        writing = true;
      }
      if (Next() == this) {
        writing = false;
        continue;
      }
      const v1::ExecuteResponse response = wire::DecodeResponse(reply_).value().message;
      Require(!response.has_error(), response.error().message());
      answered += response.last() ? 1 : 0;
      if (answered < requests.size()) stream_->Read(&reply_, &reply_);
    }
    return absl::ToDoubleSeconds(absl::Now() - start);
  }

 private:
  void* Next() {
    void* tag = nullptr;
    bool ok = false;
    Require(queue_.Next(&tag, &ok) && ok, "the stream ended");
    return tag;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer reply_;
};

double RunUnary(grpc::GenericStub& stub, const std::string& method,
                absl::Span<const grpc::ByteBuffer> requests, size_t depth) {
  struct Call {
    grpc::ClientContext context;
    grpc::ByteBuffer reply;
    grpc::Status status;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  };
  grpc::CompletionQueue queue;
  const absl::Time start = absl::Now();
  for (size_t sent = 0, answered = 0; answered < requests.size(); ++answered) {
    for (; sent < std::min(requests.size(), answered + depth); ++sent) {
      auto* call = new Call;
      call->reader = stub.PrepareUnaryCall(&call->context, method, requests[sent], &queue);
      call->reader->StartCall();
      call->reader->Finish(&call->reply, &call->status, call);
    }
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    const std::unique_ptr<Call> call(static_cast<Call*>(tag));
    Require(call->status.ok(), call->status.error_message());
  }
  return absl::ToDoubleSeconds(absl::Now() - start);
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

using Measure = std::function<double()>;

void Compare(const char* title, const Measure& bare, const Measure& ours) {
  std::vector<double> bares;
  std::vector<double> ourses;
  std::vector<double> ratios;
  for (int turn = 0; turn < kTurns; ++turn) {
    bares.push_back(bare());
    ourses.push_back(ours());
    ratios.push_back(ourses.back() / bares.back());
  }
  std::printf("%-52s bare %9.1f  tensorops %9.1f  ratio %.2f\n", title, Median(bares),
              Median(ourses), Median(ratios));
}

// Before this process has used gRPC, which cannot survive a fork.
int StartBareServer() {
  int ends[2];
  int port = 0;
  Require(pipe(ends) == 0, "cannot make a pipe");
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    BareServer server(kRowsInCall * kRowBytes, kRows * kRowBytes);
    port = server.port();
    Require(write(ends[1], &port, sizeof(port)) > 0, "cannot report the port");
    server.Serve();
  }
  Require(read(ends[0], &port, sizeof(port)) > 0, "the bare server did not start");
  return port;
}

void TimeDurableWrites(grpc::GenericStub& stub, int writers) {
  constexpr int64_t kTableRows = 1 << 16;
  const int count = writers == 1 ? 3000 : 1500;
  Stream(stub, wire::kSessionMethod)
      .Run({wire::Encode(Parse(absl::StrCat("steps {fill {dtype: DTYPE_F32 shape: [", kTableRows,
                                            ", ", kWidth, "]} results: '@call_bench/durable'}")))});
  std::vector<std::vector<grpc::ByteBuffer>> requests(writers);
  for (auto& own : requests) {
    own = WithRandomRows(
        "inputs {name: 'one' dtype: DTYPE_F32 floats: 1} request_id: '?' steps {put {operand: "
        "'@call_bench/durable' indices: 'ids' updates: 'one' combiner: COMBINER_ADD} results: "
        "'@call_bench/durable'}",
        kTableRows, count);
  }
  const absl::Time start = absl::Now();
  {
    std::list<std::jthread> threads;
    for (const auto& own : requests) {
      threads.emplace_back([&] { Stream(stub, wire::kSessionMethod).Run(own); });
    }
  }
  std::printf("durable adds of %d rows with ids, %2d writers: %.0f a second\n", kRowsInCall,
              writers, writers * count / absl::ToDoubleSeconds(absl::Now() - start));
}

void Main(const std::string& address, const std::string& part) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const std::string bare_address = absl::StrCat("127.0.0.1:", StartBareServer());
  grpc::GenericStub bare_stub(
      grpc::CreateChannel(bare_address, grpc::InsecureChannelCredentials()));
  grpc::GenericStub stub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  Stream session(stub, wire::kSessionMethod);
  Stream bare_stream(bare_stub, kBareStream);
  Stream bare_download(bare_stub, kBareDownload);
  session.Run(
      {wire::Encode(Parse(absl::StrCat("ephemeral: true steps {fill {dtype: DTYPE_F32 shape: [",
                                       kRows, ", ", kWidth, "]} results: '@call_bench/table'}")))});
  const std::vector<grpc::ByteBuffer> takes =
      WithRandomRows("steps {take {operand: '@call_bench/table' indices: 'ids'}}", kRows, 10000);
  const grpc::ByteBuffer download = wire::Encode(Parse("outputs: '@call_bench/table'"));
  const auto count = static_cast<double>(takes.size());
  const double gigabytes = kRows * kRowBytes / 1e9;

  const auto compare = [&](const char* title, const Measure& bare, const Measure& ours) {
    if (absl::StrContains(title, part)) Compare(title, bare, ours);
  };
  compare(
      "round trip on a stream, us", [&] { return bare_stream.Run(takes) / count * 1e6; },
      [&] { return session.Run(takes) / count * 1e6; });
  compare(
      "round trip of a whole call, us",
      [&] { return RunUnary(bare_stub, kBareUnary, takes, 1) / count * 1e6; },
      [&] { return RunUnary(stub, wire::kExecuteMethod, takes, 1) / count * 1e6; });
  compare(
      "32 in flight, bare unary or a Session, calls/s",
      [&] { return count / RunUnary(bare_stub, kBareUnary, takes, kInFlight); },
      [&] { return count / session.Run(takes, kInFlight); });
  compare(
      "download of 1 GiB, GB/s", [&] { return gigabytes / bare_download.Run({download}); },
      [&] { return gigabytes / session.Run({download}); });
  if (!absl::StrContains("durable", part)) return;
  for (const int writers : {1, 16}) TimeDurableWrites(stub, writers);
}

}  // namespace
}  // namespace tensorops::bench

int main(int argc, char** argv) {
  tensorops::bench::Require(argc >= 2, "give the address of a scratch tensorops-server");
  tensorops::bench::Main(argv[1], argc > 2 ? argv[2] : "");
}
