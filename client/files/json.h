// JSON text, to and from messages.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"

namespace tensorops::files {

// Parses protobuf's JSON form, in UTF-8 with or without a byte-order mark. An unknown field is
// refused.
absl::Status ParseJson(absl::string_view text, google::protobuf::Message& message);

// Formats the message on one line, with the field names of the .proto files.
std::string ToJson(const google::protobuf::Message& message);

}  // namespace tensorops::files
