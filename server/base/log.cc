#include "server/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "core/base/text.h"

namespace tensorops::server {
namespace {

constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};

constexpr size_t kMaxValueBytes = 2000;

// So that a flood of bad requests can neither fill a disk nor slow the good ones.
constexpr int kMostWarningsInSecond = 100;

class WarningLimit {
 public:
  // How many warnings were skipped before this one, or nothing if it must be skipped too.
  std::optional<int64_t> Admit() {
    const absl::MutexLock lock(&mutex_);
    const int64_t second = absl::ToUnixSeconds(absl::Now());
    if (std::exchange(second_, second) != second) count_ = 0;
    if (++count_ <= kMostWarningsInSecond) return std::exchange(skipped_, 0);
    ++skipped_;
    return std::nullopt;
  }

 private:
  absl::Mutex mutex_;
  int64_t second_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t count_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t skipped_ ABSL_GUARDED_BY(mutex_) = 0;
};

LogFormat log_format = LogFormat::kText;

spdlog::logger& Logger() {
  static spdlog::logger logger("server", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return logger;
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
  static WarningLimit limit;
  const std::optional<int64_t> skipped = level == LogLevel::kWarning ? limit.Admit() : 0;
  if (!skipped) return;
  const bool json = log_format == LogFormat::kJson;
  std::string line = json ? absl::StrCat("\"message\":", QuoteJson(message)) : std::string(message);
  const auto add = [&](absl::string_view key, absl::string_view value) {
    // In quotes, a user's text can neither end the line nor forge a field.
    absl::StrAppend(&line, json ? ",\"" : " ", key, json ? "\":" : "=",
                    QuoteJson(value, kMaxValueBytes));
  };
  for (const auto& [key, value] : fields) {
    if (!value.empty()) add(key, value);
  }
  if (*skipped > 0) add("lines_skipped", absl::StrCat(*skipped));
  Logger().log(kLevels[static_cast<size_t>(level)], spdlog::string_view_t(line));
}

}  // namespace tensorops::server
