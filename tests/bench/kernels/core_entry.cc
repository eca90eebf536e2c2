// A C interface to RunProgram, for the kernel benchmark.
#define Py_LIMITED_API 0x030b0000  // The benchmark runs under another Python.
#include <Python.h>
#include <google/protobuf/util/json_util.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "core/engines/copy/copy.h"
#include "core/program/program.h"
#include "proto/wire/program.h"
#include "proto/wire/tensors.h"

namespace tensorops {
namespace {

struct Call {
  Program program;
  std::vector<NamedTensor> values;
  Tensor result;
};

[[noreturn]] void Die(const absl::Status& status) {
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::abort();
}

template <typename T>
T OrDie(absl::StatusOr<T> value) {
  if (!value.ok()) Die(value.status());
  return *std::move(value);
}

// Runs the tasks one by one, to find how long its threads would take if each had a core of its own.
class TimedPool final : public ThreadPool {
 public:
  using ThreadPool::ThreadPool;

  void Run(int64_t count, absl::FunctionRef<void(int64_t, int)> task, bool /*wakes*/) override {
    std::vector<absl::Duration> busy(std::min<int64_t>(count, threads()));
    for (int64_t i = 0; i < count; ++i) {
      const auto idlest = std::min_element(busy.begin(), busy.end());
      const absl::Time start = absl::Now();
      task(i, static_cast<int>(idlest - busy.begin()));
      *idlest += absl::Now() - start;
    }
    if (busy.size() < 2) return;
    for (const absl::Duration time : busy) shared += time;
    longest += *std::max_element(busy.begin(), busy.end());
  }

  absl::Duration shared;   // In jobs of several tasks.
  absl::Duration longest;  // Of that, on each job's busiest thread.
};

// What ThreadPool would be without any scheduling of its own, for comparison.
class PlainPool final : public ThreadPool {
 public:
  void Run(int64_t count, absl::FunctionRef<void(int64_t, int)> task, bool /*wakes*/) override {
    // A worker's number must be below the count of tasks, which a thread's index need not be.
    const auto run = [&](int64_t i) {
      task(i,
           count <= threads() ? static_cast<int>(i) : tbb::this_task_arena::current_thread_index());
    };
    arena_.execute([&] { tbb::parallel_for(int64_t{0}, count, run); });
  }

 private:
  tbb::task_arena arena_{threads()};
};

RunOptions& Options() {
  static RunOptions options;
  return options;
}

// With `keep`, the last result stays for ResultData.
void Run(Call& call, bool keep) {
  absl::StatusOr<Outcome> outcome = RunProgram(call.program, call.values, Options());
  if (!outcome.ok()) Die(outcome.status());
  const bool stores = outcome->outputs.empty();
  Tensor& result = stores ? outcome->writes.back().tensor : outcome->outputs.back().tensor;
  // The peers copy where a contiguous view would do, so the core must too.
  if (!stores && result.buffer()->borrowed()) result = OrDie(Clone(result, Options().context));
  if (keep)
    call.result = result;
  else
    call.result.Release();
}

}  // namespace

extern "C" {

void SetThreads(int threads) { Options().context.threads = new ThreadPool(threads); }

void UsePlainParallelFor(bool plain) {
  static auto* const pool = new PlainPool;
  Options().context.threads = plain ? pool : &DefaultThreads();
}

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

// A built-in Python function that runs the call. Through ctypes, it would cost 0.1 us more than the
// peers' own bindings do.
PyObject* Runner(Call* call) {
  static PyMethodDef method = {"run",
                               [](PyObject* self, PyObject* /*unused*/) {
                                 Run(*static_cast<Call*>(PyLong_AsVoidPtr(self)), /*keep=*/false);
                                 Py_RETURN_NONE;
                               },
                               METH_NOARGS};
  PyObject* const self = PyLong_FromVoidPtr(call);
  PyObject* const function = PyCFunction_New(&method, self);
  Py_DECREF(self);
  return function;
}

void RunAndKeep(Call* call) { Run(*call, /*keep=*/true); }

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

// Two shares of a run's work: what is on one thread, and the longest path with `threads` of them.
void SerialShares(const Call* call, int threads, double* shares) {
  TimedPool pool(threads);
  RunOptions options = Options();
  options.context.threads = &pool;
  const absl::Time start = absl::Now();
  OrDie(RunProgram(call->program, call->values, options));
  const absl::Duration total = absl::Now() - start;
  shares[0] = absl::FDivDuration(total - pool.shared, total);
  shares[1] = absl::FDivDuration(total - pool.shared + pool.longest, total);
}

void Release(Call* call) { delete call; }
}

}  // namespace tensorops
