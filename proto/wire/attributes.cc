#include "proto/wire/attributes.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/status.h"
#include "core/program/stored.h"
#include "proto/wire/messages.h"

namespace tensorops::wire {

absl::StatusOr<Attributes> DecodeAttributes(const AttributeMap& map) {
  Attributes attributes;
  for (const auto& entry : map) attributes.emplace_back(entry.first, entry.second);
  RETURN_IF_ERROR(CheckAttributeBytes(attributes));
  std::ranges::sort(attributes);
  for (const auto& [key, value] : attributes) {
    // The parser would skip a byte order mark and stop at a NUL, which other languages' refuse.
    if (nlohmann::json::accept(value) && !value.contains('\0') && !value.starts_with("\xef"))
      continue;
    return InvalidArgument("the attribute ", Quoted(key), " is ", Quoted(value),
                           ", which is not JSON, or has a number past the range of f64");
  }
  return attributes;
}

void EncodeAttributes(const Attributes& attributes, AttributeMap& map) {
  for (const auto& [key, value] : attributes) map[key] = value;
}

absl::StatusOr<AttributeChange> DecodeAttributeChange(const v1::AttributeChange& message) {
  RETURN_IF_ERROR(RefuseUnknownFields(message));
  RETURN_IF_ERROR(CheckStoredName("attributes", message.name()));
  ASSIGN_OR_RETURN(Attributes set, DecodeAttributes(message.set()));
  return AttributeChange{message.name(),
                         message.clear(),
                         {message.remove().begin(), message.remove().end()},
                         std::move(set)};
}

void EncodeAttributeChange(const AttributeChange& change, v1::AttributeChange& message) {
  message.set_name(change.name);
  message.set_clear(change.clear);
  for (const std::string& key : change.remove) message.add_remove(key);
  EncodeAttributes(change.set, *message.mutable_set());
}

}  // namespace tensorops::wire
