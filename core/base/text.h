// Users' text, made safe to show.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace tensorops {

// `at`, moved back to where UTF-8 text can be cut.
size_t CharacterStart(absl::string_view text, size_t at);

// For a message: in quotes, escaped, and cut short if it is very long.
std::string Quoted(absl::string_view text);

// A JSON string, with its quotes. Past `most_bytes`, the text is cut short.
std::string QuoteJson(absl::string_view text, size_t most_bytes = std::string::npos);

}  // namespace tensorops
