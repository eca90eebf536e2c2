#include "server/store/request_ids.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/numbered_id.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

// A birth further ahead than this would raise the horizon past other clients' new ids.
constexpr absl::Duration kMostClockLead = absl::Minutes(1);

// A resend takes time to arrive, so one that is sent this far into the lifetime may come too late.
constexpr double kTrustedPartOfLifetime = 0.9;

bool IsNumbered(const RequestEntry& id) { return id.writer != Hash128(); }

absl::Status Expired(std::optional<absl::Time> server_time) {
  return WithFailure(absl::AbortedError("the request_id is too old for the server to know whether "
                                        "its write was applied; see --request-id-lifetime"),
                     {Cause::kRequestIdExpired, WriteOutcome::kUnknown, server_time});
}

}  // namespace

RequestIds::RequestIds(absl::Duration lifetime, int64_t memory_limit)
    : lifetime_(lifetime),
      numbered_(lifetime, (4 << 20) + memory_limit / 512),
      chosen_(lifetime, (8 << 20) + memory_limit / 32) {}

RequestEntry RequestIds::EntryFor(absl::string_view request_id) {
  RequestEntry entry{.key = WideHash(AsBytes(request_id))};
  if (const std::optional<NumberedId> id = NumberedId::Parse(request_id)) {
    entry.micros = id->birth_micros;
    entry.writer = WideHash(AsBytes(id->writer));
    entry.number = id->number;
    entry.first_unanswered = id->first_unanswered;
  }
  return entry;
}

absl::StatusOr<std::optional<AppliedWrite>> RequestIds::Claim(const RequestEntry& id,
                                                              absl::Duration resent_after,
                                                              const Caller& caller) {
  const absl::MutexLock lock(&mutex_);
  while (claimed_.contains(id.key)) {
    RETURN_IF_ERROR(WithOutcome(WriteOutcome::kNotExamined, caller.Wait(released_, mutex_)));
  }
  ASSIGN_OR_RETURN(const AppliedWrite* const write,
                   IsNumbered(id) ? FindNumbered(id) : FindChosen(id, resent_after));
  if (write != nullptr) return *write;
  claimed_.insert(id.key);
  return std::nullopt;
}

absl::StatusOr<const AppliedWrite*> RequestIds::FindNumbered(const RequestEntry& id) {
  const absl::Time now = absl::Now();
  const NumberedIds::Finding finding = numbered_.Find(id, now);
  if (finding.write != nullptr) return finding.write;
  const absl::Time server_time =
      std::max(now, absl::FromUnixMicros(numbered_.horizon_micros() + 1));
  if (finding.may_be_forgotten) return Expired(server_time);
  if (absl::FromUnixMicros(id.micros) <= server_time + kMostClockLead) return nullptr;
  return WithFailure(
      absl::AbortedError("the birth time in the request_id is ahead of the server's clock"),
      {Cause::kRequestIdTooNew, WriteOutcome::kNotExamined, server_time});
}

absl::StatusOr<const AppliedWrite*> RequestIds::FindChosen(const RequestEntry& id,
                                                           absl::Duration resent_after) {
  chosen_.Expire(absl::Now());
  if (const AppliedWrite* const write = chosen_.Find(id.key)) return write;
  if (resent_after >= lifetime_ * kTrustedPartOfLifetime) return Expired(std::nullopt);
  if (!chosen_.is_full()) return nullptr;
  return RetryLater(WithFailure(
      absl::ResourceExhaustedError(
          "the server has no room to remember another request_id until older ones expire; leave "
          "the id to the client, lower --request-id-lifetime, or raise --memory-limit"),
      {Cause::kRequestIdsFull, WriteOutcome::kNotApplied}));
}

void RequestIds::Release(const RequestEntry& id) {
  const absl::MutexLock lock(&mutex_);
  claimed_.erase(id.key);
  released_.SignalAll();
}

void RequestIds::Record(const RequestEntry& entry, Position position) {
  const absl::MutexLock lock(&mutex_);
  IsNumbered(entry) ? numbered_.Add(entry, position) : chosen_.Add(entry, position);
}

std::shared_ptr<void> RequestIds::Pin(const RequestEntry& id) {
  if (!IsNumbered(id)) return nullptr;
  const absl::MutexLock lock(&mutex_);
  numbered_.Pin(id.writer);
  return {nullptr, [this, writer = id.writer](void* /*nothing*/) {
            const absl::MutexLock unpinning(&mutex_);
            numbered_.Unpin(writer);
          }};
}

absl::Status RequestIds::List(Position end, EntryVisitor visit) const {
  // Writers get the lock back between parts, and while a part is being written.
  std::vector<Entry> entries;
  const auto list_part = [&](absl::FunctionRef<void()> list) {
    {
      const absl::MutexLock lock(&mutex_);
      entries.clear();
      list();
    }
    for (const Entry& entry : entries) RETURN_IF_ERROR(visit(entry));
    return absl::OkStatus();
  };
  Hash128 next;
  for (bool more = true; more;) {
    RETURN_IF_ERROR(list_part(
        [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { more = chosen_.List(end, next, entries); }));
  }
  std::vector<Hash128> writers;
  RETURN_IF_ERROR(
      list_part([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { writers = numbered_.Writers(); }));
  for (const Hash128 writer : writers) {
    RETURN_IF_ERROR(
        list_part([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { numbered_.List(writer, end, entries); }));
  }
  // The horizon comes last, so that it covers the writers that were forgotten meanwhile.
  return list_part([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    entries.emplace_back(WriterEntry{.horizon_micros = numbered_.horizon_micros()});
  });
}

void RequestIds::Restore(const Entry& entry) {
  if (const auto* request = std::get_if<RequestEntry>(&entry))
    return Record(*request, AppliedWrite::kRecovered);
  const absl::MutexLock lock(&mutex_);
  numbered_.Restore(std::get<WriterEntry>(entry));
}

int64_t RequestIds::bytes() const {
  const absl::MutexLock lock(&mutex_);
  return numbered_.bytes() + chosen_.bytes();
}

}  // namespace tensorops::server
