#include "server/rpc/incoming_request.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensorops::server {

absl::StatusOr<IncomingRequest> IncomingRequest::Start(wire::ReceivedRequest& first,
                                                       const DecodedRequest& decoded,
                                                       const Service& service, bool may_write,
                                                       Caller caller) {
  Request request = decoded.request;
  const bool writes = !request.stored.written.empty();
  if (writes && !may_write) return RefuseWrite(request.stored.written.front());
  if (first.message.has_timeout()) {
    caller.deadline = std::min(caller.deadline, absl::Now() + decoded.timeout);
  }
  const wire::InputTypes& inputs = decoded.inputs;
  RETURN_IF_ERROR(wire::CheckValueCounts(first, inputs));
  request.inputs_are_streamed = inputs.streamed_bytes == inputs.bytes;
  ASSIGN_OR_RETURN(Admission admission,
                   service.backend.Admit(request, inputs.types, inputs.bytes, caller));

  IncomingRequest incoming(std::move(request), std::move(admission), caller);
  if (writes && !first.message.request_id().empty()) {
    // These two differ from one try to the next.
    first.message.clear_timeout();
    first.message.clear_resent_after();
    first.encoded.clear();
    incoming.fingerprint_ = StartFingerprint(first.message);
    for (const wire::Pieces& data : first.input_data) {
      for (const Bytes piece : data) incoming.fingerprint_->Add(piece);
    }
  }
  incoming.missing_bytes_ = inputs.streamed_bytes;
  RETURN_IF_ERROR(incoming.Count(first.payload));
  if (!incoming.admission_.repeat && !incoming.admission_.stream) {
    ASSIGN_OR_RETURN(incoming.inputs_,
                     wire::InputAssembler::Start(first, inputs, incoming.admission_.memory));
  }
  return incoming;
}

absl::Status IncomingRequest::Append(const wire::Pieces& payload) {
  RETURN_IF_ERROR(caller_.Check());
  RETURN_IF_ERROR(Count(payload));
  return inputs_ ? inputs_->Append(payload) : absl::OkStatus();
}

absl::Status IncomingRequest::Count(const wire::Pieces& payload) {
  missing_bytes_ -= wire::TotalSize(payload);
  if (missing_bytes_ < 0) return CheckComplete();
  if (fingerprint_) {
    for (const Bytes piece : payload) fingerprint_->Add(piece);
  }
  if (admission_.stream) {
    for (const Bytes piece : payload) RETURN_IF_ERROR(admission_.stream->Append(piece));
  }
  return absl::OkStatus();
}

absl::StatusOr<Reply> IncomingRequest::Run(Backend& backend) && {
  RETURN_IF_ERROR(CheckComplete());
  if (inputs_) {
    ASSIGN_OR_RETURN(request_.inputs, std::move(*inputs_).Finish());
  }
  if (fingerprint_) request_.fingerprint = fingerprint_->value();
  has_run_ = true;
  request_.accepts_unsynced = true;
  return backend.Execute(std::move(request_), std::move(admission_), caller_);
}

}  // namespace tensorops::server
