"""Buffer: a view of a NumPy array, with its axes reversed and a min in each dimension."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...backend.device_arrays import DeviceArray, is_device_array
from ...ir.buffers import Array, DeviceMemory, HostBuffer, Scalar
from ...ir.errors import HalideError
from ...ir.limits import MAX_DIMENSIONS, require_at_most
from ...ir.types import I32
from ..offered import HalideClass, Omission, stays_out
from .entities import checked_label
from .exchange import array_of
from .expr import ExprLike, Operand, Type, ir_type, user_type
from .images import Image, ImageInput
from .residence import Residence
from .values import element_type, scalar_of
from .variables import RangeLike

Rectangle = Sequence[tuple[int, int]]

_CACHE_LINE = 64
LEAST_ALIGNED = 1 << 15  # elements; aligning a smaller array takes longer than it saves


class _TooLarge(HalideError, ValueError):
    pass


class Unallocated(HostBuffer):
    """A shape with no elements, as a bounds query has. Its array is never touched, so it takes no memory."""

    __slots__ = ()


def integers(values: Sequence[int], role: str) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise HalideError(f"{role} must be a list of integers, not {values!r}") from None


def _at_cache_line(make: Any, sizes: Sequence[int], dtype: DTypeLike, order: Any) -> Array:
    """NumPy aligns to 16 bytes, and then each of the widest vectors would straddle two lines."""
    memory = make(prod(sizes) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(sizes, dtype, memory, -memory.ctypes.data % _CACHE_LINE, order=order)


def new_array(dtype: DTypeLike, sizes: Sequence[int], order: Sequence[int] = (), make: Any = np.zeros) -> Array:
    """In Halide's axis order. `order` lists the dimensions from the innermost in memory."""
    sizes = integers(sizes, "sizes")
    require_at_most(len(sizes), MAX_DIMENSIONS, "this buffer", "dimensions")
    if any(size < 0 for size in sizes) or max((prod(sizes), *sizes)) > I32.highest:
        raise HalideError(f"cannot allocate a buffer of sizes {list(sizes)}: the limits are 0 and 2^31 - 1 elements")
    if prod(sizes) >= LEAST_ALIGNED:
        make = partial(_at_cache_line, make)
    if order and sorted(order) != list(range(len(sizes))):
        raise HalideError(f"{list(order)} is not an order of {len(sizes)} dimensions")
    try:
        array = np.asarray(make([sizes[d] for d in order] if order else sizes, dtype, "F"))
    except MemoryError:
        raise HalideError(f"there is no memory for a buffer of {np.dtype(dtype)} of sizes {list(sizes)}") from None
    return array.transpose(np.argsort(order)) if order else array


class BufferDimension(HalideClass):
    def __init__(self, host: HostBuffer, dimension: int) -> None:
        self._host, self._dimension = host, dimension

    def min(self) -> int:
        return self._host.mins[self._dimension]

    def extent(self) -> int:
        return int(self._host.array.shape[self._dimension])

    def stride(self) -> int:
        return self._host.strides[self._dimension]

    def max(self) -> int:
        return self.min() + self.extent() - 1


class _BufferInput(ImageInput):
    is_argument = False

    def __init__(self, buffer: Buffer) -> None:
        super().__init__(buffer.name(), element_type(buffer._host.array.dtype), buffer.dimensions())
        self._views = buffer._views

    def host(self) -> HostBuffer:
        return allocated(self._views[0], self.label)


def _in_place(view: Any) -> Callable[..., None]:
    def method(self: Buffer, *args: Any, **kwargs: Any) -> None:
        self._views[0] = view(self, *args, **kwargs)._host

    return method


class Buffer(Image, Residence):
    """`Buffer(array, name="", reverse_axes=True)` shares the memory of an array.

    That is NumPy's, pyopencl's, or any with `__dlpack__`, `__array__` or the buffer protocol.

    `Buffer(type, sizes, name="")` and `Buffer(type, sizes, storage_order, name="")` allocate zeros.
    """

    # The pipelines that read a Buffer share its one-item list of views rather than the Buffer itself. Without
    # a reference cycle, its memory is freed as soon as it is dropped.
    __slots__ = ("_as_input", "_label", "_views")
    _views: list[HostBuffer]  # empty if it is undefined

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._as_input: _BufferInput | None = None
        if not args and not kwargs:
            self._label, self._views = "buffer", []
            return
        allocates = "type" in kwargs or (args and isinstance(args[0], Type))
        (self._allocate if allocates else self._share)(*args, **kwargs)

    def _allocate(
        self, type: Type, sizes: Sequence[int], storage_order: Sequence[int] | str = (), name: str = ""
    ) -> None:
        order, name = ((), storage_order) if isinstance(storage_order, str) else (storage_order, name)
        self._share(new_array(ir_type(type).dtype, sizes, order), name, reverse_axes=False)

    def _share(self, buffer: Any, name: str = "", reverse_axes: bool = True) -> None:
        self._label = checked_label(name) or (buffer.name() if isinstance(buffer, Buffer) else "buffer")
        if isinstance(buffer, Buffer):
            self._views = buffer._views
            return
        device = None
        if is_device_array(buffer):
            device = DeviceArray(buffer) if buffer.size else None
            buffer = device.view if device else np.empty(buffer.shape, buffer.dtype)
        array = np.asarray(buffer) if isinstance(buffer, np.ndarray) else array_of(buffer)
        if array.dtype.type is np.float16:
            stays_out("A Buffer of float16", Omission.HALF_FLOATS)
        element_type(array.dtype)
        source = buffer if isinstance(buffer, np.ndarray) else None
        self._views = [checked_view(array.T if reverse_axes else array.view(), (0,) * array.ndim, device, source)]

    @classmethod
    def _of(cls, host: HostBuffer, name: str) -> Buffer:
        buffer = cls.__new__(cls)
        buffer._views, buffer._label, buffer._as_input = [host], name, None
        return buffer

    @property
    def _host(self) -> HostBuffer:
        try:
            return self._views[0]
        except IndexError:
            raise HalideError("this Buffer is undefined: make it from an array, or from a type and sizes") from None

    @property
    def _is_query(self) -> bool:
        return isinstance(self._host, Unallocated)

    @property
    def _readable(self) -> HostBuffer:
        return allocated(self._host, self._label).on_host()

    @property
    def _writable(self) -> Array:
        if allocated(self._host, self._label).device:
            raise HalideError(f"Buffer {self._label} is on a device: change it through its pyopencl array")
        if not self._host.is_writable:
            raise HalideError(f"Buffer {self._label} is read-only")
        return self._host.array

    def _input(self) -> ImageInput:
        self._as_input = self._as_input or _BufferInput(self)
        return self._as_input

    def _region(self) -> list[RangeLike]:
        return list(zip(self._host.mins, self._host.array.shape, strict=True))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._elements(), dtype, copy=copy)

    def __dlpack__(self, *, copy: bool | None = None, **keywords: Any) -> Any:
        if copy is False and self._host.device:
            raise BufferError(f"Buffer {self._label} is on an OpenCL device, so the host can only have a copy")
        return self._elements().__dlpack__(copy=copy, **keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._host.array.__dlpack_device__()

    def __buffer__(self, flags: int) -> memoryview:
        return self._elements().data

    def _elements(self) -> Array:
        """In NumPy's axis order."""
        host = self._readable
        view = host.array.T
        view.flags.writeable = host.is_writable
        return view

    @staticmethod
    def make_scalar(type: Type, name: str = "") -> Buffer:
        return Buffer(type, [], name)

    @staticmethod
    def make_bounds_query(type: Type, sizes: Sequence[int], name: str = "") -> Buffer:
        """A shape with no memory. A pipeline that is given one computes nothing, and fills in the shapes it needs."""
        buffer = Buffer(type, sizes, name)
        buffer.deallocate()
        return buffer

    @staticmethod
    def make_interleaved(type: Type, width: int, height: int, channels: int, name: str = "") -> Buffer:
        return Buffer(type, [width, height, channels], [2, 0, 1], name)

    @staticmethod
    def make_with_shape_of(src: Buffer, name: str = "") -> Buffer:
        return Buffer._of(HostBuffer(np.zeros_like(src._host.array), src._host.mins), name or "buffer")

    def allocate(self) -> None:
        """New zeros, in the same shape and order."""
        array = self._host.array
        order = sorted(range(array.ndim), key=lambda d: abs(array.strides[d]))
        self._views[0] = HostBuffer(new_array(array.dtype, array.shape, order), self._host.mins)

    def deallocate(self) -> None:
        """Keep only the shape. Other views of the memory keep that alive."""
        self.allocate()
        self._views[0] = _unallocated(self._host.array, self._host.mins)

    def has_device_allocation(self) -> bool:
        return self._host.device is not None

    def name(self) -> str:
        return self._label

    def set_name(self, name: str) -> None:
        self._label = checked_label(name)

    def defined(self) -> bool:
        return bool(self._views)

    def same_as(self, other: Buffer) -> bool:
        return self._views is other._views

    def type(self) -> Type:
        return user_type(element_type(self._host.array.dtype))

    def dimensions(self) -> int:
        return self._host.array.ndim

    def dim(self, dimension: int) -> BufferDimension:
        if not 0 <= dimension < self.dimensions():
            raise HalideError(f"Buffer {self._label} has no dimension {dimension}: it has {self.dimensions()}")
        return BufferDimension(self._host, dimension)

    def _extent(self, dimension: int) -> int:
        return self.dim(dimension).extent() if dimension < self.dimensions() else 1

    def width(self) -> int:
        return self._extent(0)

    def height(self) -> int:
        return self._extent(1)

    def channels(self) -> int:
        return self._extent(2)

    def left(self) -> int:
        return self.dim(0).min()

    def right(self) -> int:
        return self.dim(0).max()

    def top(self) -> int:
        return self.dim(1).min()

    def bottom(self) -> int:
        return self.dim(1).max()

    def number_of_elements(self) -> int:
        return self._host.array.size

    def size_in_bytes(self) -> int:
        return self._host.flat()[0].nbytes

    def contains(self, coords: Sequence[int]) -> bool:
        return all(self.dim(d).min() <= position <= self.dim(d).max() for d, position in enumerate(coords))

    def _element(self, key: int | Sequence[int]) -> tuple[int, ...]:
        point = integers(key if isinstance(key, Sequence) else [key], "coordinates")
        if len(point) != self.dimensions() or not self.contains(point):
            raise IndexError(f"{list(point)} is outside {self!r}")
        return tuple(position - low for position, low in zip(point, self._host.mins, strict=True))

    def __getitem__(self, key: Any) -> Any:
        """An element, or an Expr if any coordinate is one."""
        if any(isinstance(part, Operand) for part in (key if isinstance(key, Sequence) else [key])):
            return self._call(key)
        return self._readable.array[self._element(key)].item()

    def _value(self, value: ExprLike) -> Scalar:
        return scalar_of(element_type(self._host.array.dtype), value, f"an element of Buffer {self._label}")

    def __setitem__(self, key: int | Sequence[int], value: ExprLike) -> None:
        self._writable[self._element(key)] = self._value(value)

    def fill(self, value: ExprLike) -> None:
        self._writable[...] = self._value(value)

    def all_equal(self, value: ExprLike) -> bool:
        return bool((self._readable.array == self._value(value)).all())

    def for_each_element(self, f: Callable[[list[int]], object]) -> None:
        axes = [range(self.dim(d).min(), self.dim(d).max() + 1) for d in range(self.dimensions())]
        for point in itertools.product(*reversed(axes)):
            f(list(reversed(point)))

    def copy(self) -> Buffer:
        return Buffer._of(HostBuffer(self._readable.array.copy("K"), self._host.mins), self._label)

    def copy_from(self, other: Buffer) -> None:
        """Where the two overlap."""
        if (self.type(), self.dimensions()) != (other.type(), other.dimensions()):
            raise HalideError(f"cannot copy {other!r} into {self!r}")
        pairs = [(self.dim(d), other.dim(d)) for d in range(self.dimensions())]
        ends = [(max(a.min(), b.min()), min(a.max(), b.max())) for a, b in pairs]
        if all(low <= high for low, high in ends):
            common = [(low, high - low + 1) for low, high in ends]
            self.cropped(common)._writable[...] = other.cropped(common)._readable.array

    def _view(self, array: Array, mins: Sequence[int]) -> Buffer:
        if self._is_query:
            return Buffer._of(_unallocated(array, mins), self._label)
        return Buffer._of(checked_view(array, tuple(mins), self._host.device, self._host.source), self._label)

    def set_min(self, mins: Sequence[int]) -> None:
        given = integers(mins, "mins")
        if len(given) > self.dimensions():
            raise HalideError(f"{len(given)} mins are too many for {self!r}")
        self._views[0] = self._view(self._host.array, given + self._host.mins[len(given) :])._host

    def translated(self, dimension: int | Sequence[int], dx: int = 0) -> Buffer:
        """Along one dimension, or by a list of distances."""
        mins = list(self._host.mins)
        for d, distance in enumerate(dimension) if isinstance(dimension, Sequence) else [(dimension, dx)]:
            mins[d] = self.dim(d).min() + distance
        return self._view(self._host.array, mins)

    def cropped(self, dimension: int | Rectangle, min: int = 0, extent: int = 0) -> Buffer:
        """In one dimension, or to a list of (min, extent)."""
        window: list[Any] = [slice(None)] * self.dimensions() + [...]  # which keeps a scalar a view
        mins = list(self._host.mins)
        for d, (low, size) in enumerate(dimension) if isinstance(dimension, Sequence) else [(dimension, (min, extent))]:
            start = low - self.dim(d).min()
            if not 0 <= start <= start + size <= self.dim(d).extent():
                raise HalideError(f"cannot crop dimension {d} of {self!r} to [{low}, {low + size - 1}]")
            window[d], mins[d] = slice(start, start + size), low
        return self._view(self._host.array[tuple(window)], mins)

    def sliced(self, dimension: int, pos: int | None = None) -> Buffer:
        plane = self.cropped(dimension, self.dim(dimension).min() if pos is None else pos, 1)._host
        return self._view(plane.array.squeeze(dimension), plane.mins[:dimension] + plane.mins[dimension + 1 :])

    def embedded(self, dimension: int, pos: int = 0) -> Buffer:
        mins = self._host.mins
        return self._view(np.expand_dims(self._host.array, dimension), (*mins[:dimension], pos, *mins[dimension:]))

    def add_dimension(self) -> None:
        """A last one, of extent 1."""
        self.embed(self.dimensions())

    def transposed(self, d1: int | Sequence[int], d2: int = 0) -> Buffer:
        """With two dimensions swapped, or with dimension i moved to `order[i]`."""
        order = list(range(self.dimensions()))
        if isinstance(d1, Sequence):
            order = np.argsort(d1).tolist()
        else:
            order[d1], order[d2] = d2, d1
        return self._view(self._host.array.transpose(order), [self._host.mins[d] for d in order])

    def reverse_axes(self) -> Buffer:
        return self.transposed(range(self.dimensions())[::-1])

    translate, crop, slice, embed, transpose = map(_in_place, (translated, cropped, sliced, embedded, transposed))

    def __repr__(self) -> str:
        if not self.defined():
            return "<undefined Buffer>"
        shape = [[axis.min(), axis.extent(), axis.stride()] for axis in map(self.dim, range(self.dimensions()))]
        return f"<Buffer {self._label!r} of type {self.type()} shape:{shape}>"


def host_of(buffer: Buffer | Array) -> HostBuffer:
    return (buffer if isinstance(buffer, Buffer) else Buffer(buffer))._host


def allocated(host: HostBuffer, label: str) -> HostBuffer:
    if isinstance(host, Unallocated):
        raise HalideError(f"Buffer {label} has a shape but no memory: call its allocate method first")
    return host


def _unallocated(array: Array, mins: Sequence[int]) -> Unallocated:
    array.flags.writeable = False
    return Unallocated(array, checked_view(array, tuple(mins)).mins)


def checked_view(
    array: Array, mins: tuple[int, ...], device: DeviceMemory | None = None, source: Array | None = None
) -> HostBuffer:
    """Kernels index with int32."""
    reach = sum(abs(stride) * (extent - 1) for stride, extent in zip(array.strides, array.shape, strict=True))
    if reach // array.itemsize >= I32.highest:
        raise _TooLarge(f"an array of shape {array.shape[::-1]} spans more than 2^31 - 1 elements")
    if not all(I32.lowest <= low <= I32.highest - extent for low, extent in zip(mins, array.shape, strict=True)):
        raise HalideError(f"with mins {list(mins)} and extents {list(array.shape)}, coordinates do not fit an int32")
    return HostBuffer(array, mins, device if array.size else None, source)
