#include "server/store/numbered_ids.h"

#include <algorithm>
#include <ranges>

namespace tensorops::server {
namespace {

constexpr int64_t kWriterHeapBytes = 256;
constexpr int kForgottenAtOnce = 16;

}  // namespace

NumberedIds::Writer& NumberedIds::Use(Hash128 writer, absl::Time now) {
  const auto [found, is_new] = writers_.try_emplace(writer);
  if (is_new) {
    found->second =
        by_use_.insert(by_use_.end(), {{.writer = writer, .horizon_micros = horizon_micros_}});
    bytes_ += kWriterHeapBytes;
  }
  by_use_.splice(by_use_.end(), by_use_, found->second);
  found->second->last_used = now;
  return *found->second;
}

void NumberedIds::DropWritesBelow(Writer& writer, uint64_t number) {
  auto& writes = writer.writes;
  while (!writes.empty() && writes.begin()->first.first < number) {
    bytes_ -= writes.begin()->second.HeapBytes();
    writes.erase(writes.begin());
  }
}

void NumberedIds::ForgetSome(absl::Time now) {
  for (int count = 0; count < kForgottenAtOnce && !by_use_.empty(); ++count) {
    Writer& writer = by_use_.front();
    if (bytes_ <= budget_ && writer.last_used + lifetime_ >= now) return;
    WriterEntry& entry = writer.entry;
    for (const auto& [key, write] : std::exchange(writer.writes, {})) bytes_ -= write.HeapBytes();
    entry.horizon_micros = std::max(entry.horizon_micros, entry.newest_birth_micros);
    horizon_micros_ = std::max(horizon_micros_, entry.horizon_micros);
    if (writer.pins > 0) {
      Use(entry.writer, now);
    } else {
      writers_.erase(entry.writer);
      by_use_.pop_front();
      bytes_ -= kWriterHeapBytes;
    }
  }
}

NumberedIds::Finding NumberedIds::Find(const RequestEntry& id, absl::Time now) {
  ForgetSome(now);
  Writer& writer = Use(id.writer, now);
  writer.entry.first_unanswered = std::max(writer.entry.first_unanswered, id.first_unanswered);
  DropWritesBelow(writer, writer.entry.first_unanswered);
  const auto found = writer.writes.find({id.number, id.key});
  if (found != writer.writes.end()) return {&found->second};
  return {nullptr,
          id.number < writer.entry.first_unanswered || id.micros <= writer.entry.horizon_micros};
}

void NumberedIds::Add(const RequestEntry& entry, Position position) {
  const absl::Time now = absl::Now();
  Writer& writer = Use(entry.writer, now);
  writer.entry.newest_birth_micros = std::max(writer.entry.newest_birth_micros, entry.micros);
  writer.entry.first_unanswered = std::max(writer.entry.first_unanswered, entry.first_unanswered);
  const AppliedWrite write{entry.fingerprint, entry.micros, entry.versions, position};
  if (writer.writes.try_emplace({entry.number, entry.key}, write).second)
    bytes_ += write.HeapBytes();
  DropWritesBelow(writer, writer.entry.first_unanswered);
  if (bytes_ > budget_) ForgetSome(now);
}

void NumberedIds::Restore(const WriterEntry& entry) {
  if (entry.writer == Hash128()) {
    horizon_micros_ = std::max(horizon_micros_, entry.horizon_micros);
    return;
  }
  WriterEntry& known = Use(entry.writer, absl::Now()).entry;
  known = {entry.writer, std::max(known.first_unanswered, entry.first_unanswered),
           std::max(known.horizon_micros, entry.horizon_micros),
           std::max(known.newest_birth_micros, entry.newest_birth_micros)};
}

std::vector<Hash128> NumberedIds::Writers() const {
  return std::ranges::to<std::vector>(writers_ | std::views::keys);
}

void NumberedIds::List(Hash128 writer, Position end, std::vector<Entry>& entries) const {
  const auto found = writers_.find(writer);
  if (found == writers_.end()) return;
  entries.emplace_back(found->second->entry);
  for (const auto& [id, write] : found->second->writes) {
    if (!write.IsLoggedBefore(end)) continue;
    entries.emplace_back(
        RequestEntry{id.second, write.fingerprint, write.micros, write.versions, writer, id.first});
  }
}

}  // namespace tensorops::server
