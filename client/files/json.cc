#include "client/files/json.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace tensorops::files {
namespace {

// Rewrites a syntax error to give its line number. Older protobuf gives none, but follows the error
// with an excerpt of `text` and a line whose "^" points into that.
std::string WithLine(const std::string& error, absl::string_view text) {
  const size_t first = error.find('\n');
  const size_t last = error.rfind('\n');
  if (first == last || error.back() != '^') return error;
  const size_t excerpt = text.find(error.substr(first + 1, last - first - 1));
  if (excerpt == absl::string_view::npos) return error.substr(0, first);
  const size_t at = std::min(excerpt + error.size() - last - 2, text.size());
  const absl::string_view rest = text.substr(at, 20);
  return absl::StrCat("line ", 1 + std::ranges::count(text.substr(0, at), '\n'), ", at ",
                      Quoted(rest.substr(0, rest.find_first_of("\r\n"))), ": ",
                      error.substr(0, first),
                      " (JSON has no comments, and NaN and Infinity go in quotes)");
}

}  // namespace

absl::Status ParseJson(absl::string_view text, google::protobuf::Message& message) {
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  if (absl::StrContains(text, '\0')) {
    return InvalidArgument("it is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  }
  if (absl::StripAsciiWhitespace(text).empty()) return InvalidArgument("it is empty");
  const auto status = google::protobuf::util::JsonStringToMessage(std::string(text), &message);
  if (status.ok()) return absl::OkStatus();
  return InvalidArgument(WithLine(std::string(status.message()), text));
}

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  // Only messages with unresolved Any fields or durations of millennia can fail.
  std::ignore = google::protobuf::util::MessageToJsonString(message, &text, options);
  return text;
}

}  // namespace tensorops::files
