// The server's log, on stderr. Each message is one line, whatever text it holds.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace tensorops::server {

enum class LogLevel : uint8_t { kInfo, kWarning, kError };
enum class LogFormat : uint8_t { kText, kJson };

// Call it before any thread logs. Messages below `least` are dropped.
void ConfigureLog(LogFormat format, LogLevel least);

struct LogField {
  absl::string_view key;
  absl::string_view value;
};

void Log(LogLevel level, absl::string_view message, std::initializer_list<LogField> fields = {});

}  // namespace tensorops::server
