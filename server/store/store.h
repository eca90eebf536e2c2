// Named tensors in this process's memory, kept durable in a data folder.
//
// This class admits requests, gives them memory and applies each id once. reader.h and writer.h run
// them. A request waits for memory only while it holds no lock.
#pragma once

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/backend/backend.h"
#include "server/backend/memory_gate.h"
#include "server/disk/options.h"
#include "server/store/store_context.h"

namespace tensorops::server {

struct StoreOptions {
  DiskOptions disk;
  absl::Duration request_id_lifetime = absl::Minutes(10);
  absl::Duration memory_wait = absl::Seconds(2);
  StoreTuning tuning;
};

class Store final : public Backend, private CheckpointSource {
 public:
  // `pool` and `threads` must outlive the store, and the store its replies and admissions. A newer
  // or damaged folder is refused, and left untouched.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const StoreOptions& options, MemoryPool& pool,
                                                     ThreadPool& threads);
  ~Store() override;

  absl::StatusOr<Reservation> Reserve(int64_t size, const Caller& caller) override {
    return gate_.Reserve(size, caller);
  }
  absl::StatusOr<Admission> Admit(const Request& request, absl::Span<const NamedType> inputs,
                                  int64_t input_bytes, const Caller& caller) override;
  absl::StatusOr<Reply> Execute(Request request, Admission admission,
                                const Caller& caller) override;
  absl::StatusOr<Plan> Infer(const Request& request, absl::Span<const NamedType> inputs,
                             const Caller& caller) override;
  absl::StatusOr<Reply> Delete(const Name& name, const RequestOptions& options,
                               uint64_t fingerprint, const Caller& caller) override;
  absl::StatusOr<std::vector<Listing>> List(const Name& prefix, const Name& after, int count,
                                            const Caller& caller) override;
  absl::StatusOr<Reply> Change(const CatalogChange& change, const RequestOptions& options,
                               uint64_t fingerprint, const Caller& caller) override;
  absl::StatusOr<std::vector<SnapshotListing>> ListSnapshots(const Caller& caller) override;
  absl::StatusOr<std::unique_ptr<Exporter>> Export(const Name& prefix,
                                                   const Caller& caller) override;
  absl::StatusOr<std::unique_ptr<Importer>> Import(bool overwrite, const Caller& caller) override;
  Usage GetUsage() override;
  bool takes_writes() const override { return store_.disk->failure().ok(); }

 private:
  using IdUser = absl::FunctionRef<absl::StatusOr<Reply>(const RequestEntry* id)>;

  Store(const StoreOptions& options, MemoryPool& pool, ThreadPool& threads);

  bool ReadDurable(TensorId tensor, Position durable, int64_t offset,
                   absl::Span<std::byte> bytes) override;
  absl::Status ListRequestIds(Position position, EntryVisitor visit) override {
    return store_.ids.List(position, visit);
  }

  absl::Status Load(const DiskOptions& options);
  absl::Status ChargeForSnapshots(const Inventory& inventory);
  absl::StatusOr<Admission> AdmitNew(const Request& request, absl::Span<const NamedType> inputs,
                                     int64_t input_bytes, const Caller& caller);
  absl::StatusOr<std::optional<AppliedWrite>> FindOriginal(const Request& request,
                                                           const Caller& caller);
  absl::StatusOr<Reply> WriteOnce(const Request& request, const Caller& caller, IdUser write);
  absl::StatusOr<Reply> Replay(const Request& request, const AppliedWrite& original,
                               const Caller& caller);
  absl::StatusOr<Reply> RunWithMemory(Request& request, Admission& admission,
                                      const RequestEntry* id, const Caller& caller);

  StoreContext store_;
  MemoryGate gate_;
};

}  // namespace tensorops::server
