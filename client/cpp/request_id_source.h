// Makes the request ids of one writer, whose writes are answered in the order of their ids.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace tensorops::client {

// For one thread at a time.
class RequestIdSource {
 public:
  std::string Next();

  // Takes the final status of the oldest write that had none. Later ids let the server forget that
  // write, unless its outcome is unknown: the caller may then still send it again.
  void Finish(const absl::Status& status);

  // Whether a server refused the only open write for its id's birth time, with nothing changed. If
  // so, that write is finished, and may be sent at once under the next id.
  bool Resynchronize(const absl::Status& status);

 private:
  std::string writer_;  // Empty until an id needs one.
  uint64_t next_number_ = 0;
  uint64_t unanswered_ = 0;
  absl::Duration clock_offset_;  // The server's time, less ours.
};

}  // namespace tensorops::client
