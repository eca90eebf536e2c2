// Shorthand for making and passing on absl::Status. For .cc files: the macros have no prefix.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "core/base/failure.h"
#include "core/base/text.h"

#define RETURN_IF_ERROR(expression)                                      \
  do {                                                                   \
    if (absl::Status status_ = (expression); !status_.ok()) [[unlikely]] \
      return status_;                                                    \
  } while (false)

#define TENSOROPS_JOIN_(a, b) a##b
#define TENSOROPS_JOIN(a, b) TENSOROPS_JOIN_(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `declaration` is not an expression.
#define TENSOROPS_ASSIGN_OR_RETURN(result, declaration, ...) \
  auto result = (__VA_ARGS__);                               \
  if (!result.ok()) [[unlikely]]                             \
    return std::move(result).status();                       \
  declaration = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(declaration, ...) \
  TENSOROPS_ASSIGN_OR_RETURN(TENSOROPS_JOIN(result_, __LINE__), declaration, __VA_ARGS__)

namespace tensorops {

template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status InvalidArgument(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status OutOfMemory(const Pieces&... pieces) {
  return WithCause(Cause::kMemory, absl::ResourceExhaustedError(absl::StrCat(pieces...)));
}

// Puts "context: " before the message, and keeps the code and payloads.
absl::Status WithContext(absl::string_view context, const absl::Status& status);

// Puts "step 2 (take): " before the message, in place of what an earlier call put there.
absl::Status WithStepPrefix(size_t step, absl::string_view operation, const absl::Status& status);

// Marks a failure whose cause passes, such as overload.
absl::Status RetryLater(absl::Status status);
bool IsRetryLater(const absl::Status& status);

}  // namespace tensorops
