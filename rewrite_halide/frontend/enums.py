"""Halide's enumerations. Those that the IR has too are matched to its members by name."""

from __future__ import annotations

from enum import auto

from .offered import HalideEnum


class TypeCode(HalideEnum):
    Int = auto()
    UInt = auto()
    Float = auto()
    Handle = auto()


class TailStrategy(HalideEnum):
    Auto = auto()
    RoundUp = auto()
    GuardWithIf = auto()
    Predicate = auto()
    ShiftInwards = auto()
    PredicateLoads = auto()
    PredicateStores = auto()
    RoundUpAndBlend = auto()
    ShiftInwardsAndBlend = auto()


class Partition(HalideEnum):
    Auto = auto()
    Never = auto()
    Always = auto()


class MemoryType(HalideEnum):
    Auto = auto()
    Heap = auto()
    Stack = auto()
    Register = auto()
    GPUShared = auto()


class DeviceAPI(HalideEnum):
    Default_GPU = auto()
    OpenCL = auto()


class ArgumentKind(HalideEnum):
    InputScalar = auto()
    InputBuffer = auto()


class StmtOutputFormat(HalideEnum):
    Text = auto()
    HTML = auto()


class TargetFeature(HalideEnum):
    OpenCL = "opencl"
    CUDA = "cuda"
    Metal = "metal"
    Vulkan = "vulkan"
    D3D12Compute = "d3d12compute"
    WebGPU = "webgpu"
    CLDoubles = "cl_doubles"
    StrictFloat = "strict_float"
    JIT = "jit"
    NoAsserts = "no_asserts"
    NoBoundsQuery = "no_bounds_query"
