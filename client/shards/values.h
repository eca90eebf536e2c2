// The names of a request that is being split, and what can be done with them in this process.
#pragma once

#include <cstddef>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "client/shards/request.h"
#include "client/shards/view.h"

namespace tensorops::shards {

class Values {
 public:
  // Both must outlive it, as must the names that it is given.
  Values(const ShardedRequest& request, const Tables& tables);

  const Context& context() const { return request_.context; }

  void Define(const Name& name, const Tensor& tensor) {
    values_.insert_or_assign(name, client::Input{.tensor = tensor});
  }
  void Define(const Name& name, View view) { values_.insert_or_assign(name, std::move(view)); }

  // Null if the value is in this process.
  const View* ViewOf(const Name& name) const { return std::get_if<View>(&values_.at(name)); }
  const client::Input& InputOf(const Name& name) const {
    return std::get<client::Input>(values_.at(name));
  }

  // Of a value in this process, or of a view with no elements. It is contiguous, so that what is
  // sent does not depend on how the caller laid it out. Unset for an operand that is left out.
  absl::StatusOr<Tensor> TensorOf(const Name& name);

  // Each takes one step by itself.
  absl::Status Check(const Step& step) const;
  absl::StatusOr<std::vector<Output>> Run(const Step& step);

 private:
  TensorType TypeOf(const Name& name) const;

  const ShardedRequest& request_;
  absl::flat_hash_map<absl::string_view, std::variant<client::Input, View>> values_;
};

}  // namespace tensorops::shards
