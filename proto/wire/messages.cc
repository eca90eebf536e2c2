#include "proto/wire/messages.h"

#include <algorithm>
#include <string>

#include "core/base/status.h"

namespace tensorops::wire {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2, kFixed32 = 5 };

constexpr uint64_t BytesTag(int field) { return field << 3 | kLengthDelimited; }

constexpr uint64_t kInputTag = BytesTag(v1::ExecuteRequest::kInputsFieldNumber);
constexpr uint64_t kTensorDataTag = BytesTag(v1::Tensor::kDataFieldNumber);
static_assert(kPayloadTag == BytesTag(v1::ExecuteRequest::kDataFieldNumber));
static_assert(kPayloadTag == BytesTag(v1::ExecuteResponse::kDataFieldNumber));

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

// A field's header: its tag, and in `number` its varint value or its length. `size` bytes of the
// field are still to be read.
struct Field {
  uint64_t tag = 0;
  uint64_t number = 0;
  int64_t size = 0;
};

// Reads protobuf's wire format from bytes that are split into pieces. After malformed input, it is
// at its end and not ok().
class FieldReader {
 public:
  explicit FieldReader(const Pieces& pieces) : next_(pieces.data()), left_(TotalSize(pieces)) {}

  bool ok() const { return ok_; }
  int64_t left() const { return left_; }

  // Reads the next field's header. Returns false on malformed input, or if only `end` bytes are
  // left, which marks the end of a nested message.
  bool Next(Field& field, int64_t end = 0) {
    if (left_ <= end) return false;
    field = {.tag = Varint()};
    uint64_t size = 0;
    switch (field.tag & 7) {
      case kVarint:
        field.number = Varint();
        break;
      case kLengthDelimited:
        size = field.number = Varint();
        break;
      case kFixed64:
        size = 8;
        break;
      case kFixed32:
        size = 4;
        break;
      default:
        Fail();
    }
    if (left_ < end || size > static_cast<uint64_t>(left_ - end)) Fail();
    field.size = static_cast<int64_t>(size);
    return ok_;
  }

  // Makes `out` refer to the field's bytes, without copying them. As in protobuf, the last of
  // several occurrences counts.
  void Alias(const Field& field, Pieces& out) {
    out.clear();
    for (int64_t size = field.size; size > 0; size -= std::ssize(out.back())) {
      out.push_back(Take(size));
    }
  }

  void Skip(const Field& field) {
    for (int64_t size = field.size; size > 0;) size -= std::ssize(Take(size));
  }

  void Copy(const Field& field, std::string& out) {
    AppendVarint(field.tag, out);
    const uint64_t type = field.tag & 7;
    if (type == kVarint || type == kLengthDelimited) AppendVarint(field.number, out);
    if (field.size > std::ssize(out)) out.reserve(out.size() + field.size);
    for (int64_t size = field.size; size > 0;) {
      const Bytes piece = Take(size);
      out.append(reinterpret_cast<const char*>(piece.data()), piece.size());
      size -= std::ssize(piece);
    }
  }

 private:
  // Consumes and returns from 1 to `most` contiguous bytes. At least `most` must be left.
  Bytes Take(int64_t most) {
    while (piece_.empty()) piece_ = *next_++;
    const Bytes taken = piece_.subspan(0, most);
    piece_.remove_prefix(taken.size());
    left_ -= std::ssize(taken);
    return taken;
  }

  std::byte TakeByte() {
    while (piece_.empty()) piece_ = *next_++;
    const std::byte taken = piece_.front();
    piece_.remove_prefix(1);
    --left_;
    return taken;
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && left_ > 0; shift += 7) {
      const auto byte = static_cast<uint64_t>(TakeByte());
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    Fail();
    return 0;
  }

  void Fail() {
    ok_ = false;
    left_ = 0;
  }

  const Bytes* next_;
  Bytes piece_;
  int64_t left_;
  bool ok_ = true;
};

// A request's encoded bytes, in three classes that grow by different factors when parsed.
struct Sizes {
  int64_t ints = 0;
  int64_t floats = 0;
  int64_t program = 0;

  // Bounds the memory that parsing takes. A one-byte integer becomes 8 bytes, and 24 while its list
  // is doubling; a two-byte message becomes up to 256. The bytes are also copied twice on their way
  // to the parser.
  int64_t MostMemory() const { return 26 * ints + 5 * floats + 130 * program; }
};

// Counts a request's bytes without copying them, so that one past a limit costs nothing.
Sizes Measure(const Pieces& bytes) {
  Sizes sizes;
  FieldReader reader(bytes);
  int64_t input_end = 0;  // While `in_input`: the bytes that are left after that input.
  bool in_input = false;
  Field field;
  for (int64_t start = reader.left(); reader.Next(field, in_input ? input_end : 0);
       start = reader.left()) {
    const bool enters = !in_input && field.tag == kInputTag;
    if (enters) {
      input_end = reader.left() - field.size;
    } else {
      reader.Skip(field);
    }
    const uint64_t number = in_input ? field.tag >> 3 : 0;
    if (field.tag != (in_input ? kTensorDataTag : kPayloadTag)) {
      (number == v1::Tensor::kIntsFieldNumber     ? sizes.ints
       : number == v1::Tensor::kFloatsFieldNumber ? sizes.floats
                                                  : sizes.program) += start - reader.left();
    }
    in_input = (in_input || enters) && reader.left() > input_end;
  }
  return sizes;
}

// Copies an input's encoding to `out`, except for its `data` field, which `data` then refers to.
void SplitInput(FieldReader& reader, const Field& input, std::string& out, Pieces& data) {
  std::string rest;
  const int64_t end = reader.left() - input.size;
  for (Field field; reader.Next(field, end);) {
    if (field.tag == kTensorDataTag) {
      reader.Alias(field, data);
    } else {
      reader.Copy(field, rest);
    }
  }
  AppendVarint(input.tag, out);
  AppendVarint(rest.size(), out);
  out += rest;
}

template <typename Message>
absl::Status Parse(std::string& encoded, Received<Message>& received) {
  if (!encoded.empty() && encoded == received.encoded) return absl::OkStatus();
  received.changed = true;
  received.encoded.clear();
  if (!received.message.ParseFromString(encoded)) return Malformed(received.message);
  received.encoded.swap(encoded);
  return absl::OkStatus();
}

}  // namespace

absl::Status ParseRequest(const Pieces& bytes, ReceivedRequest& request, ReserveMemory reserve) {
  request.changed = false;
  const Sizes sizes = Measure(bytes);
  if (sizes.program > kMaxProgramBytes) {
    return absl::ResourceExhaustedError(absl::StrCat("the request's steps, names and shapes take ",
                                                     sizes.program, " bytes, but the limit is ",
                                                     kMaxProgramBytes));
  }
  RETURN_IF_ERROR(reserve(sizes.MostMemory()));

  request.payload.clear();
  request.input_data.clear();
  std::string rest;
  rest.reserve(request.encoded.size());
  FieldReader reader(bytes);
  for (Field field; reader.Next(field);) {
    if (field.tag == kPayloadTag) {
      reader.Alias(field, request.payload);
    } else if (field.tag == kInputTag) {
      SplitInput(reader, field, rest, request.input_data.emplace_back());
    } else {
      reader.Copy(field, rest);
    }
  }
  if (!reader.ok()) return Malformed(request.message);
  request.starts_request = !rest.empty();
  return Parse(rest, request);
}

absl::Status ParseResponse(const Pieces& bytes, ReceivedResponse& response) {
  response.changed = false;
  response.payload.clear();
  std::string rest;
  rest.reserve(response.encoded.size());
  FieldReader reader(bytes);
  for (Field field; reader.Next(field);) {
    if (field.tag == kPayloadTag) {
      reader.Alias(field, response.payload);
    } else {
      reader.Copy(field, rest);
    }
  }
  return reader.ok() ? Parse(rest, response) : Malformed(response.message);
}

absl::Status Malformed(const google::protobuf::Message& message) {
  return InvalidArgument("the message is not a valid ", message.GetDescriptor()->name());
}

absl::Status RefuseUnknownFields(const google::protobuf::Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return absl::OkStatus();
  return InvalidArgument(message.GetDescriptor()->name(), " has unknown field number ",
                         unknown.field(0).number(), "; is the client newer than the server?");
}

}  // namespace tensorops::wire
