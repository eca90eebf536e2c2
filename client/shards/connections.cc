#include "client/shards/connections.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cpp/client.h"
#include "client/cpp/retry.h"
#include "core/base/status.h"
#include "proto/wire/program.h"
#include "proto/wire/tensors.h"

namespace tensorops::shards {
namespace {

constexpr size_t kMostShards = 1024;

absl::StatusOr<std::vector<std::string>> ParseAddresses(absl::string_view list) {
  std::vector<std::string> addresses;
  for (const absl::string_view entry :
       absl::StrSplit(absl::StripSuffix(absl::StripAsciiWhitespace(list), ","), ',')) {
    const std::string address(absl::StripAsciiWhitespace(entry));
    if (address.empty()) return InvalidArgument("the list of shards ", Quoted(list), " has a gap");
    if (std::ranges::count(addresses, address) > 0) {
      return InvalidArgument("the list of shards has ", Quoted(address), " twice");
    }
    if (addresses.size() == kMostShards) {
      return InvalidArgument("the list has more than the limit of ", kMostShards, " shards");
    }
    addresses.push_back(address);
  }
  return addresses;
}

}  // namespace

absl::Time CallDeadline::NextPoll() { return absl::Now() + client::kInterruptPeriod; }

ShardStreams::ShardStreams(std::vector<std::unique_ptr<client::Pipeline>> pipelines)
    : pipelines_(std::move(pipelines)) {}

ShardStreams::~ShardStreams() = default;

void ShardStreams::Send(ShardCall call, absl::Duration timeout) {
  // WriteProgress accounts for the earlier tries of a write.
  client::Request request{.inputs = std::move(call.inputs), .sink = call.sink, .first_try = true};
  wire::EncodeProgram(call.program, request.message);
  wire::EncodeOptions(call.options, request.message);
  ++in_flight_;
  pipelines_[call.shard]->Send(std::move(request), timeout);
}

std::optional<absl::StatusOr<client::Reply>> ShardStreams::Receive(int shard, absl::Time until) {
  std::optional<absl::StatusOr<client::Reply>> outcome = pipelines_[shard]->Receive(until);
  if (outcome) --in_flight_;
  return outcome;
}

absl::StatusOr<std::unique_ptr<Connections>> Connections::Open(
    const client::ConnectOptions& options) {
  std::unique_ptr<Connections> connections(new Connections);
  ASSIGN_OR_RETURN(connections->addresses_, ParseAddresses(options.address));
  client::ConnectOptions one = options;
  for (const std::string& address : connections->addresses_) {
    one.address = address;
    ASSIGN_OR_RETURN(connections->servers_.emplace_back(), client::ConnectToServer(one));
  }
  return connections;
}

Connections::~Connections() = default;

std::string Connections::NameOf(int shard) const {
  return absl::StrCat("shard ", shard, " (", addresses_[shard], ")");
}

BorrowedStreams Connections::BorrowStreams() {
  if (std::unique_ptr<ShardStreams> idle = idle_.Take()) return {idle.release(), {this}};
  std::vector<std::unique_ptr<client::Pipeline>> pipelines;
  pipelines.reserve(servers_.size());
  for (const auto& server : servers_) pipelines.push_back(server->OpenPipeline());
  return BorrowedStreams(new ShardStreams(std::move(pipelines)), {this});
}

void ReturnStreams::operator()(ShardStreams* streams) const {
  std::unique_ptr<ShardStreams> owned(streams);
  if (streams->idle()) connections->idle_.Give(std::move(owned));
}

std::vector<absl::Status> Connections::OnEach(
    const CallDeadline& deadline,
    absl::FunctionRef<absl::Status(int, const client::CallOptions&)> call) const {
  std::vector<absl::Status> outcomes(count());
  absl::Mutex mutex;
  absl::Status interrupted;
  int running = count();
  const client::CallOptions options{deadline.remaining(), [&] {
                                      const absl::MutexLock lock(&mutex);
                                      return interrupted;
                                    }};
  std::vector<std::jthread> threads;
  threads.reserve(count());
  for (int shard = 0; shard < count(); ++shard) {
    threads.emplace_back([&, shard] {
      outcomes[shard] = call(shard, options);
      const absl::MutexLock lock(&mutex);
      --running;
    });
  }
  // Only this thread may ask the caller.
  const absl::Condition finished(+[](int* left) { return *left == 0; }, &running);
  for (absl::Status status; !mutex.LockWhenWithTimeout(finished, client::kInterruptPeriod);) {
    interrupted = status;
    mutex.Unlock();
    if (status.ok()) status = deadline.CheckInterrupt();
  }
  mutex.Unlock();
  threads.clear();
  return outcomes;
}

absl::Status Connections::FirstFailure(absl::Span<const absl::Status> outcomes) const {
  for (int shard = 0; shard < count(); ++shard) {
    if (!outcomes[shard].ok()) return WithContext(NameOf(shard), outcomes[shard]);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Listing>> Connections::List(int shard, const Name& prefix,
                                                       const Name& after, int64_t count,
                                                       const client::CallOptions& options) const {
  std::vector<Listing> listings;
  v1::ListTensorsRequest request;
  request.set_prefix(prefix);
  request.set_page_token(after);
  do {
    request.set_page_size(
        static_cast<int>(std::min<int64_t>(count - std::ssize(listings), INT32_MAX)));
    ASSIGN_OR_RETURN(const v1::ListTensorsResponse page, server(shard).ListPage(request, options));
    for (const v1::StoredTensor& tensor : page.tensors()) {
      ASSIGN_OR_RETURN(TensorType type, wire::DecodeType(tensor));
      listings.push_back({tensor.name(), std::move(type), tensor.version(), tensor.ephemeral()});
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && std::ssize(listings) < count);
  return listings;
}

absl::Status Connections::Delete(int shard, const Name& name, const RequestOptions& conditions,
                                 const client::CallOptions& options) const {
  v1::DeleteTensorRequest request;
  request.set_name(name);
  wire::EncodeOptions(conditions, request);
  return server(shard).Delete(std::move(request), options);
}

absl::StatusOr<int64_t> Connections::StoredBytes(int shard,
                                                 const client::CallOptions& options) const {
  ASSIGN_OR_RETURN(const v1::GetServerInfoResponse info, server(shard).Info(options));
  return info.stored_bytes();
}

}  // namespace tensorops::shards
