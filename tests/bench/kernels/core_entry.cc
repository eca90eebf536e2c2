// A C interface to RunProgram, for the kernel benchmark.
#include <google/protobuf/util/json_util.h>

#include <cstdio>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "core/kernels/copy.h"
#include "core/program/program.h"
#include "proto/program.h"
#include "proto/tensors.h"

namespace tensorops {
namespace {

struct Call {
  Program program;
  std::vector<NamedTensor> values;
  Tensor result;
};

template <typename T>
T OrDie(absl::StatusOr<T> value) {
  if (value.ok()) return *std::move(value);
  std::fprintf(stderr, "%s\n", value.status().ToString().c_str());
  std::abort();
}

RunOptions& Options() {
  static RunOptions options;
  return options;
}

}  // namespace

extern "C" {

void SetThreads(int threads) { Options().context.threads = new ThreadPool(threads); }

// `data` has the row-major elements of each of the request's inputs, which may be named "@name".
Call* Prepare(const char* json, void* const* data) {
  v1::ExecuteRequest request;
  if (!google::protobuf::util::JsonStringToMessage(json, &request).ok()) return nullptr;
  auto call = std::make_unique<Call>(Call{OrDie(wire::DecodeProgram(request))});
  for (const v1::Tensor& input : request.inputs()) {
    const TensorType type = OrDie(wire::DecodeType(input));
    const Tensor tensor(type.dtype, Layout::RowMajor(type.shape),
                        BorrowBuffer(*data++, OrDie(ByteSize(type))));
    call->values.push_back({input.name(), tensor});
  }
  return call.release();
}

// With `keep`, the last result stays for ResultData.
void Run(Call* call, bool keep) {
  const Outcome outcome = OrDie(RunProgram(call->program, call->values, Options()));
  Tensor result =
      outcome.outputs.empty() ? outcome.writes.back().tensor : outcome.outputs.back().tensor;
  // The peers copy where a contiguous view would do, so the core must too.
  if (!outcome.outputs.empty() && result.buffer()->borrowed())
    result = OrDie(Clone(result, Options().context));
  call->result = keep ? result : Tensor();
}

void* ResultData(const Call* call) { return call->result.data(); }
int64_t ResultBytes(const Call* call) { return call->result.byte_size(); }

// The most that one run allocates at once.
int64_t PeakBytes(const Call* call) {
  MemoryPool pool(std::numeric_limits<int64_t>::max());
  RunOptions options = Options();
  options.context.allocator = &pool;
  OrDie(RunProgram(call->program, call->values, options));
  return pool.peak();
}

void Release(Call* call) { delete call; }
}

}  // namespace tensorops
