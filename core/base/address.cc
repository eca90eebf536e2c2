#include "core/base/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace tensorops {

bool IsLoopback(absl::string_view address) {
  if (absl::StartsWith(address, "unix:") || absl::StartsWith(address, "unix-abstract:"))
    return true;
  absl::ConsumePrefix(&address, "dns:///");
  const size_t colon = address.rfind(':');
  if (colon == absl::string_view::npos ||
      !std::ranges::all_of(address.substr(colon + 1), absl::ascii_isdigit)) {
    return false;
  }
  absl::string_view host = address.substr(0, colon);
  if (absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]")) {
    in6_addr ip{};
    return inet_pton(AF_INET6, std::string(host).c_str(), &ip) == 1 && IN6_IS_ADDR_LOOPBACK(&ip);
  }
  in_addr ip{};
  if (inet_pton(AF_INET, std::string(host).c_str(), &ip) == 1) return ntohl(ip.s_addr) >> 24 == 127;
  return absl::EqualsIgnoreCase(host, "localhost");
}

}  // namespace tensorops
