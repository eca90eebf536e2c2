#include "server/rpc/dispatcher.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/rpc/stream.h"

namespace tensorops::server {

namespace {

// A stream that was used more recently than this is likely to have another request on its way.
constexpr absl::Duration kLeastIdleTime = absl::Milliseconds(250);

// Ends the stream that has been idle for the longest, and stops counting it. False if none is idle.
bool EndIdlest(absl::flat_hash_set<Stream*>& open) {
  const absl::Time cutoff = absl::Now() - kLeastIdleTime;
  std::vector<std::pair<absl::Time, Stream*>> quiet;
  for (Stream* stream : open) {
    if (const absl::Time time = stream->last_active(); time < cutoff)
      quiet.emplace_back(time, stream);
  }
  std::ranges::sort(quiet);
  for (const auto& [time, stream] : quiet) {
    if (stream->EndIfIdle()) return open.erase(stream) > 0;
  }
  return false;
}

}  // namespace

const Method* Dispatcher::FindMethod(absl::string_view path) {
  for (const auto methods :
       {ExecuteMethods(), CatalogMethods(), TransferMethods(), StandardMethods()}) {
    for (const Method& method : methods) {
      if (method.path == path) return &method;
    }
  }
  return nullptr;
}

absl::Status Dispatcher::Add(Stream& stream, const Method& method) {
  const absl::MutexLock lock(&mutex_);
  auto& open = open_[static_cast<size_t>(method.access)];
  if (std::ssize(open) >= service_.limits.max_streams && !EndIdlest(open)) {
    return RetryLater(WithCause(
        Cause::kTooManyCalls,
        absl::ResourceExhaustedError(absl::StrCat("the server has its limit of ",
                                                  service_.limits.max_streams, " open calls"))));
  }
  open.insert(&stream);
  service_.monitor.OnOpenCalls(+1);
  return absl::OkStatus();
}

void Dispatcher::Remove(Stream& stream, const Method& method) {
  const absl::MutexLock lock(&mutex_);
  open_[static_cast<size_t>(method.access)].erase(&stream);
  service_.monitor.OnOpenCalls(-1);
}

int64_t Dispatcher::Tick() {
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(&mutex_);
  int64_t count = 0;
  for (const auto& open : open_) {
    for (Stream* stream : open) stream->Tick(now);
    count += std::ssize(open);
  }
  return count;
}

void Dispatcher::ShedReceivers(bool all) {
  const absl::MutexLock lock(&mutex_);
  std::vector<Stream*> receivers;
  for (const auto& open : open_) {
    std::ranges::copy_if(open, std::back_inserter(receivers),
                         [all](Stream* stream) { return stream->IsReceiving(all); });
  }
  std::ranges::sort(receivers, std::greater(), &Stream::start);
  if (!all) receivers.resize((receivers.size() + 1) / 2);
  for (Stream* stream : receivers) stream->Shed();
}

void Dispatcher::OnCreated() {
  const absl::MutexLock lock(&mutex_);
  ++alive_;
}

void Dispatcher::OnDestroyed() {
  const absl::MutexLock lock(&mutex_);
  --alive_;
}

void Dispatcher::AwaitAllDestroyed() {
  const absl::MutexLock lock(&mutex_,
                             absl::Condition(+[](int64_t* alive) { return *alive == 0; }, &alive_));
}

}  // namespace tensorops::server
