// A progress bar for a transfer, on standard error if that is a terminal.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/clock.h"
#include "client/cpp/input.h"

namespace tensorops::cli {

// The bar appears only once a transfer has taken a moment, and is erased when it is destroyed.
class Progress {
 public:
  explicit Progress(absl::string_view label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void Show(int64_t done, int64_t total);

  // Makes the bar advance as `input` is sent. The bar must outlive the call that sends it.
  void Track(client::Input& input);

 private:
  const std::string label_;
  const bool terminal_;
  const absl::Time start_ = absl::Now();
  absl::Time last_shown_ = start_;
  int64_t sent_ = 0;
  int64_t to_send_ = 0;
};

}  // namespace tensorops::cli
