"""The arrays of other libraries as NumPy arrays, in the same memory where that can be."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...ir.buffers import Array
from ...ir.errors import HalideError

_DLPACK_CPU = 1
_ARRAY_PROTOCOLS = ("__dlpack__", "__array__", "__array_interface__")


def is_array(value: object) -> bool:
    """Whether it offers its elements by DLPack or to NumPy. A NumPy scalar is a number."""
    return not isinstance(value, int | np.generic) and any(hasattr(value, name) for name in _ARRAY_PROTOCOLS)


def array_of(value: Any) -> Array:
    """A copy is read-only, since what is written to it would be lost."""
    found: list[Array] = []
    problem = "it has no __dlpack__, no __array__ and no buffer"
    for convert in _conversions(value):
        try:
            first, second = convert(value), convert(value)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            problem = str(error) if is_array(value) else problem
            continue
        # Not every library says when it copies. But two copies cannot have one address.
        is_shared = _address(first) == _address(second) or not first.size
        if is_shared and first.flags.writeable:
            return first
        found.insert(0 if is_shared else len(found), first.view())
    if not found:
        raise HalideError(f"a Buffer is made from an array, and a {type(value).__name__} gives none: {problem}")
    found[0].flags.writeable = False
    return found[0]


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _conversions(value: object) -> Iterator[Callable[[Any], Array]]:
    yield lambda value: np.asarray(memoryview(value))
    if hasattr(value, "__dlpack__"):
        yield _from_dlpack
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        yield np.asarray


def _from_dlpack(value: Any) -> Array:
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] != _DLPACK_CPU:
        return np.from_dlpack(value, device="cpu").copy("K")
    array = np.from_dlpack(value)
    if array.flags.writeable or hasattr(value, "__array__"):
        return array
    # DLPack before 1.0 has no flag for this: a read-only array is not exported. NumPy takes all for read-only.
    try:
        value.__dlpack__()
    except BufferError:
        return array
    interface = array.__array_interface__ | {"data": (_address(array), False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
