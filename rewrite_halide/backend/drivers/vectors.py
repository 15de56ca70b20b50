"""How wide the vectors of this machine's CPU and of an OpenCL device are."""

from __future__ import annotations

from .choice import choose_device
from .start import list_devices

_LEAST_BITS = 128  # a GPU's lanes are scalar, but it loads and stores this much at once


def cpu_extensions() -> frozenset[str]:
    """Those of this machine's instruction set, by NumPy's names."""
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found, unused-ignore]

    return frozenset(name for name, is_present in __cpu_features__.items() if is_present)


def cpu_vector_bits() -> int:
    """The widest vector of this machine's CPU."""
    extensions = cpu_extensions()
    return 512 if "AVX512F" in extensions else 256 if "AVX2" in extensions else _LEAST_BITS


def device_vector_bits(wants_gpu: bool) -> int:
    """The widest vector of the device that would be chosen, or with none, of this machine's CPU."""
    device = choose_device(wants_gpu=wants_gpu) if list_devices() else None
    if device is None or device.is_native:  # PoCL reports the width of the CPU that its LLVM takes this one for
        return cpu_vector_bits()
    return max(32 * device.native_floats, _LEAST_BITS)
