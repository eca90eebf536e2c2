// One request cut into messages, and its reply put together from them.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"
#include "proto/wire/messages.h"
#include "proto/wire/payload.h"

namespace tensorops::client {

// Whether any step stores a result, or any attribute changes.
bool Writes(const v1::ExecuteRequest& message);

// Refuses a request with no steps, no outputs and no attribute changes.
absl::Status CheckNotEmpty(const v1::ExecuteRequest& message);

// Announces `request.inputs` in its message.
void DeclareInputs(Request& request);

class RequestWriter {
 public:
  bool started() const { return started_; }
  bool finished(const Request& request) const {
    return started_ && payload_.remaining() == 0 && next_input_ == request.inputs.size();
  }

  // The next message's payload. Inputs that need loading are loaded a part at a time.
  absl::StatusOr<wire::Chunks> Next(const Request& request);

 private:
  wire::PayloadWriter payload_;
  size_t next_input_ = 0;
  int64_t elements_done_ = 0;  // Of that input.
  bool started_ = false;
};

class ReplyReader {
 public:
  bool started() const { return started_; }

  // For messages that carry no error. Outputs go to `sink`, or else straight into their tensors.
  absl::Status Add(const wire::ReceivedResponse& response, OutputSink* sink);

  Reply& reply() { return reply_; }

 private:
  absl::Status Begin(const v1::ExecuteResponse& message, OutputSink* sink);

  Reply reply_;
  wire::PayloadReader payload_;
  int64_t missing_bytes_ = 0;
  bool started_ = false;
};

}  // namespace tensorops::client
