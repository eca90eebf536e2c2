"""Hands a downloaded array to another library through DLPack."""

import ctypes
from typing import Any

import numpy as np

from ._arrays import Array

CPU_DEVICE = (1, 0)
_BFLOAT_CODE = 4


class _Tensor(ctypes.Structure):
    """The start of dlpack.h's DLTensor, with which a DLManagedTensor also starts."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype_code", ctypes.c_uint8),
    )


def to_capsule(array: Array, options: dict[str, Any]) -> Any:
    """`options` are those of `__dlpack__`."""
    if array.dtype.kind != "V":
        return array.__dlpack__(**options)
    # NumPy does not export bfloat16, so its bits go as uint16 and the capsule is relabelled.
    # With no `max_version`, that capsule holds a DLManagedTensor, which every consumer takes.
    options = {name: value for name, value in options.items() if name != "max_version"}
    capsule = array.view(np.uint16).__dlpack__(**options)
    signature = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)
    get_pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    get_pointer(capsule, b"dltensor").contents.dtype_code = _BFLOAT_CODE
    return capsule
