// Keeps the process's resident memory within the limit, plus 10%, plus 100 MiB.
//
// The pool cannot count a message until gRPC has received all of it, and gRPC reads as much as the
// peers send. Its ResourceQuota is no remedy: that counts read-ahead that was never touched, closes
// connections once it is full, and in 1.51 can crash while it reclaims. So this measures the
// process, and sheds calls instead.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "server/rpc/dispatcher.h"

namespace tensorops::server {

// About how much gRPC's buffers can take, before calls are shed.
int64_t TransportAllowance(const Service& service);

class MemoryWatch {
 public:
  explicit MemoryWatch(Dispatcher& dispatcher);
  ~MemoryWatch();

 private:
  void Watch();
  int64_t Room() const;
  void Relieve();

  Dispatcher& dispatcher_;
  const MemoryPool& pool_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace tensorops::server
