// What gRPC alone can do: a client and a server that do no work.
//
//   call_bench ADDRESS NAME
//
// It times each measure that is named on its input, and prints the rate. The tensorops server at
// ADDRESS stores 1 GiB as NAME, for the same client to download.
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <string>

#include "absl/time/clock.h"
#include "proto/transport/process.h"
#include "tests/bench/calls/bare_server.h"

namespace tensorops::bench {
namespace {

constexpr int64_t kReplyBytes = sizeof(float) * 16 * 128;
constexpr int64_t kRequestBytes = sizeof(int64_t) * 16;
constexpr int64_t kDownloadBytes = 1 << 30;
constexpr int kInFlight = 32;
constexpr int kCalls = 4096 * kBurst;

void Require(bool condition, const std::string& message) {
  if (condition) return;
  std::cerr << "call_bench: " << message << '\n';
  std::_Exit(1);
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

  // Sends `count` requests, in bursts that share a write to the socket, and reads the replies.
  void Run(const grpc::ByteBuffer& request, int count) {
    int sent = 0;
    int answered = 0;
    bool writing = false;
    stream_->Read(&reply_, &reply_);
    while (answered < count || writing) {
      if (!writing && sent < count &&
          (sent % kBurst != 0 || sent + kBurst <= answered + kInFlight)) {
        grpc::WriteOptions options;
        if (++sent % kBurst != 0 && sent < count) options.set_buffer_hint();
        stream_->Write(request, options, this);
        writing = true;
      }
      if (Next() == this) {
        writing = false;
        continue;
      }
      Require(wire::ParseResponse(bytes_.Take(reply_).value(), response_).ok(), "a bad response");
      const v1::ExecuteResponse& response = response_.message;
      Require(!response.has_error(), response.error().message());
      answered += response.last() ? 1 : 0;
      if (answered < count) stream_->Read(&reply_, &reply_);
    }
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
  wire::ReceivedBytes bytes_;
  wire::ReceivedResponse response_;
};

void RunUnary(grpc::GenericStub& stub, const grpc::ByteBuffer& request) {
  struct Call {
    grpc::ClientContext context;
    grpc::ByteBuffer reply;
    grpc::Status status;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  };
  grpc::CompletionQueue queue;
  for (int sent = 0, answered = 0; answered < kCalls; ++answered) {
    for (; sent < std::min(kCalls, answered + kInFlight); ++sent) {
      auto* call = new Call;
      call->reader = stub.PrepareUnaryCall(&call->context, kBareUnary, request, &queue);
      call->reader->StartCall();
      call->reader->Finish(&call->reply, &call->status, call);
    }
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    const std::unique_ptr<Call> call(static_cast<Call*>(tag));
    Require(call->status.ok(), call->status.error_message());
  }
}

// Before this process has used gRPC, which cannot survive a fork.
int StartBareServer() {
  int ends[2];
  int port = 0;
  Require(pipe(ends) == 0, "cannot make a pipe");
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    BareServer server(kReplyBytes, kDownloadBytes);
    port = server.port();
    Require(write(ends[1], &port, sizeof(port)) > 0, "cannot report the port");
    server.Serve();
  }
  Require(read(ends[0], &port, sizeof(port)) > 0, "the bare server did not start");
  return port;
}

void Main(const std::string& address, const std::string& name) {
  // The settings that our own client and server have.
  wire::PollOnWaitingThreads();
  wire::SkipLockOrderChecks();
  wire::KeepHeapWarm();
  const std::string bare_address = absl::StrCat("127.0.0.1:", StartBareServer());
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto connect = [&](const std::string& target) {
    return grpc::GenericStub(
        grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments));
  };
  grpc::GenericStub bare = connect(bare_address);
  grpc::GenericStub ours = connect(address);
  v1::ExecuteRequest message;
  message.add_outputs(name);
  const grpc::ByteBuffer download = wire::Encode(message);
  message.set_data(std::string(kRequestBytes, 1));
  const grpc::ByteBuffer lookup = wire::Encode(message);

  struct Measure {
    int64_t amount;
    std::function<void()> run;
  };
  const std::map<std::string, Measure> measures = {
      {"unary", {kCalls, [&] { RunUnary(bare, lookup); }}},
      {"stream", {kCalls, [&] { Stream(bare, kBareStream).Run(lookup, kCalls); }}},
      {"download", {kDownloadBytes, [&] { Stream(bare, kBareDownload).Run(download, 1); }}},
      {"our-download",
       {kDownloadBytes, [&] { Stream(ours, wire::kSessionMethod).Run(download, 1); }}},
  };
  for (std::string line; std::getline(std::cin, line);) {
    Require(measures.contains(line), "there is no measure " + line);
    const auto& [amount, run] = measures.at(line);
    const absl::Time start = absl::Now();
    run();
    std::cout << static_cast<double>(amount) / absl::ToDoubleSeconds(absl::Now() - start) << '\n'
              << std::flush;
  }
}

}  // namespace
}  // namespace tensorops::bench

int main(int argc, char** argv) {
  tensorops::bench::Require(argc == 3, "give a server's address, and the name of a tensor");
  tensorops::bench::Main(argv[1], argv[2]);
}
