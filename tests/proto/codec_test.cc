#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/address.h"
#include "core/base/status.h"
#include "proto/schema/schema.h"
#include "proto/transport/grpc_codec.h"
#include "proto/wire/errors.h"
#include "proto/wire/operations.h"
#include "proto/wire/program.h"
#include "proto/wire/tensors.h"

namespace tensorops::wire {
namespace {

v1::ExecuteRequest FromText(const std::string& text) {
  v1::ExecuteRequest request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request)) << text;
  return request;
}

Pieces Cut(const std::string& bytes, size_t size) {
  const Bytes all(reinterpret_cast<const std::byte*>(bytes.data()), bytes.size());
  Pieces pieces;
  for (size_t start = 0; start < all.size(); start += size)
    pieces.push_back(all.subspan(start, size));
  return pieces;
}

std::string Join(const Pieces& pieces) {
  std::string text;
  for (const Bytes piece : pieces)
    text.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  return text;
}

absl::StatusOr<ReceivedRequest> Parsed(const Pieces& bytes,
                                       ReserveMemory reserve = ReserveNothing) {
  ReceivedRequest request;
  RETURN_IF_ERROR(ParseRequest(bytes, request, reserve));
  return request;
}

std::string Whole(ReceivedRequest request) {
  request.message.set_data(Join(request.payload));
  for (int i = 0; i < request.message.inputs_size(); ++i) {
    request.message.mutable_inputs(i)->set_data(Join(request.input_data[i]));
  }
  return request.message.SerializeAsString();
}

absl::StatusOr<std::vector<NamedTensor>> Inputs(const std::string& text) {
  const std::string bytes = FromText(text).SerializeAsString();
  ASSIGN_OR_RETURN(const ReceivedRequest request, Parsed(Cut(bytes, 3)));
  ASSIGN_OR_RETURN(const InputTypes types, DecodeInputTypes(request.message));
  ASSIGN_OR_RETURN(InputAssembler assembler, InputAssembler::Start(request, types, DefaultPool()));
  return std::move(assembler).Finish();
}

testing::AssertionResult Refuses(const absl::Status& status, absl::string_view text) {
  if (absl::IsInvalidArgument(status) && absl::StrContains(status.message(), text)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << status << ", but expected: " << text;
}

constexpr char kSample[] = R"(
  inputs { name: "a" dtype: DTYPE_U8 shape: 4 data: "wxyz" }
  inputs { name: "b" dtype: DTYPE_F32 shape: 2 floats: [1, 2] }
  steps { take { operand: "a" indices: "b" axis: -1 } } overwrite: true data: "payload")";

TEST(ParseRequest, AgreesWithProtobufHoweverTheBytesAreCut) {
  const std::string bytes = FromText(kSample).SerializeAsString();
  for (size_t size = 1; size <= bytes.size(); ++size) {
    const ReceivedRequest request = Parsed(Cut(bytes, size)).value();
    EXPECT_EQ(Join(request.payload), "payload");
    EXPECT_EQ(Whole(request), bytes);
  }
}

TEST(ParseRequest, AgreesWithProtobufOnDamagedBytesThatBothAccept) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = FromText(kSample).SerializeAsString();
    bytes[random() % bytes.size()] = static_cast<char>(random() % 128);
    bytes.resize(bytes.size() - random() % 2 * (random() % bytes.size()));
    v1::ExecuteRequest expected;
    const absl::StatusOr<ReceivedRequest> request = Parsed(Cut(bytes, 5));
    if (!request.ok()) continue;
    ++accepted;
    ASSERT_TRUE(expected.ParseFromString(bytes));
    EXPECT_EQ(Whole(*request), expected.SerializeAsString());
  }
  EXPECT_GT(accepted, 100);
}

TEST(ParseRequest, ParsesAgainOnlyWhatDiffersInMoreThanItsData) {
  v1::ExecuteRequest message = FromText(kSample);
  ReceivedRequest request;
  const auto changes = [&] {
    const std::string bytes = message.SerializeAsString();
    EXPECT_TRUE(ParseRequest(Cut(bytes, 7), request).ok());
    EXPECT_EQ(Whole(request), bytes);
    return request.changed;
  };
  EXPECT_TRUE(changes());
  message.set_data("another");
  message.mutable_inputs(0)->set_data("abcd");
  EXPECT_FALSE(changes());
  message.set_overwrite(false);
  EXPECT_TRUE(changes());
  EXPECT_FALSE(ParseRequest(Cut("\x1a\x01\xff", 1), request).ok());  // A name that is not UTF-8.
  EXPECT_TRUE(changes());
}

TEST(ParseRequest, OnlyFieldsBesidesDataStartARequest) {
  EXPECT_FALSE(Parsed(Cut("\x7a\x01x", 1))->starts_request);
  EXPECT_TRUE(Parsed(Cut("\x7a\x01x\x30\x01", 1))->starts_request);
}

TEST(ParseRequest, LimitsTheProgramButNotTheValues) {
  v1::ExecuteRequest request;
  request.add_inputs()->mutable_data()->resize(2 * kMaxProgramBytes);
  EXPECT_TRUE(Parsed(Cut(request.SerializeAsString(), 1000)).ok());
  request.add_outputs()->resize(kMaxProgramBytes);
  EXPECT_TRUE(absl::IsResourceExhausted(Parsed(Cut(request.SerializeAsString(), 1000)).status()));
}

TEST(ParseRequest, AsksForAtLeastTheMemoryThatItUses) {
  v1::ExecuteRequest ints, floats, inputs, steps;
  for (int i = 0; i < 5000; ++i) {
    (i == 0 ? ints.add_inputs() : ints.mutable_inputs(0))->add_ints(1);
    (i == 0 ? floats.add_inputs() : floats.mutable_inputs(0))->add_floats(1);
    inputs.add_inputs();
    steps.add_steps()->mutable_scatter();
  }
  for (const v1::ExecuteRequest& request : {ints, floats, inputs, steps}) {
    const std::string bytes = request.SerializeAsString();
    int64_t asked = 0;
    const auto parsed = Parsed(Cut(bytes, 100), [&](int64_t size) {
      asked = size;
      return absl::OkStatus();
    });
    EXPECT_GE(asked,
              parsed->message.SpaceUsedLong() + parsed->input_data.capacity() * sizeof(Pieces));
    const auto refuse = [](int64_t) { return absl::AbortedError("no room"); };
    EXPECT_TRUE(absl::IsAborted(Parsed(Cut(bytes, 100), refuse).status()));
  }
}

TEST(Encode, SharesALargePayloadUntilTheMessageIsGone) {
  const Tensor tensor = Tensor::Allocate({Dtype::kU8, {10000}}, DefaultPool()).value();
  std::iota(tensor.span<uint8_t>().begin(), tensor.span<uint8_t>().end(), 0);
  {
    PayloadWriter writer;
    writer.Add(tensor);
    grpc::ByteBuffer message = Encode(v1::ExecuteResponse(), writer.Next());
    ReceivedBytes bytes;
    ReceivedResponse response;
    ASSERT_TRUE(ParseResponse(bytes.Take(message).value(), response).ok());
    ASSERT_EQ(response.payload.size(), 1U);
    EXPECT_EQ(response.payload[0].data(), tensor.data());
    EXPECT_EQ(tensor.buffer().use_count(), 2);
  }
  EXPECT_EQ(tensor.buffer().use_count(), 1);
}

TEST(Inputs, TakeTheirValuesFromEveryField) {
  const auto inputs = Inputs(R"(
    inputs { name: "half" dtype: DTYPE_F16 shape: 2 floats: [1.00048828125000022, 65519.999] }
    inputs { name: "byte" dtype: DTYPE_I8 shape: 2 ints: [-128, 127] }
    inputs { name: "pair" dtype: DTYPE_C64 floats: [1, -2] }
    inputs { name: "sent" dtype: DTYPE_U16 streamed: true } data: "\001\002")")
                          .value();
  // The first lies just above a tie, which rounding twice would miss.
  EXPECT_EQ(inputs[0].tensor.span<uint16_t>()[0], 0x3c01);
  EXPECT_EQ(inputs[0].tensor.span<uint16_t>()[1], 0x7bff);
  EXPECT_EQ(inputs[1].tensor.span<int8_t>()[0], -128);
  EXPECT_EQ(inputs[2].tensor.span<float>()[1], -2);
  EXPECT_EQ(inputs[3].tensor.span<uint16_t>()[0], 0x0201);
}

TEST(Inputs, AreRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"dtype: DTYPE_I8 ints: 128", "input \"x\": ints[0] is 128, which does not fit i8"},
      {"dtype: DTYPE_U64 ints: -1", "does not fit u64"},
      {"dtype: DTYPE_BOOL ints: 2", "does not fit bool"},
      {"dtype: DTYPE_I32 floats: 0.5", "floats[0] is 0.5"},
      {"dtype: DTYPE_I64 floats: 9223372036854775808", "does not fit i64"},
      {"dtype: DTYPE_I32 floats: nan", "does not fit i32"},
      {R"(dtype: DTYPE_BOOL shape: 2 data: "\001\002")", "byte 1 is 2"},
      {"dtype: DTYPE_F32 data: 'abc'", "data has 3 bytes, but f32[] needs 4"},
      {"dtype: DTYPE_F32 shape: 2 floats: 1", "floats has 1 values"},
      {"dtype: DTYPE_F32 floats: 1 streamed: true", "only one of"},
      {"dtype: DTYPE_F32 streamed: true", "4 bytes shorter"},
      {"dtype: DTYPE_F32 shape: -1", "-1"},
      {"dtype: 99", "dtype has unknown value 99"},
      {"ints: 1", "dtype is not set"}};
  for (const auto& [fields, message] : cases) {
    EXPECT_TRUE(Refuses(Inputs("inputs { name: 'x' " + fields + " }").status(), message));
  }
  EXPECT_TRUE(Refuses(Inputs("inputs { name: '@x' dtype: DTYPE_I8 ints: 1 }").status(), "@"));
  EXPECT_TRUE(Refuses(Inputs("outputs: 'x' data: 'a'").status(), "1 bytes longer"));
}

// Calls `check` with an unknown field, or enum value, put in each place below `message` in turn.
void ForEachUnknown(google::protobuf::Message& message, const std::function<void()>& check) {
  const auto& reflection = *message.GetReflection();
  reflection.MutableUnknownFields(&message)->AddVarint(999, 1);
  check();
  reflection.MutableUnknownFields(&message)->Clear();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const auto* field = message.GetDescriptor()->field(i);
    if (field->enum_type() != nullptr) {
      reflection.SetEnumValue(&message, field, 999);
      check();
      reflection.SetEnumValue(&message, field, 1);
    } else if (field->message_type() != nullptr) {
      ForEachUnknown(field->is_repeated() ? *reflection.AddMessage(&message, field)
                                          : *reflection.MutableMessage(&message, field),
                     check);
    }
  }
}

TEST(DecodeProgram, RefusesWhatItDoesNotKnowAtAnyDepth) {
  v1::ExecuteRequest request;
  int checks = 0;
  ForEachUnknown(*request.add_steps(), [&] {
    ++checks;
    EXPECT_TRUE(Refuses(DecodeProgram(request).status(), " 999"));
  });
  EXPECT_GT(checks, 60);
  EXPECT_TRUE(DecodeProgram(request).ok());
}

// Gives every field below `message` a value of its own, so that no two can be mixed up unseen.
void SetEveryField(google::protobuf::Message& message, int& next) {
  using Field = google::protobuf::FieldDescriptor;
  const auto& reflection = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    const bool list = field->is_repeated();
    const int value = ++next;
    switch (field->cpp_type()) {
      case Field::CPPTYPE_STRING:
        list ? reflection.AddString(&message, field, std::to_string(value))
             : reflection.SetString(&message, field, std::to_string(value));
        break;
      case Field::CPPTYPE_INT64:
        list ? reflection.AddInt64(&message, field, value)
             : reflection.SetInt64(&message, field, value);
        break;
      case Field::CPPTYPE_UINT64:
        reflection.SetUInt64(&message, field, value);
        break;
      case Field::CPPTYPE_DOUBLE:
        reflection.SetDouble(&message, field, value);
        break;
      case Field::CPPTYPE_BOOL:
        reflection.SetBool(&message, field, true);
        break;
      case Field::CPPTYPE_ENUM:
        reflection.SetEnumValue(&message, field, 2 + value % 3);
        break;
      default:
        SetEveryField(list ? *reflection.AddMessage(&message, field)
                           : *reflection.MutableMessage(&message, field),
                      next);
    }
  }
}

TEST(Steps, HaveTheFieldsAndRolesOfTheirDescriptorsAndSurviveEncoding) {
  ASSERT_EQ(schema::Operations().size(), std::variant_size_v<Operation>);
  for (const schema::OperationSchema& operation : schema::Operations()) {
    SCOPED_TRACE(operation.name);
    v1::Step message;
    int next = 0;
    SetEveryField(*v1::Step::GetReflection()->MutableMessage(&message, operation.descriptor), next);
    Step step;
    ASSERT_TRUE(DecodeStep(message, step).ok());
    v1::Step again;
    EncodeStep(step, again);
    EXPECT_EQ(again.SerializeAsString(), message.SerializeAsString());

    Names members;
    const auto note = [&](const char* name, const auto& /*member*/) { members.push_back(name); };
    std::visit([&](const auto& fields) { fields.ForEachField(note); }, step.operation);
    EXPECT_TRUE(std::ranges::equal(members, operation.fields, {}, {}, &schema::FieldSchema::name));

    const Signature signature = SignatureOf(step);
    EXPECT_EQ(signature.operation, operation.name);
    EXPECT_EQ(signature.results, std::max<size_t>(operation.results.size(), 1));
    auto tensors = operation.fields | std::views::filter(&schema::FieldSchema::names_tensor);
    EXPECT_TRUE(std::ranges::equal(signature.operands, tensors, [](auto& operand, auto& field) {
      return operand.field == field.name &&
             (operand.use == Use::kUpdate) == (field.use.role() == v1::ROLE_UPDATED);
    }));
  }
}

absl::Status ThroughGrpc(const absl::Status& status) {
  std::optional<std::string> trailer;
  const grpc::Status sent = ToGrpcStatus(status, [&](const char* key, const std::string& value) {
    if (absl::string_view(key) == kErrorKey) trailer = value;
  });
  return FromGrpcStatus(sent, trailer);
}

TEST(Errors, KeepTheirCodeReasonCauseAndOutcome) {
  const Failure failure{Cause::kMemory, WriteOutcome::kNotExamined, absl::FromUnixMicros(5), 7};
  const absl::Status never = WithFailure(absl::ResourceExhaustedError("full"), failure);
  const absl::Status later = RetryLater(never);
  for (const absl::Status& status : {later, never}) {
    EXPECT_EQ(FromError(ToError(status)), status);
    EXPECT_EQ(ThroughGrpc(status), status);
  }
  EXPECT_EQ(ToError(later).reason(), v1::REASON_RETRY_LATER);
  EXPECT_EQ(ToError(later).cause(), v1::CAUSE_MEMORY);
  EXPECT_EQ(ToError(later).outcome(), v1::OUTCOME_NOT_EXAMINED);
}

TEST(Errors, OfABrokenStreamAreLostConnectionsWithNoOutcome) {
  for (const grpc::StatusCode code : {grpc::INTERNAL, grpc::UNKNOWN, grpc::CANCELLED}) {
    const absl::Status status = FromGrpcStatus({code, "reset"}, std::nullopt);
    EXPECT_TRUE(absl::IsUnavailable(status));
    EXPECT_EQ(CauseOf(status), Cause::kConnection);
    EXPECT_EQ(OutcomeOf(status), WriteOutcome::kUnspecified);
  }
  EXPECT_TRUE(absl::IsInternal(ThroughGrpc(absl::InternalError("the server's own"))));
}

TEST(Errors, AreShortenedBetweenCharacters) {
  std::string text = "x";
  for (int i = 0; i < 5000; ++i) text += "€";
  v1::Error error = ToError(absl::NotFoundError(text + "!!"));
  EXPECT_LT(error.message().size(), 2100U);
  EXPECT_TRUE(error.ParseFromString(error.SerializeAsString()));
}

TEST(IsLoopback, TrustsNoOtherHost) {
  for (const char* address : {"127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "localhost:1", "unix:/s"}) {
    EXPECT_TRUE(IsLoopback(address)) << address;
  }
  for (const char* address : {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.0.0.1.example:1",
                              "localhost.example:1", "ipv4:192.0.2.1:1,127.0.0.1:1", ""}) {
    EXPECT_FALSE(IsLoopback(address)) << address;
  }
}

}  // namespace
}  // namespace tensorops::wire
