#include "core/base/numbered_id.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tensorops {
namespace {

constexpr absl::string_view kIdPrefix = "tensorops/";

}  // namespace

std::optional<NumberedId> NumberedId::Parse(absl::string_view text) {
  if (!absl::ConsumePrefix(&text, kIdPrefix)) return std::nullopt;
  std::array<absl::string_view, 4> parts;
  for (absl::string_view& part : parts) {
    part = text.substr(0, text.find('/'));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  NumberedId id{.writer = parts[0]};
  if (id.writer.empty() || !absl::SimpleAtoi(parts[1], &id.birth_micros) ||
      !absl::SimpleAtoi(parts[2], &id.number) ||
      !absl::SimpleAtoi(parts[3], &id.first_unanswered) || id.first_unanswered > id.number) {
    return std::nullopt;
  }
  return id;
}

std::string NumberedId::ToString() const {
  return absl::StrCat(kIdPrefix, writer, "/", birth_micros, "/", number, "/", first_unanswered);
}

}  // namespace tensorops
