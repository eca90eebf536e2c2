#include "client/python/native/arrays.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"

namespace tensorops::python {
namespace {

namespace py = pybind11;

struct Memory {
  Tensor tensor;
};

// What tensorops._arrays knows of NumPy. It is never freed, since it would outlive the interpreter.
struct Numpy {
  py::object numbers;
  py::object dtypes;
  py::object native_copy;
  py::object ndarray = py::module_::import("numpy").attr("ndarray");
  py::str dtype{"dtype"};
};

const Numpy* numpy = nullptr;

// gRPC's threads must never wait for the GIL, so they leave their buffers here.
class Returned {
 public:
  static Returned& Get() {
    static auto* const kReturned = new Returned;
    return *kReturned;
  }

  void Add(Py_buffer* view) {
    const absl::MutexLock lock(&mutex_);
    views_.push_back(view);
  }

  Py_buffer* Take() {
    const absl::MutexLock lock(&mutex_);
    if (views_.empty()) return nullptr;
    Py_buffer* view = views_.back();
    views_.pop_back();
    return view;
  }

 private:
  absl::Mutex mutex_;
  std::vector<Py_buffer*> views_ ABSL_GUARDED_BY(mutex_);
};

bool IsAligned(const Py_buffer& view) {
  // Complex values are aligned as their parts are.
  bool aligned = reinterpret_cast<intptr_t>(view.buf) % std::min<intptr_t>(view.itemsize, 8) == 0;
  for (int i = 0; i < view.ndim; ++i) aligned = aligned && view.strides[i] % view.itemsize == 0;
  return aligned;
}

}  // namespace

void DefineMemory(py::module_& module) {
  module.def("learn_dtypes", [](py::object numbers, py::object dtypes, py::object native_copy) {
    numpy = new Numpy{std::move(numbers), std::move(dtypes), std::move(native_copy)};
  });
  py::class_<Memory>(module, "Memory", py::buffer_protocol()).def_buffer([](const Memory& memory) {
    return py::buffer_info(reinterpret_cast<uint8_t*>(memory.tensor.data()),
                           memory.tensor.byte_size());
  });
}

Tensor BorrowArray(py::handle array) {
  PyObject* number = PyDict_GetItem(numpy->numbers.ptr(), array.attr(numpy->dtype).ptr());
  if (number == nullptr) return BorrowArray(numpy->native_copy(array));

  auto owned = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(array.ptr(), owned.get(), PyBUF_STRIDES) != 0)
    throw py::error_already_set();
  const std::shared_ptr<Py_buffer> view(owned.release(),
                                        [](Py_buffer* done) { Returned::Get().Add(done); });
  if (view->len > 0 && !IsAligned(*view)) {
    return BorrowArray(numpy->native_copy(array));
  }

  Layout layout = Layout::RowMajor(Dims(view->shape, view->shape + view->ndim));
  int64_t extent = view->len > 0 ? 1 : 0;
  for (int i = 0; i < view->ndim && view->len > 0; ++i) {
    layout.strides[i] = view->strides[i] / view->itemsize;
    const int64_t reach = layout.strides[i] * (layout.shape[i] - 1);
    extent += std::abs(reach);
    if (reach < 0) layout.offset -= reach;
  }
  std::byte* start = static_cast<std::byte*>(view->buf) - layout.offset * view->itemsize;
  return {static_cast<Dtype>(PyLong_AsLong(number)), layout,
          BorrowBuffer(start, extent * view->itemsize, view)};
}

void ReleaseArrays() {
  while (const std::unique_ptr<Py_buffer> view{Returned::Get().Take()})
    PyBuffer_Release(view.get());
}

py::object ToArray(const Tensor& tensor) {
  py::tuple shape(tensor.rank());
  for (int i = 0; i < tensor.rank(); ++i) shape[i] = tensor.shape()[i];
  const py::object dtype = numpy->dtypes[py::int_(static_cast<int>(tensor.dtype()))];
  if (tensor.byte_size() == 0) return numpy->ndarray(shape, dtype);
  return numpy->ndarray(shape, dtype, Memory{tensor});
}

}  // namespace tensorops::python
