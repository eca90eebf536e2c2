// Which shards have a write, and what its caller is told if it fails.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/shards/concurrent_calls.h"

namespace tensorops::shards {

class WriteProgress {
 public:
  WriteProgress(std::string request_id, int shard_count)
      : request_id_(std::move(request_id)), states_(shard_count, State::kNotMeant) {}

  const std::string& request_id() const { return request_id_; }

  // For a write that every shard is to have.
  void ExpectAll() { states_.assign(states_.size(), State::kLacksIt); }
  void Note(int shard, const absl::Status& status);
  void Note(const Answers& answers);

  bool is_applied_somewhere() const;
  // Whether the calls noted so far found the write on some shard, or may have put it there.
  bool may_be_applied() const { return may_be_applied_; }

  // If any shard may have the write, `failure` with an unknown outcome, a code that says so, and
  // the way to complete it. Otherwise `failure` is left to ConcludeWrite.
  absl::Status Explain(const absl::Status& failure) const;

 private:
  enum class State : uint8_t { kNotMeant, kLacksIt, kMayHaveIt, kHasIt };

  std::string request_id_;
  absl::InlinedVector<State, 16> states_;
  bool may_be_applied_ = false;
  // The latest birth time that a shard has asked for, which is too old for none of them.
  std::optional<absl::Time> server_time_;
};

// Gives a failed write its outcome. One that Explain has not marked changed nothing in this try,
// which for a caller's own id says nothing of earlier tries: that is kNotExamined.
absl::Status ConcludeWrite(const absl::Status& status, bool has_our_id);

}  // namespace tensorops::shards
