// The value of each name in a request that is being split: a tensor in this process, or a view of a
// sharded one.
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
  // The request and the tables must outlive this object, as must the names that are passed to
  // Define.
  Values(const ShardedRequest& request, const Tables& tables);

  const Context& context() const { return request_.context; }

  void Define(const Name& name, const Tensor& tensor) {
    values_.insert_or_assign(name, client::Input{.tensor = tensor});
  }
  void Define(const Name& name, View view) { values_.insert_or_assign(name, std::move(view)); }

  // Returns null if the value is a tensor in this process.
  const View* ViewOf(const Name& name) const { return std::get_if<View>(&values_.at(name)); }
  const client::Input& InputOf(const Name& name) const {
    return std::get<client::Input>(values_.at(name));
  }

  // Returns the tensor of a value in this process, or of a view with no elements. It is contiguous,
  // so that what is sent does not depend on how the caller laid it out. An empty name gives an
  // unset tensor.
  absl::StatusOr<Tensor> TensorOf(const Name& name);

  // These check or run a single step in this process, as a program of its own.
  absl::StatusOr<Plan> PlanOf(const Step& step) const;
  absl::Status Check(const Step& step) const { return PlanOf(step).status(); }
  absl::StatusOr<std::vector<Output>> Run(const Step& step);

 private:
  TensorType TypeOf(const Name& name) const;

  const ShardedRequest& request_;
  absl::flat_hash_map<absl::string_view, std::variant<client::Input, View>> values_;
};

}  // namespace tensorops::shards
