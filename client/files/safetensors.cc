#include "client/files/safetensors.h"

#include <google/protobuf/struct.pb.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "client/files/json.h"
#include "core/base/status.h"

namespace tensorops::files {
namespace {

using google::protobuf::Value;

constexpr uint64_t kMaxJsonHeaderBytes = 100'000'000;  // The format's own limit.
constexpr char kMetadataKey[] = "__metadata__";

const Value& Member(const Value& object, const std::string& key) {
  const auto found = object.struct_value().fields().find(key);
  return found == object.struct_value().fields().end() ? Value::default_instance() : found->second;
}

absl::StatusOr<Dims> Sizes(const Value& object, const std::string& key) {
  const Value& list = Member(object, key);
  if (!list.has_list_value()) return InvalidArgument("it has no list ", Quoted(key));
  Dims sizes;
  for (const Value& item : list.list_value().values()) {
    const double number = item.number_value();
    if (item.kind_case() != Value::kNumberValue || number != std::trunc(number) || number < 0 ||
        number >= 0x1p53) {
      return InvalidArgument(Quoted(key), " must hold whole numbers from 0 to 2^53");
    }
    sizes.push_back(static_cast<int64_t>(number));
  }
  return sizes;
}

absl::StatusOr<Entry> ReadEntry(const std::string& key, const Value& value, int64_t start) {
  const std::string dtype_name = Member(value, "dtype").string_value();
  const std::optional<Dtype> dtype = DtypeNamed(absl::AsciiStrToLower(dtype_name));
  ASSIGN_OR_RETURN(const Dims shape, Sizes(value, "shape"));
  ASSIGN_OR_RETURN(const Dims range, Sizes(value, "data_offsets"));
  if (range.size() != 2 || range[1] < range[0]) {
    return InvalidArgument("data_offsets is ", ToString(range), ", but must be a start and an end");
  }
  if (!dtype) {
    return Entry{.key = key,
                 .type = {Dtype::kU8, {range[1] - range[0]}},
                 .offset = start + range[0],
                 .supported = InvalidArgument("tensor ", Quoted(key), ": dtype ",
                                              Quoted(dtype_name), " is not supported")};
  }
  const TensorType type{*dtype, shape};
  ASSIGN_OR_RETURN(const int64_t size, ByteSize(type));
  if (range[1] - range[0] != size) {
    return InvalidArgument("data_offsets is ", ToString(range), ", but ", ToString(type), " needs ",
                           size, " bytes");
  }
  return Entry{key, type, start + range[0]};
}

}  // namespace

std::optional<SafetensorsPath> SafetensorsPath::Parse(absl::string_view path) {
  constexpr std::string_view kBeforeKey = ".safetensors:";
  const size_t found = absl::AsciiStrToLower(absl::StrCat(path, ":")).find(kBeforeKey);
  if (found == std::string::npos) return std::nullopt;
  const size_t key = found + kBeforeKey.size();
  if (key > path.size()) return SafetensorsPath{std::string(path)};
  return SafetensorsPath{std::string(path.substr(0, key - 1)), std::string(path.substr(key))};
}

bool IsSafetensors(absl::string_view file) {
  return file.size() > 8 && file[7] == '\0' && file[8] == '{';
}

absl::StatusOr<std::vector<Entry>> ReadSafetensorsHeader(absl::string_view file) {
  if (!IsSafetensors(file)) return InvalidArgument("it is not a .safetensors file");
  uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof(length));
  if (length > file.size() - 8) return InvalidArgument("it ends inside its .safetensors header");
  if (length > kMaxJsonHeaderBytes) {
    return InvalidArgument("its header is past the limit of ", kMaxJsonHeaderBytes, " bytes");
  }
  google::protobuf::Struct header;
  if (const absl::Status status = ParseJson(file.substr(8, length), header); !status.ok()) {
    return WithContext("its .safetensors header is malformed", status);
  }

  auto end = static_cast<int64_t>(8 + length);
  std::vector<Entry> entries;
  for (const auto& member : header.fields()) {
    if (member.first == kMetadataKey) continue;
    absl::StatusOr<Entry> entry = ReadEntry(member.first, member.second, end);
    if (!entry.ok()) return WithContext("tensor " + Quoted(member.first), entry.status());
    entries.push_back(*std::move(entry));
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::tuple<int64_t, bool, const std::string&>(
        entry.offset, ElementCount(entry.type.shape) > 0, entry.key);
  });
  for (const Entry& entry : entries) {
    if (entry.offset != end) {
      return InvalidArgument("tensor ", Quoted(entry.key), " overlaps another, or follows a gap");
    }
    end += *ByteSize(entry.type);
  }
  if (end == std::ssize(file)) return entries;
  return InvalidArgument(end > std::ssize(file) ? "it is cut short" : "it is too long",
                         ": its tensors end at byte ", end, ", and the file at ", file.size());
}

absl::StatusOr<std::string> SafetensorsHeader(absl::Span<const NamedType> tensors) {
  std::vector<std::string> members;
  std::set<Name> taken = {kMetadataKey};
  int64_t offset = 0;
  for (const auto& [name, type] : tensors) {
    if (type.dtype == Dtype::kC128) {
      return InvalidArgument(".safetensors cannot hold c128, the dtype of ", name, ": use .npy");
    }
    if (!taken.insert(name).second) return InvalidArgument("the key ", Quoted(name), " is taken");
    const int64_t end = offset + *ByteSize(type);
    members.push_back(absl::StrCat(QuoteJson(name), R"(:{"dtype":")",
                                   absl::AsciiStrToUpper(NameOf(type.dtype)), R"(","shape":[)",
                                   absl::StrJoin(type.shape, ","), R"(],"data_offsets":[)", offset,
                                   ",", end, "]}"));
    offset = end;
  }
  std::string json = absl::StrCat("{", absl::StrJoin(members, ","), "}");
  json.append(-json.size() % 8, ' ');
  const uint64_t length = json.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + json;
}

}  // namespace tensorops::files
