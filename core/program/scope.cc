#include "core/program/scope.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops {

void Binding::Own(Tensor own) {
  static_cast<Value&>(*this) = Value(std::move(own));
  static_cast<Provenance&>(*this) = {.base = name};
}

absl::Status Binding::Undefined(absl::string_view field) const {
  if (name.empty()) return InvalidArgument(field, " is not given, but must name a tensor");
  if (IsStored(name)) {
    return absl::NotFoundError(
        absl::StrCat(field, " names ", Quoted(name), ", but no such tensor is stored"));
  }
  return InvalidArgument(field, " names ", Quoted(name),
                         ", but that is neither an input nor an earlier result");
}

Inferred Binding::Describe() const {
  if (!tensor) return {Name(name), partial_type};
  Inferred inferred{Name(name), tensor.type()};
  if (base == name) return inferred;
  InferredView& view = inferred.view.emplace(InferredView{Name(base)});
  if (offset_is_known) view.offset = tensor.layout().offset;
  if (strides_are_known) view.strides = tensor.layout().strides;
  view.row_major = view.offset == 0 && view.strides && tensor.layout().IsContiguous();
  return inferred;
}

bool Overlap(const Tensor& a, const Tensor& b) {
  if (!a || !b) return false;
  const Buffer& x = *a.buffer();
  const Buffer& y = *b.buffer();
  const std::less<> before;
  return &x == &y || ((x.borrowed() || y.borrowed()) && before(x.data(), y.data() + y.size()) &&
                      before(y.data(), x.data() + x.size()));
}

void Scope::Reserve(size_t names) { bindings_.reserve(names); }

Binding& Scope::operator[](absl::string_view name) {
  for (Binding& binding : absl::MakeSpan(bindings_).subspan(0, kFewNames)) {
    if (std::equal(name.begin(), name.end(), binding.name.begin(), binding.name.end(),
                   std::equal_to()))
      return binding;
  }
  if (bindings_.size() < kFewNames) return Add(name);
  Binding*& binding = by_name_[name];
  if (binding == nullptr) binding = &Add(name);
  return *binding;
}

Binding& Scope::Add(absl::string_view name) {
  Binding& binding = bindings_.emplace_back(name);
  if (IsStored(name)) {
    binding.needed_until = Binding::kAlwaysNeeded;
    stored_.push_back(&binding);
  }
  return binding;
}

const Binding* Scope::StoredIn(const BufferPtr& buffer) const {
  for (const Binding* binding : stored_) {
    if (binding->tensor.buffer() == buffer) return binding;
  }
  return nullptr;
}

absl::Status Scope::CopyAliases(const Binding& target, size_t step, const Context& context) {
  for (Binding& other : bindings_) {
    if (&other == &target || other.needed_until <= step || !Overlap(other.tensor, target.tensor))
      continue;
    ASSIGN_OR_RETURN(Tensor copy, Clone(other.tensor, context));
    other.Own(std::move(copy));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Scope::ToStore(const Tensor& tensor, bool owned,
                                      const Context& context) const {
  const bool fills_buffer =
      tensor.layout().IsContiguous() && tensor.byte_size() == tensor.buffer()->size();
  if (!owned || !fills_buffer || StoredIn(tensor.buffer()) != nullptr)
    return Clone(tensor, context);
  return Tensor(tensor.type(), tensor.buffer());
}

}  // namespace tensorops
