#include "server/rpc/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

// 0, or why the address cannot be had.
int TryAddress(const std::string& bytes) {
  sockaddr_storage storage{};
  std::memcpy(&storage, bytes.data(), bytes.size());
  const auto* address = reinterpret_cast<const sockaddr*>(&storage);
  const int probe = socket(storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (probe < 0) return errno;
  const absl::Cleanup close_probe = [probe] { close(probe); };
  if (storage.ss_family == AF_UNIX) {
    // A socket file that nobody listens on was left by a crash, and may be replaced.
    return connect(probe, address, bytes.size()) == 0 || errno == EAGAIN ? EADDRINUSE : 0;
  }
  const int on = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  return bind(probe, address, bytes.size()) == 0 ? 0 : errno;
}

}  // namespace

absl::StatusOr<Address> Address::Resolve(const std::string& text) {
  Address address;
  address.text_ = text;
  if (absl::string_view path = text; absl::ConsumePrefix(&path, "unix:")) {
    absl::ConsumePrefix(&path, "//");
    sockaddr_un local{.sun_family = AF_UNIX};
    if (path.empty() || path.size() >= sizeof(local.sun_path)) {
      return InvalidArgument("the path in ", Quoted(text), " must have 1 to ",
                             sizeof(local.sun_path) - 1, " bytes");
    }
    path.copy(local.sun_path, path.size());
    address.socket_addresses_.emplace_back(reinterpret_cast<const char*>(&local), sizeof(local));
    return address;
  }
  const size_t colon = text.rfind(':');
  uint32_t port = 0;
  if (colon == 0 || colon == std::string::npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return InvalidArgument(Quoted(text), " is neither HOST:PORT nor unix:PATH");
  }
  address.host_ = text.substr(0, colon);
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host_, "["), "]"));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &found)) {
    return InvalidArgument("cannot resolve ", Quoted(host), ": ", gai_strerror(error));
  }
  for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
    address.socket_addresses_.emplace_back(reinterpret_cast<const char*>(next->ai_addr),
                                           next->ai_addrlen);
  }
  freeaddrinfo(found);
  return address;
}

absl::Status Address::CheckFree() const {
  for (const std::string& bytes : socket_addresses_) {
    const int error = TryAddress(bytes);
    // A host may list IPv6 addresses where IPv6 is turned off.
    if (error == 0 || error == EAFNOSUPPORT) continue;
    if (error == EADDRNOTAVAIL && socket_addresses_.size() > 1) continue;
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", text_, ": ", std::generic_category().message(error)));
  }
  return absl::OkStatus();
}

std::string Address::Bound(int port) const {
  return host_.empty() ? text_ : absl::StrCat(host_, ":", port);
}

}  // namespace tensorops::server
