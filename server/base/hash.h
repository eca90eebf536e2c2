// XXH3, for checksums and fingerprints. Its values are part of the storage format.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace tensorops::server {

using Bytes = absl::Span<const std::byte>;

inline Bytes AsBytes(absl::string_view text) {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}

template <typename T>
Bytes BytesOf(absl::Span<T> values) {
  return {reinterpret_cast<const std::byte*>(values.data()), values.size() * sizeof(T)};
}

struct Hash128 {
  uint64_t low = 0;
  uint64_t high = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 of the comparison for a pointer.
  friend auto operator<=>(const Hash128&, const Hash128&) = default;

  template <typename State>
  friend State AbslHashValue(State state, const Hash128& hash) {
    return State::combine(std::move(state), hash.low, hash.high);
  }
};

uint64_t Hash(Bytes bytes, uint64_t seed = 0);
Hash128 WideHash(Bytes bytes);

// The hash of everything added, however it was cut up.
class Hasher {
 public:
  Hasher();
  Hasher(Hasher&&) noexcept;
  Hasher& operator=(Hasher&&) noexcept;
  ~Hasher();

  void Add(Bytes bytes);
  uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tensorops::server
