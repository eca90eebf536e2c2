// gRPC and protobuf write lines of their own to stderr, some of them at any peer's bidding.
#pragma once

namespace tensorops::server {

// Sends their errors through the server's log, to get its format and its limit on lines.
void CaptureLibraryLogs();

}  // namespace tensorops::server
