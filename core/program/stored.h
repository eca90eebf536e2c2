// What servers and clients agree on about stored tensors. It needs no protobuf.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "core/base/text.h"
#include "core/program/program.h"

namespace tensorops {

using Version = uint64_t;
inline constexpr Version kAbsent = 0;

using Versions = absl::InlinedVector<std::pair<Name, Version>, 1>;

// What a request says about stored tensors, besides its program. service.proto explains each field.
struct RequestOptions {
  std::string request_id;
  Versions if_versions;
  bool ephemeral = false;
  absl::Duration resent_after;
};

struct Listing {
  Name name;
  TensorType type;
  Version version = kAbsent;
  bool ephemeral = false;
  Attributes attributes;
};

// Of one tensor's attributes.
inline constexpr int64_t kMaxAttributeBytes = 64 << 10;

inline int64_t BytesIn(const Attributes& attributes) {
  size_t bytes = 0;
  for (const auto& [key, value] : attributes) bytes += key.size() + value.size();
  return static_cast<int64_t>(bytes);
}

inline absl::Status CheckAttributeBytes(const Attributes& attributes) {
  if (BytesIn(attributes) <= kMaxAttributeBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the attributes would have ",
                                                   BytesIn(attributes), " bytes, but the limit is ",
                                                   kMaxAttributeBytes));
}

inline absl::Status CheckStoredName(absl::string_view field, const Name& name) {
  constexpr size_t kMaxNameBytes = 1024;
  if (!IsStored(name) || name.size() == 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(field, " has ", Quoted(name),
                     ", but a stored tensor's name is \"@\" and at least one more character"));
  }
  if (name.size() <= kMaxNameBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(field, " has a name of ", name.size(),
                                                   " bytes, but the limit is ", kMaxNameBytes));
}

}  // namespace tensorops
