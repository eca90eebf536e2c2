#include "client/shards/table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

constexpr int64_t kLabelFormat = 1;

// A label is a vector of i64: these, and then the shape.
enum Field : uint8_t { kFormat, kShard, kCount, kCreation, kFirstVersion, kDtype, kShape };

}  // namespace

Name RowsName(absl::string_view name) {
  return absl::StrCat("@.shard-rows/", absl::StripPrefix(name, "@"));
}

Name LabelName(absl::string_view name) {
  return absl::StrCat("@.shard-label/", absl::StripPrefix(name, "@"));
}

Dims SplitShape(DimSpan shape) {
  return shape.empty() ? Dims{1} : Dims(shape.begin(), shape.end());
}

Range RowsOf(DimSpan shape, int shard, int count) {
  return Range::Part(shape.empty() ? 1 : shape[0], shard, count);
}

int64_t Label::CreationOf(absl::string_view request_id) {
  // FNV-1a, because the standard hashes differ from one build or process to the next.
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : request_id) hash = (hash ^ byte) * 0x100000001b3;
  return static_cast<int64_t>(hash);
}

absl::StatusOr<Tensor> Label::Encode() const {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate({Dtype::kI64, {kShape + std::ssize(type.shape)}},
                                                   DefaultPool()));
  const absl::Span<int64_t> fields = tensor.span<int64_t>();
  fields[kFormat] = kLabelFormat;
  fields[kShard] = shard;
  fields[kCount] = count;
  fields[kCreation] = creation;
  fields[kFirstVersion] = static_cast<int64_t>(first_version);
  fields[kDtype] = std::to_underlying(type.dtype);
  std::ranges::copy(type.shape, fields.begin() + kShape);
  return tensor;
}

std::optional<Label> Label::Decode(const Tensor& tensor) {
  if (tensor.dtype() != Dtype::kI64 || tensor.element_count() < kShape) return std::nullopt;
  const absl::Span<const int64_t> fields = tensor.span<const int64_t>();
  if (fields[kFormat] != kLabelFormat || fields[kDtype] < 1 ||
      fields[kDtype] > std::ssize(kDtypes)) {
    return std::nullopt;
  }
  const TensorType type{static_cast<Dtype>(fields[kDtype]),
                        Dims(fields.begin() + kShape, fields.end())};
  if (!ByteSize(type).ok()) return std::nullopt;
  return Label{fields[kShard], fields[kCount], fields[kCreation],
               static_cast<uint64_t>(fields[kFirstVersion]), type};
}

}  // namespace tensorops::shards
