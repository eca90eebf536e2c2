#include "tests/server/test_store.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <ranges>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/base/log.h"

namespace tensorops::server {

TemporaryFolder::TemporaryFolder() {
  std::string pattern = Path(testing::TempDir()) / "tensorops-XXXXXX";
  path_ = mkdtemp(pattern.data());
}

Path SimulatedFolder() { return "/simulated/data"; }

StoreOptions SmallOptions(FileSystem& files, const Path& folder) {
  return {.disk = {.data_dir = folder,
                   .checkpoint_bytes = 16 << 10,
                   .files = &files,
                   .tuning = {.extent_bytes = 8 << 10,
                              .frame_bytes = 4 << 10,
                              .least_segment_bytes = 32 << 10,
                              .most_segment_bytes = 32 << 10,
                              .most_logged_tensor_bytes = 2 << 10,
                              .most_record_bytes = 8 << 10,
                              .least_log_limit = 64 << 10,
                              .idle_time = absl::Milliseconds(20)}},
          .memory_wait = absl::ZeroDuration(),
          .tuning = {.least_banded_bytes = 4 << 10, .band_bytes = 1 << 10}};
}

Tensor TensorOf(const Values& values, const Dims& shape) {
  Tensor tensor = Tensor::Allocate({Dtype::kI64, shape}, DefaultPool()).value();
  std::ranges::copy(values, tensor.span<int64_t>().begin());
  return tensor;
}

Step Zeros(const Name& name, const Dims& shape) {
  return {Fill{.dtype = Dtype::kI64, .shape = shape}, {name}};
}

Step PutInto(const Name& name, Combiner combiner, const Name& ids) {
  return {Put{.operand = name, .indices = ids, .updates = "updates", .update_rule = {combiner}},
          {name}};
}

Step AddToAll(const Name& name) {
  const Computation add{{{"sum", Opcode::kAdd, {"x0", "x1"}}}, {"sum"}};
  return {Map{.operands = {name, "updates"}, .computation = add}, {name}};
}

Request AddOne(const Names& names, const Values& ids, RequestOptions options) {
  Request request{.options = std::move(options),
                  .inputs = {{"ids", TensorOf(ids)}, {"updates", TensorOf({1}, {})}}};
  for (const Name& name : names) request.program.steps.push_back(PutInto(name));
  return request;
}

Values ValuesOf(const Reply& reply, size_t output) {
  const Tensor& tensor = reply.outputs[output].tensor;
  Values values(CeilDiv(tensor.byte_size(), int64_t{sizeof(int64_t)}));
  for (int64_t done = 0; done < tensor.byte_size();) {
    const BufferPtr block = tensor ? nullptr : reply.sources[output]->Next().value();
    const int64_t size = tensor ? tensor.byte_size() : block->size();
    std::memcpy(reinterpret_cast<char*>(values.data()) + done,
                tensor ? tensor.data() : block->data(), size);
    done += size;
  }
  return values;
}

void InThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
}

absl::StatusOr<std::unique_ptr<TestStore>> TestStore::Open(const StoreOptions& options) {
  static ThreadPool threads(4);
  static std::once_flag configured;
  std::call_once(configured, ConfigureLog, LogFormat::kText, LogLevel::kError);
  auto opened = std::make_unique<TestStore>();
  ASSIGN_OR_RETURN(opened->store_, Store::Open(options, opened->pool_, threads));
  return opened;
}

TestStore::~TestStore() {
  store_ = nullptr;
  EXPECT_EQ(pool_.used(), 0);
}

absl::StatusOr<Reply> TestStore::Run(Request request, const Caller& caller) {
  if (request.program.steps.empty() && request.program.attributes.empty() &&
      request.stored.written.size() == 1) {
    return store_->Delete(request.stored.written.front(), request.options, request.fingerprint, {});
  }
  request.stored = StoredNamesOf(request.program);
  ASSIGN_OR_RETURN(Admission admission, store_->Admit(request, {}, 0, {}));
  return store_->Execute(std::move(request), std::move(admission), caller);
}

absl::StatusOr<Contents> TestStore::Read(const Names& names, const Caller& caller) {
  Contents contents;
  if (names.empty()) return contents;
  ASSIGN_OR_RETURN(const Reply reply, Run({.program = {.outputs = names}}, caller));
  for (size_t i = 0; i < names.size(); ++i) contents[names[i]].values = ValuesOf(reply, i);
  for (const auto& [name, version] : reply.versions) contents[name].version = version;
  return contents;
}

std::optional<Contents> TestStore::ReadAllWithin(absl::Duration timeout) {
  const Caller caller{.deadline = absl::Now() + timeout};
  // Another thread may change the tensors between the listing and the read.
  for (;;) {
    const std::vector<Listing> listed = store_->List("@", "", 1000, {}).value();
    absl::StatusOr<Contents> contents =
        Read(std::ranges::to<Names>(listed | std::views::transform(&Listing::name)), caller);
    if (absl::IsNotFound(contents.status())) continue;
    if (absl::IsDeadlineExceeded(contents.status())) return std::nullopt;
    bool is_current = true;
    for (const Listing& tensor : listed) {
      StoredValues& stored = contents.value().at(tensor.name);
      stored.attributes = tensor.attributes;
      is_current &= stored.version == tensor.version;
    }
    if (is_current) return *std::move(contents);
  }
}

absl::Status TestStore::Import(const Contents& tensors, int64_t width) {
  const Caller caller;
  ASSIGN_OR_RETURN(const auto importer, store_->Import(/*overwrite=*/true, caller));
  for (const auto& [name, stored] : tensors) {
    RETURN_IF_ERROR(
        importer->Announce({.name = name,
                            .type = {Dtype::kI64, {std::ssize(stored.values) / width, width}},
                            .attributes = stored.attributes}));
    RETURN_IF_ERROR(importer->Append(BytesOf(absl::MakeConstSpan(stored.values))));
  }
  return importer->Commit();
}

Contents TestStore::Export() {
  const Caller caller;
  const auto exporter = store_->Export("@", caller).value();
  std::vector<Listing> tensors;
  std::string bytes;
  while (exporter->Next(tensors, bytes).value()) {
  }
  Contents contents;
  size_t taken = 0;
  for (const Listing& tensor : tensors) {
    const int64_t size = *ByteSize(tensor.type);
    Values values(CeilDiv(size, int64_t{sizeof(int64_t)}));
    taken += bytes.copy(reinterpret_cast<char*>(values.data()), size, taken);
    contents[tensor.name] = {std::move(values), tensor.version, tensor.attributes};
  }
  EXPECT_EQ(taken, bytes.size());
  return contents;
}

}  // namespace tensorops::server
