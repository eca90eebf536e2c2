#include "server/disk/entries.h"

#include <cstring>
#include <iterator>
#include <type_traits>
#include <utility>

#include "core/base/status.h"
#include "core/engines/vector/move.h"

namespace tensorops::server {
namespace {

constexpr size_t kWordBytes = 8;

// A call for each run this short would cost more than copying it twice.
constexpr int64_t kMostGatheredRunBytes = 128;

size_t PaddingAfter(size_t bytes) { return -bytes % kWordBytes; }

template <typename T>
Bytes BytesOfOne(const T& value) {
  return BytesOf(absl::MakeSpan(&value, 1));
}

void PutPadding(size_t after, ByteSink sink) {
  sink(BytesOfOne(uint64_t{0}).first(PaddingAfter(after)));
}

template <typename Field>
void PutField(const Field& field, ByteSink sink) {
  if constexpr (std::is_integral_v<Field>) {
    static_assert(sizeof(Field) == kWordBytes);
    sink(BytesOfOne(field));
  } else {
    const Bytes bytes = BytesOf(absl::MakeConstSpan(field));
    PutField(uint64_t{bytes.size()}, sink);
    sink(bytes);
    PutPadding(bytes.size(), sink);
  }
}

template <typename Field>
bool TakeField(Bytes& bytes, Field& field) {
  if constexpr (std::is_integral_v<Field>) {
    if (bytes.size() < kWordBytes) return false;
    std::memcpy(&field, bytes.data(), kWordBytes);
    bytes.remove_prefix(kWordBytes);
  } else {
    using Element = const std::iter_value_t<decltype(field.data())>;
    uint64_t size = 0;
    if (!TakeField(bytes, size) || size > bytes.size() || size % sizeof(Element) != 0) return false;
    const absl::Span<Element> elements(reinterpret_cast<Element*>(bytes.data()),
                                       size / sizeof(Element));
    if constexpr (std::is_same_v<Field, absl::Span<Element>>) {
      field = elements;
    } else {
      field = Field(elements.begin(), elements.end());
    }
    bytes = bytes.subspan(size).subspan(std::min(PaddingAfter(size), bytes.size() - size));
  }
  return true;
}

// Unset if there is no such type.
template <size_t kIndex = 0>
std::optional<Entry> EntryOfType(uint64_t type) {
  if constexpr (kIndex == std::variant_size_v<Entry>) {
    return std::nullopt;
  } else {
    return type == kIndex + 1 ? Entry(std::in_place_index<kIndex>) : EntryOfType<kIndex + 1>(type);
  }
}

}  // namespace

void AppendEntry(const Entry& entry, std::string& bytes) {
  const auto sink = [&](Bytes more) {
    bytes.append(reinterpret_cast<const char*>(more.data()), more.size());
  };
  PutField(uint64_t{entry.index() + 1}, sink);
  PutField(uint64_t{0}, sink);
  const size_t start = bytes.size();
  std::visit(
      [&](const auto& typed) {
        typed.Fields([&](const auto&... fields) { (PutField(fields, sink), ...); });
      },
      entry);
  const uint64_t size = bytes.size() - start;
  std::memcpy(bytes.data() + start - kWordBytes, &size, kWordBytes);
}

absl::Status ForEachEntry(Bytes bytes, const Path& source, EntryVisitor visit) {
  while (!bytes.empty()) {
    uint64_t type = 0;
    Bytes rest;
    if (!TakeField(bytes, type) || !TakeField(bytes, rest))
      return Damaged(source, "an entry is cut short");
    std::optional<Entry> entry = EntryOfType(type);
    if (!entry) {
      return absl::FailedPreconditionError(
          absl::StrCat(source.string(), " has an entry of type ", type,
                       ", which this server does not know; open it with a newer tensorops-server"));
    }
    bool whole = false;
    std::visit(
        [&](auto& typed) {
          typed.Fields([&](auto&... fields) { whole = (TakeField(rest, fields) && ...); });
        },
        *entry);
    if (!whole) return Damaged(source, "an entry lacks a field");
    RETURN_IF_ERROR(visit(*entry));
  }
  return absl::OkStatus();
}

AttributesEntry AttributesEntry::Of(TensorId tensor, const Attributes& attributes) {
  AttributesEntry entry{tensor};
  for (const auto& [key, value] : attributes) {
    entry.sizes.insert(entry.sizes.end(), {key.size(), value.size()});
    absl::StrAppend(&entry.text, key, value);
  }
  return entry;
}

std::optional<Attributes> AttributesEntry::attributes() const {
  Attributes attributes(sizes.size() / 2);
  size_t at = 0;
  for (size_t i = 0; i < 2 * attributes.size(); at += sizes[i++]) {
    if (sizes[i] > text.size() - at) return std::nullopt;
    (i % 2 == 0 ? attributes[i / 2].first : attributes[i / 2].second) = text.substr(at, sizes[i]);
  }
  return attributes;
}

int64_t LivePatch::encoded_size() const {
  const size_t runs = content == nullptr ? 0 : offsets.size() * run_bytes;
  return static_cast<int64_t>((6 + offsets.size()) * kWordBytes + runs + PaddingAfter(runs));
}

void LivePatch::Encode(ByteSink sink) const {
  const uint64_t runs = content == nullptr ? 0 : offsets.size() * run_bytes;
  PutField(uint64_t{Entry(PatchEntry()).index() + 1}, sink);
  PutField(encoded_size() - 2 * kWordBytes, sink);
  PutField(tensor, sink);
  PutField(run_bytes, sink);
  PutField(uint64_t{offsets.size() * kWordBytes}, sink);
  if (shift == 0) sink(BytesOf(offsets));
  for (size_t i = 0; shift != 0 && i < offsets.size(); ++i) PutField(offsets[i] + shift, sink);
  PutField(runs, sink);
  if (runs == 0) return;
  if (run_bytes > kMostGatheredRunBytes) {
    for (const int64_t offset : offsets) sink(Bytes(content + offset + shift, run_bytes));
  } else {
    std::byte gathered[64 * kMostGatheredRunBytes];
    const size_t at_once = sizeof(gathered) / run_bytes;
    for (size_t first = 0; first < offsets.size(); first += at_once) {
      const absl::Span<const int64_t> part = offsets.subspan(first, at_once);
      MoveRuns({gathered, run_bytes},
               {const_cast<std::byte*>(content + shift), 1, part.data(), /*cold=*/true},
               std::ssize(part), run_bytes);
      sink(Bytes(gathered, part.size() * run_bytes));
    }
  }
  PutPadding(runs, sink);
}

}  // namespace tensorops::server
