#include "client/cli/progress.h"

#include <unistd.h>

#include <cstdio>
#include <format>

#include "client/cli/terminal.h"

namespace tensorops::cli {

Progress::Progress(absl::string_view label)
    : label_(Printable(label.substr(0, 20))), terminal_(isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() {
  if (last_shown_ != start_) std::fputs("\r\x1b[K", stderr);
}

void Progress::Show(int64_t done, int64_t total) {
  constexpr int kWidth = 20;
  const absl::Time now = absl::Now();
  if (!terminal_ || total == 0 || now - last_shown_ < absl::Milliseconds(100)) return;
  last_shown_ = now;
  const double part = static_cast<double>(done) / static_cast<double>(total);
  const std::string line =
      std::format("\r{} [{:<{}}] {:3.0f}% of {}, {}/s\x1b[K", label_,
                  std::string(static_cast<size_t>(part * kWidth), '#'), kWidth, 100 * part,
                  FormatBytes(static_cast<double>(total)),
                  FormatBytes(static_cast<double>(done) / absl::ToDoubleSeconds(now - start_)));
  // A bar that cannot be drawn must not fail the transfer, as std::print would by throwing.
  std::fputs(line.c_str(), stderr);
}

void Progress::Track(client::Input& input) {
  if (!terminal_) return;
  to_send_ += input.tensor.byte_size();
  input.load = [this, original = input](const Tensor& part) {
    // A retry sends everything again, so the count starts over once it has reached the total.
    sent_ = (sent_ >= to_send_ ? 0 : sent_) + part.byte_size();
    Show(std::min(sent_, to_send_), to_send_);
    return client::Load(original, part);
  };
}

}  // namespace tensorops::cli
