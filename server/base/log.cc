#include "server/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"

namespace tensorops::server {
namespace {

constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};

// A longer value is cut, between two UTF-8 characters.
constexpr size_t kMaxValueBytes = 2000;

LogFormat log_format = LogFormat::kText;

spdlog::logger& Logger() {
  static spdlog::logger logger("server", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return logger;
}

// As a JSON string, so that a user's text can neither end the line nor forge a field.
std::string Quoted(absl::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (quoted.size() >= kMaxValueBytes && (code & 0xc0) != 0x80) {
      quoted += "...";
      break;
    }
    if (code < 0x20 || code == 0x7f) {
      absl::StrAppend(&quoted, "\\u", absl::Hex(code, absl::kZeroPad4));
      continue;
    }
    if (c == '"' || c == '\\') quoted.push_back('\\');
    quoted.push_back(c);
  }
  quoted.push_back('"');
  return quoted;
}

}  // namespace

void ConfigureLog(LogFormat format, LogLevel least) {
  log_format = format;
  Logger().set_level(kLevels[static_cast<size_t>(least)]);
  Logger().set_pattern(format == LogFormat::kJson
                           ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})"
                           : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                       spdlog::pattern_time_type::utc);
}

void Log(LogLevel level, absl::string_view message, std::initializer_list<LogField> fields) {
  const bool json = log_format == LogFormat::kJson;
  std::string line = json ? absl::StrCat("\"message\":", Quoted(message)) : std::string(message);
  for (const auto& [key, value] : fields) {
    if (value.empty()) continue;
    absl::StrAppend(&line, json ? ",\"" : " ", key, json ? "\":" : "=", Quoted(value));
  }
  Logger().log(kLevels[static_cast<size_t>(level)], spdlog::string_view_t(line));
}

}  // namespace tensorops::server
