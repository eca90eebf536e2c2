#include "client/shards/request.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

constexpr char kRule[] = "on sharded tensors a request is several independent reads, or one write";

template <typename... Operations>
bool IsOneOf(const Step& step) {
  return (std::holds_alternative<Operations>(step.operation) || ...);
}

class Classifier {
 public:
  explicit Classifier(const Program& program) : program_(program) {}

  absl::StatusOr<StepKind> Add(const Step& step) {
    const Signature signature = SignatureOf(step);
    ASSIGN_OR_RETURN(const bool sharded, UsesShards(step, signature));
    const bool writes = std::ranges::any_of(step.results, IsStored);
    if (IsOneOf<Append, Resize>(step) && (sharded || writes)) {
      return InvalidArgument("a sharded tensor cannot change its length: overwrite it whole");
    }
    if (writes && &step != &program_.steps.back()) {
      return InvalidArgument("it writes, and another step follows, but ", kRule);
    }
    if (writes && (reads_ || !program_.outputs.empty())) {
      return InvalidArgument("it writes in a request that also reads, but ", kRule);
    }
    if (writes && !sharded && step.results.size() > 1) {
      return InvalidArgument("it has several results and stores one, but ", kRule);
    }
    if (!sharded) return writes ? StepKind::kCreate : StepKind::kLocal;
    ASSIGN_OR_RETURN(const StepKind kind, IsOneOf<Map>(step) ? KindOfMap(step, signature, writes)
                                          : writes           ? KindOfWrite(step, signature)
                                                             : KindOfRead(step, signature));
    reads_ |= kind == StepKind::kRead;
    if (&step != &program_.steps.back()) {
      for (const Name& name : step.results) kinds_.emplace(name, kind);
    }
    return kind;
  }

 private:
  StepKind KindOfName(const Name& name) const {
    if (IsStored(name)) return StepKind::kView;
    const auto found = kinds_.find(name);
    return found == kinds_.end() ? StepKind::kLocal : found->second;
  }

  absl::StatusOr<bool> UsesShards(const Step& step, const Signature& signature) const {
    bool sharded = false;
    for (const Operand& operand : signature.operands) {
      const StepKind kind = KindOfName(operand.name);
      if (kind == StepKind::kLocal) continue;
      if (kind != StepKind::kView) {
        return InvalidArgument(operand.field, " names ", Quoted(operand.name),
                               ", which an earlier step reads from the shards, but ", kRule);
      }
      const bool first = &operand == signature.operands.data() && !IsOneOf<Fill>(step);
      if (!first && operand.use != Use::kUpdate && !IsOneOf<Map>(step)) {
        return InvalidArgument(operand.field, " names ", Quoted(operand.name),
                               ", which is sharded, but must be sent with the request");
      }
      sharded = true;
    }
    return sharded;
  }

  absl::StatusOr<StepKind> KindOfRead(const Step& step, const Signature& signature) const {
    if (IsOneOf<Slice, DynamicSlice, Subview, Copy>(step)) return StepKind::kView;
    if (IsOneOf<Take, Gather, LinearGather, DenseGather, Bag, FilterByMask>(step)) {
      return StepKind::kRead;
    }
    if (signature.operands.front().use == Use::kUpdate) return NotInPlace();
    // A reshape that nothing uses is how a client asserts a tensor's size.
    const auto is_output = [&](const Name& name) {
      return std::ranges::contains(program_.outputs, name);
    };
    if (IsOneOf<Reshape>(step) && &step != &program_.steps.back() &&
        std::ranges::none_of(step.results, is_output)) {
      return StepKind::kUnused;
    }
    return NotOnShards();
  }

  absl::StatusOr<StepKind> KindOfMap(const Step& step, const Signature& signature,
                                     bool writes) const {
    const Name* sharded = nullptr;
    for (const Operand& operand : signature.operands) {
      if (KindOfName(operand.name) == StepKind::kLocal) continue;
      if (sharded != nullptr && *sharded != operand.name) {
        return InvalidArgument("operands names ", Quoted(*sharded), " and ", Quoted(operand.name),
                               ", but only one may be sharded: send the other with the request");
      }
      sharded = &operand.name;
    }
    if (signature.results > 1) {
      return InvalidArgument("it has ", signature.results,
                             " results, but on a sharded tensor it may have only one");
    }
    if (!writes) return StepKind::kRead;
    if (!UpdatesInPlace(step, signature, 0)) return StoresWhatItReads();
    return StepKind::kUpdate;
  }

  static absl::StatusOr<StepKind> KindOfWrite(const Step& step, const Signature& signature) {
    if (signature.operands.front().use != Use::kUpdate) return StoresWhatItReads();
    if (!IsOneOf<Put, Scatter, DenseScatter, LinearScatter, UpdateSlice, DynamicUpdateSlice,
                 UpdateSubview>(step)) {
      return NotOnShards();
    }
    for (size_t i = 0; i < std::min(step.results.size(), signature.results); ++i) {
      const Name& name = step.results[i];
      if (!IsStored(name) || name != signature.operands[i].name) return NotInPlace();
    }
    const auto* dense = std::get_if<DenseScatter>(&step.operation);
    if (dense != nullptr && !dense->init_value.empty()) {
      return InvalidArgument("init_value is not available on a sharded tensor");
    }
    return StepKind::kUpdate;
  }

  static absl::Status NotOnShards() {
    return InvalidArgument("this operation does not run on a sharded tensor: take or slice the ",
                           "rows, and apply it to those in another request");
  }

  static absl::Status StoresWhatItReads() {
    return InvalidArgument("it stores what it reads from a sharded tensor, but ", kRule);
  }

  static absl::Status NotInPlace() {
    return InvalidArgument("a sharded tensor is updated only in place: results must name it");
  }

  const Program& program_;
  absl::flat_hash_map<absl::string_view, StepKind> kinds_;
  bool reads_ = false;
};

}  // namespace

absl::StatusOr<StepKinds> StepKindsOf(const ShardedRequest& request) {
  const Program& program = request.program;
  if (!program.attributes.empty()) {
    return InvalidArgument("attributes are not available on sharded tensors");
  }
  Classifier classifier(program);
  StepKinds kinds;
  for (const Step& step : program.steps) {
    const absl::StatusOr<StepKind> kind = classifier.Add(step);
    if (!kind.ok()) return WithStepContext(program, kinds.size(), kind.status());
    kinds.push_back(*kind);
  }
  // The only version check allowed is a create's for 0, since the first shard can decide by itself
  // whether a name is free.
  const bool creates = !kinds.empty() && kinds.back() == StepKind::kCreate;
  if (request.options.if_versions.empty() ||
      (creates && request.options.if_versions == Versions{{program.steps.back().results[0], 0}})) {
    return kinds;
  }
  return RefuseVersions();
}

absl::Status RefuseVersions() {
  return WithCause(
      Cause::kVersionsOnShards,
      InvalidArgument("if_versions is not available on sharded tensors, since no version can ",
                      "be checked on several shards at once; only a create may ask for 0"));
}

Names AllStoredNames(const Program& program) {
  auto [names, written] = StoredNamesOf(program);
  names.append_range(written);
  return std::move(names);
}

absl::Status WithStepContext(const Program& program, size_t step, const absl::Status& status) {
  return WithStepPrefix(step, SignatureOf(program.steps[step]).operation, status);
}

}  // namespace tensorops::shards
