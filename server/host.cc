#include "server/host.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace tensorops::server {
namespace {

namespace fs = std::filesystem;

// A limit on any ancestor applies too. An unlimited group's file says "max", which is no number.
int64_t LeastLimit(const fs::path& mount, fs::path group, const char* file_name, int64_t least) {
  for (group = group.relative_path();; group = group.parent_path()) {
    std::ifstream file(mount / group / file_name);
    if (int64_t limit = 0; file >> limit) least = std::min(least, limit);
    if (group.empty()) return least;
  }
}

}  // namespace

int64_t AvailableMemory() {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  const fs::path mount = "/sys/fs/cgroup";
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "ID:CONTROLLERS:PATH", with no controllers in version 2.
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    if (parts[1].empty()) bytes = LeastLimit(mount, parts[2], "memory.max", bytes);
    if (parts[1] == "memory") {
      bytes = LeastLimit(mount / "memory", parts[2], "memory.limit_in_bytes", bytes);
    }
  }
  return bytes;
}

void RaiseFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

fs::path DefaultDataDir() {
  // The XDG specification says to ignore a relative path.
  const char* const xdg = std::getenv("XDG_DATA_HOME");
  if (xdg != nullptr && xdg[0] == '/') return fs::path(xdg) / "tensorops";
  const char* const home = std::getenv("HOME");
  return home != nullptr && home[0] != '\0' ? fs::path(home) / ".local/share/tensorops" : "";
}

}  // namespace tensorops::server
