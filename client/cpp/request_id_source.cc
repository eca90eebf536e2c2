#include "client/cpp/request_id_source.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "core/base/failure.h"
#include "core/base/numbered_id.h"

namespace tensorops::client {
namespace {

std::string NewWriter() {
  // The system's generator, because a seeded one would repeat itself in a forked child.
  std::array<char, 15> bits;
  if (getentropy(bits.data(), bits.size()) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  return absl::WebSafeBase64Escape({bits.data(), bits.size()});
}

}  // namespace

std::string RequestIdSource::Next() {
  if (writer_.empty()) writer_ = NewWriter();
  const uint64_t number = next_number_++;
  const int64_t birth = absl::ToUnixMicros(absl::Now() + clock_offset_);
  return NumberedId{writer_, birth, number, number - unanswered_++}.ToString();
}

void RequestIdSource::Finish(const absl::Status& status) {
  --unanswered_;
  if (status.ok()) return;
  const Failure failure = FailureOf(status);
  if (failure.outcome == WriteOutcome::kUnknown) writer_.clear();
  if (failure.server_time) clock_offset_ = *failure.server_time - absl::Now();
}

bool RequestIdSource::Resynchronize(const absl::Status& status) {
  const Failure failure = FailureOf(status);
  if (unanswered_ != 1 || !failure.server_time || failure.outcome != WriteOutcome::kNotApplied) {
    return false;
  }
  Finish(status);
  return true;
}

}  // namespace tensorops::client
