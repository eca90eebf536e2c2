#include "client/cpp/local.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "client/cpp/retry.h"
#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "proto/wire/program.h"
#include "proto/wire/tensors.h"

namespace tensorops::client {
namespace {

// Kernels poll from every thread, and far more often than CallOptions::interrupt expects.
class InterruptPoller {
 public:
  explicit InterruptPoller(const CallOptions& options) : options_(options) {}

  absl::Status Check() {
    const absl::Time now = absl::Now();
    if (now - start_ >= options_.timeout) return absl::DeadlineExceededError("the time ran out");
    if (!options_.interrupt || std::this_thread::get_id() != caller_ || now < next_poll_) {
      return absl::OkStatus();
    }
    next_poll_ = now + kInterruptPeriod;
    return options_.interrupt();
  }

 private:
  const CallOptions& options_;
  const std::thread::id caller_ = std::this_thread::get_id();
  const absl::Time start_ = absl::Now();
  absl::Time next_poll_ = start_ + kInterruptPeriod;
};

const Input* FindInput(const Request& request, const Name& name) {
  const auto found = std::ranges::find(request.inputs, name, &Input::name);
  return found == request.inputs.end() ? nullptr : &*found;
}

absl::Status CheckNoStoredNames(const Request& request, const Program& program) {
  if (!program.attributes.empty()) {
    return InvalidArgument("attributes belong to stored tensors, which need a server");
  }
  const StoredNames stored = StoredNamesOf(program);
  for (const Names* names : {&stored.read_only, &stored.written}) {
    for (const Name& name : *names) {
      if (FindInput(request, name) != nullptr) continue;
      return InvalidArgument(Quoted(name), " is a stored tensor, which needs a server");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedTensor>> Values(const Request& request) {
  ASSIGN_OR_RETURN(std::vector<NamedTensor> values,
                   wire::DecodeInputs(request.message, DefaultPool()));
  values.reserve(values.size() + request.inputs.size());
  for (const Input& input : request.inputs) {
    ASSIGN_OR_RETURN(Tensor tensor, input.load ? input.load(input.tensor) : input.tensor);
    values.push_back({input.name, std::move(tensor)});
  }
  return values;
}

absl::Status Deliver(const std::vector<Output>& outputs, OutputSink& sink) {
  std::vector<NamedType> types;
  wire::Pieces bytes;
  for (const Output& output : outputs) {
    types.push_back({output.name, output.tensor.type()});
    bytes.push_back(output.tensor.span<const std::byte>());
  }
  RETURN_IF_ERROR(sink.Begin(types));
  return sink.Append(bytes);
}

}  // namespace

absl::StatusOr<Reply> ExecuteLocally(const Request& request, const CallOptions& options) {
  ASSIGN_OR_RETURN(const Program program, wire::DecodeProgram(request.message));
  RETURN_IF_ERROR(CheckNoStoredNames(request, program));
  ASSIGN_OR_RETURN(std::vector<NamedTensor> values, Values(request));
  InterruptPoller poller(options);
  RunOptions run;
  run.context.interrupt = [&poller] { return poller.Check(); };
  ASSIGN_OR_RETURN(Outcome outcome, RunProgram(program, std::move(values), run));

  for (Output& output : outcome.outputs) {
    const auto holds_output = [&](const Input& input) {
      return input.tensor.buffer() == output.tensor.buffer();
    };
    if (request.sink == nullptr && std::ranges::any_of(request.inputs, holds_output)) {
      ASSIGN_OR_RETURN(output.tensor, Clone(output.tensor));
    }
  }
  for (const StoredWrite& write : outcome.writes) {
    const Tensor& target = FindInput(request, write.name)->tensor;
    if (write.in_place) continue;
    if (write.tensor.type() != target.type()) {
      return InvalidArgument(Quoted(write.name), " cannot take another shape or dtype in place");
    }
    RETURN_IF_ERROR(CopyInto(target, write.tensor));
  }

  Reply reply;
  reply.first_rows.assign_range(outcome.first_rows);
  if (request.sink != nullptr) {
    RETURN_IF_ERROR(Deliver(outcome.outputs, *request.sink));
    return reply;
  }
  for (Output& output : outcome.outputs) {
    reply.outputs.push_back({std::move(output.name), std::move(output.tensor)});
  }
  return reply;
}

absl::StatusOr<v1::InferResponse> InferLocally(const Request& request) {
  ASSIGN_OR_RETURN(const Program program, wire::DecodeProgram(request.message));
  RETURN_IF_ERROR(CheckNoStoredNames(request, program));
  ASSIGN_OR_RETURN(const wire::InputTypes inputs, InputTypesOf(request));
  ASSIGN_OR_RETURN(const Plan plan, CheckProgram(program, inputs.types));
  return wire::EncodePlan(plan, inputs.bytes);
}

}  // namespace tensorops::client
