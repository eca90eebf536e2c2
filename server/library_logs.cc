#include "server/library_logs.h"

#include "server/base/log.h"

// Newer releases of both libraries log through Abseil, and older ones each have a hook.
#ifdef TENSOROPS_HAS_ABSL_LOG
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#else
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#endif

namespace tensorops::server {
namespace {

void LogForLibrary(absl::string_view text) {
  Log(LogLevel::kWarning, "a library reported an error", {{"error", text}});
}

}  // namespace

#ifdef TENSOROPS_HAS_ABSL_LOG
void CaptureLibraryLogs() {
  class Sink final : public absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      if (entry.log_severity() >= absl::LogSeverity::kError) LogForLibrary(entry.text_message());
    }
  };
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new Sink());
}
#else
void CaptureLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* line) { LogForLibrary(line->message); });
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel, const char*, int,
                                     const std::string& text) { LogForLibrary(text); });
}
#endif

}  // namespace tensorops::server
