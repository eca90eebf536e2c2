#include "proto/wire/program.h"

#include <utility>

#include "core/base/status.h"
#include "proto/wire/attributes.h"
#include "proto/wire/messages.h"
#include "proto/wire/operations.h"
#include "proto/wire/tensors.h"

namespace tensorops::wire {
namespace {

void EncodeInferred(const Inferred& inferred, v1::InferredTensor& message) {
  message.set_name(inferred.name);
  message.set_unknown(!inferred.type);
  if (inferred.type) EncodeType(*inferred.type, message);
  if (!inferred.view) return;
  const auto& [base, offset, strides, row_major] = *inferred.view;
  v1::ViewLayout& view = *message.mutable_view();
  view.set_base(base);
  if (offset) view.set_offset(*offset);
  if (strides) view.mutable_strides()->Add(strides->begin(), strides->end());
  view.set_row_major(row_major);
}

}  // namespace

absl::StatusOr<Program> DecodeProgram(const v1::ExecuteRequest& request) {
  RETURN_IF_ERROR(RefuseUnknownFields(request));
  Program program{.outputs = Names(request.outputs().begin(), request.outputs().end()),
                  .overwrite = request.overwrite()};
  program.steps.reserve(request.steps_size());
  for (const v1::Step& message : request.steps()) {
    if (const absl::Status status = DecodeStep(message, program.steps.emplace_back());
        !status.ok()) {
      std::string context = absl::StrCat("step ", program.steps.size() - 1);
      if (const auto name = OperationName(message); !name.empty()) {
        absl::StrAppend(&context, " (", name, ")");
      }
      return WithContext(context, status);
    }
  }
  for (const v1::AttributeChange& change : request.attributes()) {
    ASSIGN_OR_RETURN(program.attributes.emplace_back(), DecodeAttributeChange(change));
  }
  return program;
}

void EncodeProgram(const Program& program, v1::ExecuteRequest& request) {
  for (const Step& step : program.steps) EncodeStep(step, *request.add_steps());
  request.mutable_outputs()->Add(program.outputs.begin(), program.outputs.end());
  request.set_overwrite(program.overwrite);
  for (const AttributeChange& change : program.attributes)
    EncodeAttributeChange(change, *request.add_attributes());
}

absl::StatusOr<absl::Duration> DecodeTimeout(const v1::ExecuteRequest& request) {
  if (!request.has_timeout()) return absl::InfiniteDuration();
  RETURN_IF_ERROR(RefuseUnknownFields(request.timeout()));
  const absl::Duration timeout = DecodeDuration(request.timeout());
  if (timeout >= absl::ZeroDuration()) return timeout;
  return InvalidArgument("timeout is ", absl::FormatDuration(timeout),
                         ", but must not be negative");
}

absl::Duration DecodeDuration(const google::protobuf::Duration& message) {
  return absl::Seconds(message.seconds()) + absl::Nanoseconds(message.nanos());
}

void EncodeDuration(absl::Duration duration, google::protobuf::Duration& message) {
  message.set_seconds(absl::IDivDuration(duration, absl::Seconds(1), &duration));
  message.set_nanos(static_cast<int32_t>(absl::ToInt64Nanoseconds(duration)));
}

absl::string_view OperationName(const v1::Step& step) {
  const auto* field = v1::Step::descriptor()->FindFieldByNumber(step.operation_case());
  return field == nullptr ? absl::string_view() : absl::string_view(field->name());
}

v1::InferResponse EncodePlan(const Plan& plan, int64_t input_bytes) {
  v1::InferResponse response;
  for (const Inferred& output : plan.outputs) EncodeInferred(output, *response.add_outputs());
  for (const Inferred& result : plan.results) EncodeInferred(result, *response.add_results());
  if (plan.memory_is_known) response.set_memory_bound(SaturatingSum(plan.memory, input_bytes));
  return response;
}

}  // namespace tensorops::wire
