#include "server/store/reader.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/store/banded_update.h"
#include "server/store/old_bytes.h"

namespace tensorops::server {
namespace {

// A read with more runs than this waits for pending commits, which is quicker than comparing.
constexpr size_t kMostComparedRuns = 8192;

// The pages that one read may fill with old bytes. They lie outside the memory limit.
constexpr int64_t kMostSparseBytes = 8 << 20;
constexpr int64_t kSparsePageBytes = 4096;

constexpr int64_t kMostLookupInputBytes = 1 << 20;

LockTable::Length LengthOf(const Request& request) {
  int64_t input_bytes = 0;
  for (const NamedTensor& input : request.inputs) input_bytes += input.tensor.byte_size();
  return input_bytes <= kMostLookupInputBytes && OnlyLooksUp(request.program)
             ? LockTable::Length::kLookup
             : LockTable::Length::kScan;
}

// One run under the memory locks.
class ViewRead {
 public:
  enum class Method : uint8_t {
    kInPlace,       // Reads the tensors themselves, and stops at bytes that are not durable.
    kFromOldBytes,  // Reads sparse copies of the tensors that pending commits have changed.
    kSettled,  // Reads the tensors themselves, which are known to be level with what is durable.
  };

  ViewRead(StoreContext& store, const Attempt& attempt, const CatalogView& view, Method method)
      : store_(store), attempt_(attempt), view_(view), method_(method) {}

  // Unset if this method cannot give the read its bytes.
  std::optional<absl::StatusOr<Reply>> Run() && {
    absl::StatusOr<Reply> reply = RunProgramOnView();
    // Watching takes memory that the request's plan does not count.
    if (gave_up_ || (!watched_.empty() && CauseOf(reply.status()) == Cause::kMemory))
      return std::nullopt;
    return reply;
  }

 private:
  struct Watched {
    const NameState* state = nullptr;
    const Buffer* buffer = nullptr;  // The one that the program is given.
  };

  absl::StatusOr<Reply> RunProgramOnView() {
    const Request& request = attempt_.request;
    RETURN_IF_ERROR(CheckVersions(request.options.if_versions,
                                  [&](const Name& name) -> auto& { return view_.Visible(name); }));
    const bool is_settled =
        method_ == Method::kSettled ||
        std::ranges::none_of(view_, [](const auto& named) { return NeedsWatching(named.second); });
    std::vector<NamedTensor> values = attempt_.TakeInputs(/*may_run_again=*/!is_settled);
    for (const Name& name : request.stored.read_only) {
      const NameState& state = view_[name];
      if (!state.visible) continue;
      Tensor tensor = state.visible.storage->tensor;
      if (method_ == Method::kFromOldBytes && OldBytes::AnyIn(state)) {
        tensor = Tensor(tensor.type(), MapSparseBuffer(tensor.byte_size()));
        if (!tensor) return GiveUp();
      }
      if (!is_settled && NeedsWatching(state)) watched_.push_back({&state, tensor.buffer().get()});
      values.push_back({name, std::move(tensor)});
    }
    RunOptions options{.context = attempt_.ContextWith(store_.threads)};
    if (!is_settled) options.before_read = std::bind_front(&ViewRead::BeforeRead, this);
    ASSIGN_OR_RETURN(Outcome outcome, RunProgram(request.program, std::move(values), options));
    ASSIGN_OR_RETURN(Reply reply,
                     ReplyWith(std::move(outcome.outputs), store_, attempt_.allocator));
    for (const Name& name : request.stored.read_only)
      reply.versions.emplace_back(name, view_.Visible(name).version);
    return reply;
  }

  static bool NeedsWatching(const NameState& state) {
    return state.visible.update != nullptr || OldBytes::AnyIn(state);
  }

  absl::Status BeforeRead(const Buffer& buffer, const Footprint& footprint) {
    const Watched* const watched = std::ranges::find(watched_, &buffer, &Watched::buffer);
    if (watched == watched_.end()) return absl::OkStatus();
    const NameState& state = *watched->state;
    if (state.visible.update != nullptr) {
      state.visible.update->Apply(footprint.offsets(), footprint.run_bytes);
      return absl::OkStatus();
    }
    if (footprint.offsets().size() > kMostComparedRuns) return GiveUp();
    const OldBytes old(state, footprint.offsets(), footprint.run_bytes);
    if (method_ == Method::kInPlace) return old.AnyAreRead() ? GiveUp() : absl::OkStatus();
    sparse_bytes_ += std::ssize(footprint.offsets()) * (footprint.run_bytes + kSparsePageBytes);
    // A larger output would become a download, and keep those pages for as long as its peer likes.
    if (sparse_bytes_ > kMostSparseBytes || footprint.byte_size() > Downloads::kReservedBytes)
      return GiveUp();
    old.CopyTo(buffer.data(), 0);
    return absl::OkStatus();
  }

  absl::Status GiveUp() {
    gave_up_ = true;
    return absl::AbortedError("the read meets bytes that are not durable");
  }

  StoreContext& store_;
  const Attempt& attempt_;
  const CatalogView& view_;
  const Method method_;
  absl::InlinedVector<Watched, 1> watched_;
  int64_t sparse_bytes_ = 0;
  bool gave_up_ = false;
};

// Brings memory level with what is durable. The memory locks keep it so. False if a pending commit
// must first be rolled back.
absl::StatusOr<bool> AwaitSettledMemory(StoreContext& store, const CatalogView& view,
                                        const Caller& caller) {
  ASSIGN_OR_RETURN(const bool settled, store.catalog.AwaitSettled(view, caller));
  for (const auto& [name, state] : view) {
    if (state.visible.update == nullptr) continue;
    state.visible.update->Apply({0}, state.visible.storage->tensor.byte_size());
  }
  return settled;
}

}  // namespace

absl::StatusOr<Reply> RunRead(StoreContext& store, const Attempt& attempt) {
  using enum ViewRead::Method;
  LockTable::Locks locks(store.memory_locks, attempt.names.read_only, {},
                         LengthOf(attempt.request));
  for (;; locks.Release(), absl::SleepFor(absl::Milliseconds(1))) {
    RETURN_IF_ERROR(attempt.caller.Check());
    RETURN_IF_ERROR(locks.Acquire(attempt.caller));
    const CatalogView view = store.catalog.Take(attempt.names);
    for (const ViewRead::Method method : {kInPlace, kFromOldBytes}) {
      if (auto reply = ViewRead(store, attempt, view, method).Run()) return *std::move(reply);
    }
    ASSIGN_OR_RETURN(const bool settled, AwaitSettledMemory(store, view, attempt.caller));
    if (!settled) continue;
    const CatalogView later = store.catalog.Take(attempt.names);
    return ViewRead(store, attempt, later, kSettled)
        .Run()
        .value_or(absl::InternalError("a read of settled memory gave up"));
  }
}

bool ReadForCheckpoint(StoreContext& store, TensorId tensor, int64_t offset,
                       absl::Span<std::byte> bytes) {
  // It may be renamed before its lock has been taken.
  for (Name name; !(name = store.catalog.NameOf(tensor)).empty();) {
    const StoredNames names{.read_only = {name}};
    LockTable::Locks locks(store.memory_locks, names.read_only, {}, LockTable::Length::kLookup);
    locks.AcquireRegardless({});
    const CatalogView view = store.catalog.Take(names);
    const NameState& state = view[name];
    if (!state.visible || state.visible.storage->id != tensor) continue;
    const int64_t size = std::clamp<int64_t>(state.visible.storage->tensor.byte_size() - offset, 0,
                                             std::ssize(bytes));
    std::ranges::fill(bytes.subspan(size), std::byte{0});
    if (size == 0) return true;
    if (state.visible.update != nullptr) state.visible.update->Apply({offset}, size);
    OldBytes(state, {offset}, size).CopyTo(bytes.data(), offset);
    return true;
  }
  return false;
}

}  // namespace tensorops::server
