// The user's own request as a workload.

#include <algorithm>
#include <map>
#include <utility>

#include "client/cli/bench/workload.h"
#include "client/cli/request_file.h"
#include "core/base/status.h"
#include "proto/wire/program.h"

namespace tensorops::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Replaces the names of stored tensors in a message and its submessages. Any string field may be
// matched, since in a step only such names start with "@".
void Rename(const std::map<Name, Name>& renamed, Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  const auto name_for = [&](const Name& name) {
    return renamed.contains(name) ? renamed.at(name) : name;
  };
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->type() == FieldDescriptor::TYPE_MESSAGE && !field->is_repeated()) {
      Rename(renamed, *reflection.MutableMessage(&message, field));
    }
    if (field->type() != FieldDescriptor::TYPE_STRING) continue;
    if (!field->is_repeated()) {
      reflection.SetString(&message, field, name_for(reflection.GetString(message, field)));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      reflection.SetRepeatedString(&message, field, i,
                                   name_for(reflection.GetRepeatedString(message, field, i)));
    }
  }
}

absl::Status RedirectWrites(const Names& written, v1::ExecuteRequest& message,
                            ScratchTensors& scratch) {
  std::map<Name, Name> renamed;
  for (const Name& name : written) {
    renamed[name] = scratch.NewName();
    client::Request copy;
    v1::Step& step = *copy.message.add_steps();
    step.mutable_copy()->set_operand(name);
    step.add_results(renamed[name]);
    // A tensor that is not found is no error, since the request may be one that creates it.
    const absl::Status copied = scratch.Create(std::move(copy)).status();
    if (!absl::IsNotFound(copied)) RETURN_IF_ERROR(copied);
  }
  // The request is sent many times: an id would make every later call a replay, and its versions
  // would go stale.
  message.clear_request_id();
  message.clear_if_versions();
  for (v1::Step& step : *message.mutable_steps()) Rename(renamed, step);
  for (v1::AttributeChange& change : *message.mutable_attributes())
    change.set_name(renamed[change.name()]);
  Rename(renamed, message);
  return absl::OkStatus();
}

bool SameValues(const NamedTensor& a, const NamedTensor& b) {
  return a.tensor.type() == b.tensor.type() &&
         a.tensor.span<const std::byte>() == b.tensor.span<const std::byte>();
}

// Results are exact, so the same request on the same versions must give the same bytes.
class RequestWorkload final : public Workload {
 public:
  RequestWorkload(client::Request request, client::Reply first, bool uses_stored)
      : request_(std::move(request)), first_(std::move(first)), uses_stored_(uses_stored) {}

  client::Request MakeCall(uint64_t) override { return request_; }

  absl::Status CheckCall(uint64_t, const absl::StatusOr<client::Reply>& reply) override {
    if (!reply.ok() || reply->replayed) return absl::OkStatus();
    // A sharded server returns no versions, so there a stored tensor must be assumed to have
    // changed.
    const bool unchanged =
        !uses_stored_ || (!reply->versions.empty() && reply->versions == first_.versions);
    if (reply->outputs.size() != first_.outputs.size() ||
        (unchanged && !std::ranges::equal(reply->outputs, first_.outputs, SameValues))) {
      return absl::DataLossError("an answer differs from the first, though no tensor had changed");
    }
    return absl::OkStatus();
  }

  absl::Status CheckStored() override { return absl::OkStatus(); }

 private:
  const client::Request request_;
  const client::Reply first_;
  const bool uses_stored_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Workload>> MakeRequestWorkload(const RequestFile& file,
                                                              ScratchTensors& scratch) {
  ASSIGN_OR_RETURN(client::Request request, ReadRequest(file));
  // Load the inputs now, so that reading files is not timed.
  for (client::Input& input : request.inputs) {
    ASSIGN_OR_RETURN(input.tensor, client::Load(input, input.tensor));
    input.load = nullptr;
  }
  ASSIGN_OR_RETURN(const Program program, wire::DecodeProgram(request.message));
  const StoredNames stored = StoredNamesOf(program);
  RETURN_IF_ERROR(RedirectWrites(stored.written, request.message, scratch));
  ASSIGN_OR_RETURN(client::Reply first, scratch.Create(request));
  const bool uses_stored = !stored.read_only.empty() || !stored.written.empty();
  return std::make_unique<RequestWorkload>(std::move(request), std::move(first), uses_stored);
}

}  // namespace tensorops::cli
