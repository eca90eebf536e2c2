// The open calls, and which new ones are let in.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "server/rpc/handler.h"
#include "server/rpc/tokens.h"

namespace tensorops::server {

class Stream;

class Dispatcher {
 public:
  Dispatcher(Service& service, Tokens tokens) : service_(service), tokens_(std::move(tokens)) {}

  Service& service() const { return service_; }
  const Tokens& tokens() const { return tokens_; }

  // Null if there is none.
  static const Method* FindMethod(absl::string_view path);

  // At the limit, it ends an idle stream to make room, or else is RESOURCE_EXHAUSTED. Calls that
  // need no token are counted apart, so that neither kind can shut the other out.
  absl::Status Add(Stream& stream, const Method& method);
  void Remove(Stream& stream, const Method& method);

  // Ticks every open call, and returns how many there are.
  int64_t Tick();

  // Ends calls that may be receiving a message: all of them, or else the newer half of those that
  // are sending nothing.
  void ShedReceivers(bool all);

  // Count every Stream, whether its call has started or not.
  void OnCreated();
  void OnDestroyed();
  void AwaitAllDestroyed();

 private:
  Service& service_;
  const Tokens tokens_;
  absl::Mutex mutex_;
  std::array<absl::flat_hash_set<Stream*>, 2> open_ ABSL_GUARDED_BY(mutex_);  // By Access.
  int64_t alive_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorops::server
