"""Lets a kernel reach a C library's memory and functions by their addresses. Nothing here checks an address."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # whose first argument, the typing context, callers do not give


def addresses(view: np.ndarray) -> np.ndarray:
    """Where each entry of a vector lies."""
    return view.ctypes.data + view.strides[0] * np.arange(len(view))


@intrinsic
def load(_: Any, address: Any, like: Any) -> Any:
    """The number at an address, of the type that the array `like` holds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], context.get_value_type(like.dtype).as_pointer()))

    return like.dtype(address, like), build


@intrinsic
def store(_: Any, address: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))
        return context.get_dummy_value()

    return types.void(address, value), build


@intrinsic
def call(_: Any, function: Any, first: Any, second: Any) -> Any:
    """Calls a `void function(void* first, void* second)`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        callee = builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), [pointer, pointer]).as_pointer())
        builder.call(callee, [builder.inttoptr(each, pointer) for each in arguments[1:]])
        return context.get_dummy_value()

    return types.void(function, first, second), build
