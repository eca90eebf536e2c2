#include "proto/wire/tensors.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops::wire {
namespace {

// With `readable`: the most values in one output, and in all of them, which share one message.
constexpr int64_t kMostReadableValues = 4096;
constexpr int64_t kMostReadableValuesInReply = 65536;
constexpr int kMostNotes = 16;

bool IsComplex(Dtype dtype) { return KindOf(dtype) == DtypeKind::kComplex; }
bool IsExact(Dtype dtype) { return IsInteger(dtype) || dtype == Dtype::kBool; }

int64_t ValueCount(const TensorType& type) {
  return ElementCount(type.shape) * (IsComplex(type.dtype) ? 2 : 1);
}

// A contiguous tensor as a list of real values.
Tensor AsValues(const Tensor& tensor) {
  Layout layout = Layout::RowMajor({ValueCount(tensor.type())});
  layout.offset = tensor.layout().offset;
  if (!IsComplex(tensor.dtype())) return tensor.View(layout);
  layout.offset *= 2;
  return {tensor.dtype() == Dtype::kC64 ? Dtype::kF32 : Dtype::kF64, layout, tensor.buffer()};
}

template <typename T>
Tensor AsTensor(const google::protobuf::RepeatedField<T>& values) {
  return {std::is_integral_v<T> ? Dtype::kI64 : Dtype::kF64, Layout::RowMajor({values.size()}),
          BorrowBuffer(const_cast<T*>(values.data()), values.size() * sizeof(T))};
}

// The bits of an integer or bool dtype, besides the sign.
int ValueBits(Dtype dtype) {
  if (dtype == Dtype::kBool) return 1;
  return static_cast<int>(8 * SizeOf(dtype)) - (KindOf(dtype) == DtypeKind::kSigned ? 1 : 0);
}

bool Fits(int64_t value, int bits, bool is_signed) {
  const int64_t high = value >> std::min(bits, 63);
  return high == 0 || (is_signed && high == -1);
}

bool Fits(double value, int bits, bool is_signed) {
  const double limit = std::ldexp(1.0, bits);
  return value == std::trunc(value) && value < limit && value >= (is_signed ? -limit : 0);
}

// The least magnitude that rounds to infinity in a float or complex dtype.
double OverflowThreshold(Dtype dtype) {
  if (dtype == Dtype::kF16) return 0x1.ffep15;
  if (dtype == Dtype::kBF16) return 0x1.ffp127;
  return dtype == Dtype::kF32 || dtype == Dtype::kC64 ? 0x1.ffffffp127 : HUGE_VAL;
}

template <typename T>
absl::Status CopyValues(absl::string_view field, const google::protobuf::RepeatedField<T>& values,
                        const Tensor& target) {
  if (values.empty()) return absl::OkStatus();
  const Dtype dtype = target.dtype();
  const int bits = ValueBits(dtype);
  const bool is_signed = KindOf(dtype) == DtypeKind::kSigned;
  const double too_large = OverflowThreshold(dtype);
  for (int i = 0; i < values.size(); ++i) {
    const double magnitude = std::abs(static_cast<double>(values[i]));
    const bool fits = IsExact(dtype) ? Fits(values[i], bits, is_signed)
                                     : magnitude < too_large || !std::isfinite(magnitude);
    if (fits) continue;
    return InvalidArgument(field, "[", i, "] is ", values[i], ", which does not fit ",
                           NameOf(dtype));
  }
  return CopyInto(AsValues(target), AsTensor(values));
}

absl::Status CheckValueCount(const v1::Tensor& message, const Pieces& data,
                             const TensorType& type) {
  const int64_t data_bytes = TotalSize(data);
  const int sources = int{data_bytes > 0} + int{!message.ints().empty()} +
                      int{!message.floats().empty()} + int{message.streamed()};
  if (sources > 1) {
    return InvalidArgument("its values must be in only one of data, ints, floats and streamed");
  }
  if (message.streamed()) return absl::OkStatus();
  if (data_bytes > 0) {
    const int64_t needed = ElementCount(type.shape) * SizeOf(type.dtype);
    if (data_bytes == needed) return absl::OkStatus();
    return InvalidArgument("data has ", data_bytes, " bytes, but ", ToString(type), " needs ",
                           needed);
  }
  const int count = message.ints_size() + message.floats_size();
  if (count == ValueCount(type)) return absl::OkStatus();
  return InvalidArgument(count == 0               ? "it"
                         : message.ints().empty() ? "floats"
                                                  : "ints",
                         " has ", count, " values, but ", ToString(type), " needs ",
                         ValueCount(type), IsComplex(type.dtype) ? " (real and imaginary)" : "");
}

// Leaves a streamed tensor uninitialised.
absl::StatusOr<Tensor> Materialise(const v1::Tensor& message, const Pieces& data,
                                   const TensorType& type, Allocator& allocator) {
  RETURN_IF_ERROR(CheckValueCount(message, data, type));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, allocator));
  if (message.streamed()) return tensor;
  PayloadReader reader;
  reader.Add(tensor);
  RETURN_IF_ERROR(reader.Append(data));
  RETURN_IF_ERROR(CopyValues("ints", message.ints(), tensor));
  RETURN_IF_ERROR(CopyValues("floats", message.floats(), tensor));
  return tensor;
}

absl::Status AboutInput(const Name& name, const absl::Status& status) {
  return status.ok() ? status : WithContext("input " + Quoted(name), status);
}

absl::Status AddInputType(const v1::Tensor& input, InputTypes& inputs) {
  RETURN_IF_ERROR(RefuseUnknownFields(input));
  if (input.name().empty() || IsStored(input.name())) {
    return InvalidArgument("its name must not be empty or start with \"@\"");
  }
  ASSIGN_OR_RETURN(TensorType type, DecodeType(input));
  const int64_t bytes = ElementCount(type.shape) * SizeOf(type.dtype);
  if (__builtin_add_overflow(inputs.bytes, bytes, &inputs.bytes)) {
    return InvalidArgument("the inputs come to 2^63 bytes or more");
  }
  if (input.streamed()) inputs.streamed_bytes += bytes;
  inputs.types.push_back({input.name(), std::move(type)});
  return absl::OkStatus();
}

bool FitsInts(const Tensor& tensor) {
  return tensor.dtype() != Dtype::kU64 ||
         std::ranges::all_of(tensor.span<const int64_t>(), [](int64_t bits) { return bits >= 0; });
}

// Empty if the tensor can be sent as `ints` or `floats`, in a reply with `room` for more values.
std::string WhyNotReadable(const Tensor& tensor, int64_t room) {
  const int64_t count = ValueCount(tensor.type());
  if (count > kMostReadableValues) {
    return absl::StrCat("it has ", count, " values, and `readable` shows at most ",
                        kMostReadableValues, ": take a slice of it");
  }
  // A tensor without a buffer is still on its way, behind a large output.
  if (count > room || !tensor) {
    return absl::StrCat("`readable` shows at most ", kMostReadableValuesInReply,
                        " values in one reply: ask for fewer outputs");
  }
  return FitsInts(tensor) ? "" : "it has a u64 that `ints` cannot hold";
}

template <typename T>
absl::Status EncodeValues(const Tensor& tensor, google::protobuf::RepeatedField<T>& values) {
  if (tensor.element_count() == 0) return absl::OkStatus();
  values.Reserve(static_cast<int>(ValueCount(tensor.type())));
  values.AddNAlreadyReserved(static_cast<int>(ValueCount(tensor.type())));
  return CopyInto(AsTensor(values), AsValues(tensor));
}

}  // namespace

absl::StatusOr<Dtype> DecodeDtype(int number) {
  if (number == v1::DTYPE_UNSPECIFIED) return InvalidArgument("dtype is not set");
  if (!v1::Dtype_IsValid(number)) return InvalidArgument("dtype has unknown value ", number);
  return static_cast<Dtype>(number);
}

absl::StatusOr<TensorType> DecodeType(int dtype, DimSpan shape) {
  TensorType type{.shape = Dims(shape.begin(), shape.end())};
  ASSIGN_OR_RETURN(type.dtype, DecodeDtype(dtype));
  RETURN_IF_ERROR(ByteSize(type).status());
  return type;
}

void EncodeStreamed(const Name& name, const TensorType& type, v1::Tensor& message) {
  message.set_name(name);
  EncodeType(type, message);
  message.set_streamed(true);
}

absl::StatusOr<Tensor> DecodeTensor(const v1::Tensor& message, Allocator& allocator) {
  if (message.streamed()) return InvalidArgument("it is streamed, but there is no payload");
  ASSIGN_OR_RETURN(const TensorType type, DecodeType(message));
  const Bytes data(reinterpret_cast<const std::byte*>(message.data().data()),
                   message.data().size());
  ASSIGN_OR_RETURN(Tensor tensor, Materialise(message, {data}, type, allocator));
  RETURN_IF_ERROR(CheckBools(tensor));
  return tensor;
}

absl::Status CheckBools(const Tensor& tensor) {
  if (tensor.dtype() != Dtype::kBool) return absl::OkStatus();
  const absl::Span<const uint8_t> bytes = tensor.span<const uint8_t>();
  // A fixed count with no early exit lets the compiler vectorise the scan.
  constexpr size_t kBlock = 256;
  size_t start = 0;
  for (; start + kBlock <= bytes.size(); start += kBlock) {
    uint8_t bits = 0;
    for (size_t i = 0; i < kBlock; ++i) bits |= bytes.data()[start + i];
    if (bits > 1) break;
  }
  const auto* bad = std::find_if(bytes.begin() + start, bytes.end(), [](int b) { return b > 1; });
  if (bad == bytes.end()) return absl::OkStatus();
  return InvalidArgument("byte ", bad - bytes.begin(), " is ", int{*bad}, ", but a bool is 0 or 1");
}

absl::StatusOr<InputTypes> DecodeInputTypes(const v1::ExecuteRequest& request) {
  InputTypes inputs;
  inputs.types.reserve(request.inputs_size());
  absl::flat_hash_set<absl::string_view> names;
  for (const v1::Tensor& input : request.inputs()) {
    RETURN_IF_ERROR(AboutInput(input.name(), AddInputType(input, inputs)));
    if (request.inputs_size() > 1 && !names.insert(input.name()).second) {
      return InvalidArgument("two inputs are named ", Quoted(input.name()));
    }
  }
  return inputs;
}

absl::StatusOr<std::vector<NamedTensor>> DecodeInputs(const v1::ExecuteRequest& request,
                                                      Allocator& allocator) {
  RETURN_IF_ERROR(DecodeInputTypes(request).status());
  std::vector<NamedTensor> inputs;
  for (const v1::Tensor& input : request.inputs()) {
    absl::StatusOr<Tensor> tensor = DecodeTensor(input, allocator);
    if (!tensor.ok()) return AboutInput(input.name(), tensor.status());
    inputs.push_back({input.name(), *std::move(tensor)});
  }
  return inputs;
}

absl::Status CheckValueCounts(const ReceivedRequest& request, const InputTypes& inputs) {
  for (int i = 0; i < request.message.inputs_size(); ++i) {
    const auto& [name, type] = inputs.types[i];
    RETURN_IF_ERROR(
        AboutInput(name, CheckValueCount(request.message.inputs(i), request.input_data[i], type)));
  }
  return absl::OkStatus();
}

absl::StatusOr<InputAssembler> InputAssembler::Start(const ReceivedRequest& request,
                                                     const InputTypes& inputs,
                                                     Allocator& allocator) {
  InputAssembler assembler;
  assembler.inputs_.reserve(inputs.types.size());
  for (int i = 0; i < request.message.inputs_size(); ++i) {
    const auto& [name, type] = inputs.types[i];
    const v1::Tensor& input = request.message.inputs(i);
    absl::StatusOr<Tensor> tensor = Materialise(input, request.input_data[i], type, allocator);
    if (!tensor.ok()) return AboutInput(name, tensor.status());
    if (input.streamed()) assembler.payload_.Add(*tensor);
    assembler.inputs_.push_back({name, *std::move(tensor)});
  }
  RETURN_IF_ERROR(assembler.Append(request.payload));
  return assembler;
}

absl::StatusOr<std::vector<NamedTensor>> InputAssembler::Finish() && {
  RETURN_IF_ERROR(CheckPayloadLength(payload_.remaining()));
  for (const auto& [name, tensor] : inputs_) RETURN_IF_ERROR(AboutInput(name, CheckBools(tensor)));
  return std::move(inputs_);
}

absl::Status EncodeOutputs(absl::Span<const Output> outputs, bool readable,
                           v1::ExecuteResponse& response) {
  int64_t room = kMostReadableValuesInReply;
  for (const Output& output : outputs) {
    const Tensor& tensor = output.tensor;
    const TensorType type = tensor.type();
    v1::Tensor& message = *response.add_outputs();
    EncodeStreamed(output.name, type, message);
    if (!readable) continue;
    if (const std::string obstacle = WhyNotReadable(tensor, room); !obstacle.empty()) {
      if (response.notes_size() < kMostNotes) {
        response.add_notes(absl::StrCat("output ", Quoted(output.name),
                                        " comes as bytes in `data`, since ", obstacle));
      }
      continue;
    }

    room -= ValueCount(type);
    message.set_streamed(false);
    RETURN_IF_ERROR(IsExact(type.dtype) ? EncodeValues(tensor, *message.mutable_ints())
                                        : EncodeValues(tensor, *message.mutable_floats()));
  }
  return absl::OkStatus();
}

}  // namespace tensorops::wire
