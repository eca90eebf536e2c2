// NumPy arrays as tensors and back, with no copy. It uses only the buffer protocol, so one build
// serves every version of NumPy.
#pragma once

#include <pybind11/pybind11.h>

#include "core/tensor/tensor.h"

namespace tensorops::python {

// Defines Memory, the type that owns a result's bytes, and learn_dtypes, which Python calls first.
void DefineMemory(pybind11::module_& module);

// The tensor holds the array, and may be destroyed on any thread, without the GIL.
Tensor BorrowArray(pybind11::handle array);

// Lets go of the arrays whose tensors have been destroyed.
void ReleaseArrays();

// `tensor` must be contiguous.
pybind11::object ToArray(const Tensor& tensor);

}  // namespace tensorops::python
