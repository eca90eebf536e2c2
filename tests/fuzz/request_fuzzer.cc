// Checks and runs requests on a real store. A failure must change nothing, no memory may be left in
// use, and a durable write must read back the same from its folder.
#include <unistd.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/rpc/incoming_request.h"
#include "server/rpc/reply_writer.h"
#include "server/store/store.h"
#include "tests/fuzz/check.h"
#include "tests/fuzz/request_maker.h"

namespace tensorops::server {
namespace {

// Requests that fill the pool take a thousand times as long as most, and find little more.
constexpr absl::Duration kRequestTime = absl::Milliseconds(20);

class NoMonitor final : public Monitor {
  void OnRequest(const Report& /*report*/) override {}
  void OnBytesReceived(int64_t /*count*/) override {}
  void OnBytesSent(int64_t /*count*/) override {}
  void OnOpenCalls(int /*change*/) override {}
};

class Harness {
 public:
  Harness() { Reopen(); }

  ~Harness() {
    store_ = nullptr;
    std::filesystem::remove_all(folder_);
  }

  void Fuzz(RequestMaker& maker) {
    const bool durable = maker.Below(16) == 15;
    v1::ExecuteRequest setup;
    setup.set_ephemeral(!durable);
    for (const std::string name : {"a", "b"}) {
      maker.AddInput(name, setup);
      v1::Step& step = *setup.add_steps();
      step.mutable_copy()->set_operand(name);
      step.add_results("@" + name);
    }
    Run(setup).IgnoreError();

    v1::ExecuteRequest request;
    request.set_ephemeral(!durable);
    request.set_overwrite(maker.Below(2) == 0);
    request.set_readable(maker.Below(2) == 1);
    for (const char* name : {"x", "y", "z"}) maker.AddInput(name, request);
    for (int count = 1 + maker.Below(3); count > 0; --count) maker.AddStep(request);
    for (int count = maker.Below(3); count > 0; --count) request.add_outputs(maker.Operand("@a"));

    const Contents before = Read();
    if (!Run(request).ok()) {
      FUZZ_CHECK(Read() == before);
    } else if (durable) {
      const Contents after = Read();
      Reopen();
      FUZZ_CHECK(Read() == after);
    }
    for (const Listing& listed : List()) FUZZ_CHECK(store_->Delete(listed.name, {}, 0, {}).ok());
    // A background thread of the store may hold a deleted tensor for a moment.
    for (int i = 0; i < 5000 && pool_.used() > 0; ++i) absl::SleepFor(absl::Milliseconds(1));
    FUZZ_CHECK(pool_.used() == 0);
  }

 private:
  using Contents = std::map<Name, std::string>;

  void Reopen() {
    store_ = nullptr;
    store_ = Store::Open({.disk = {.data_dir = folder_, .checkpoint_bytes = 16 << 10},
                          .memory_wait = absl::ZeroDuration()},
                         pool_, threads_)
                 .value();
  }

  absl::Status Run(const v1::ExecuteRequest& request) {
    const std::string bytes = request.SerializeAsString();
    wire::ReceivedRequest received;
    RETURN_IF_ERROR(wire::ParseRequest({AsBytes(bytes)}, received));
    const Service service{*store_, monitor_, pool_};
    const Caller caller{.deadline = absl::Now() + kRequestTime};
    ASSIGN_OR_RETURN(const DecodedRequest decoded, DecodeRequest(request, service.limits));
    const absl::Status checked =
        store_->Infer(decoded.request, decoded.inputs.types, caller).status();

    ASSIGN_OR_RETURN(IncomingRequest incoming,
                     IncomingRequest::Start(received, decoded, service, true, caller));
    ASSIGN_OR_RETURN(Reply reply, std::move(incoming).Run(*store_));
    FUZZ_CHECK(checked.ok());
    if (reply.await_sync) FUZZ_CHECK(std::exchange(reply.await_sync, nullptr)().ok());
    ReplyWriter writer(std::move(reply), request.readable());
    while (!writer.done()) FUZZ_CHECK(writer.Next().ok());
    return absl::OkStatus();
  }

  std::vector<Listing> List() { return store_->List("@", "", 10, {}).value(); }

  Contents Read() {
    Contents contents;
    for (const Listing& listed : List()) {
      std::string& content = contents[listed.name];
      content = absl::StrCat(ToString(listed.type), listed.version);
      const Request download{.program = {.outputs = {listed.name}}, .stored = {{listed.name}}};
      const absl::StatusOr<Reply> reply = store_->Execute(download, {pool_.Reserve(0).value()}, {});
      // A tensor of megabytes may leave no room to read it.
      if (!reply.ok() || !reply->sources.empty()) continue;
      const auto bytes = reply->outputs.front().tensor.span<const char>();
      content.append(bytes.begin(), bytes.end());
    }
    return contents;
  }

  const Path folder_ =
      std::filesystem::temp_directory_path() / absl::StrCat("tensorops-fuzz-", getpid());
  MemoryPool pool_{8 << 20};
  ThreadPool threads_{2};
  NoMonitor monitor_;
  std::unique_ptr<Store> store_;
};

}  // namespace
}  // namespace tensorops::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static tensorops::server::Harness harness;
  tensorops::RequestMaker maker({data, size});
  harness.Fuzz(maker);
  return 0;
}
