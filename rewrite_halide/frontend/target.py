"""Target, for scripts that schedule by it. The device that runs a pipeline is chosen by `device=`, not by this."""

from __future__ import annotations

import copy
import os
import platform
import re
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

from ..backend.drivers import cpu_extensions, device_vector_bits, list_devices
from ..ir.errors import HalideError
from .enums import DeviceAPI, TargetArch, TargetFeature, TargetOS, TargetProcessorTune
from .language.expr import Type
from .offered import HalideClass, member_name

_F = TargetFeature
_API_FEATURES = {
    DeviceAPI.Metal: _F.Metal,
    DeviceAPI.OpenCL: _F.OpenCL,
    DeviceAPI.CUDA: _F.CUDA,
    DeviceAPI.Vulkan: _F.Vulkan,
    DeviceAPI.Hexagon: _F.HVX,
}
_GPU_FEATURES = frozenset((_F.OpenCL, _F.CUDA, _F.Metal, _F.Vulkan, _F.D3D12Compute, _F.WebGPU))
_PREFERRED_INTERFACES = (_F.Metal, _F.OpenCL, _F.CUDA, _F.D3D12Compute, _F.HVX, _F.HexagonDma, _F.Vulkan, _F.WebGPU)
_X86_FEATURES = frozenset(f for f in _F if re.match("avx(?!10)|sse|fma|f16c", f.value))
_ARCH_OF_FEATURE = (
    dict.fromkeys(_X86_FEATURES, TargetArch.X86)
    | dict.fromkeys((_F.ARMDotProd, _F.ARMFp16, _F.ARMv7s, _F.ARMv81a, _F.NoNEON, _F.SVE, _F.SVE2), TargetArch.ARM)
    | dict.fromkeys((_F.VSX, _F.POWER_ARCH_2_07), TargetArch.POWERPC)
    | dict.fromkeys((f for f in _F if f.value.startswith("wasm")), TargetArch.WebAssembly)
    | {_F.RVV: TargetArch.RISCV}
)
_FEATURE_WORDS = {f.value: {f} for f in _F if f.value} | {
    "hvx_128": {_F.HVX},
    "trace_all": {_F.TraceLoads, _F.TraceRealizations, _F.TraceStores},
}
_FIELD_WORDS: dict[str, tuple[str, Any]] = {
    **{each.value: ("arch", each) for each in TargetArch},
    **{str(bits): ("bits", bits) for bits in (32, 64)},
    **{each.value: ("os", each) for each in TargetOS},
    **{each.value: ("processor_tune", each) for each in TargetProcessorTune},
}

_HOST_SYSTEMS = {"linux": TargetOS.Linux, "darwin": TargetOS.OSX, "win32": TargetOS.Windows}
_HOST_MACHINES = {
    "x86|amd64|i.86": TargetArch.X86,
    "arm|aarch": TargetArch.ARM,
    "ppc": TargetArch.POWERPC,
    "riscv": TargetArch.RISCV,
}
_HOST_FEATURES = {
    "SSE41": _F.SSE41,
    "AVX": _F.AVX,
    "AVX2": _F.AVX2,
    "F16C": _F.F16C,
    "FMA3": _F.FMA,
    "AVX512F": _F.AVX512,
    "AVX512_SKX": _F.AVX512_Skylake,
    "AVX512_CNL": _F.AVX512_Cannonlake,
    "ASIMDDP": _F.ARMDotProd,
    "ASIMDHP": _F.ARMFp16,
    "VSX": _F.VSX,
}


class _WrongArguments(HalideError, TypeError):
    pass


class Target(HalideClass):
    """`Target(text)`, or `Target(os, arch, bits)` and then optionally a processor and a list of features."""

    def __init__(self, *args: Any) -> None:
        self.os, self.arch, self.bits = TargetOS.OSUnknown, TargetArch.ArchUnknown, 0
        self.processor_tune = TargetProcessorTune.TuneGeneric
        self._features: frozenset[TargetFeature] = frozenset()
        self._vector_bits = 0  # of a machine whose instruction set leaves them open
        match args:
            case ():
                pass
            case (str(text),):
                self._read(text or "host")
            case (TargetOS(), TargetArch(), int(), *rest):
                self.os, self.arch, self.bits = args[:3]
                if rest and isinstance(rest[0], TargetProcessorTune):
                    self.processor_tune = rest.pop(0)
                features = rest.pop(0) if rest and isinstance(rest[0], list | tuple) else ()
                if rest or not all(isinstance(feature, TargetFeature) for feature in features):
                    raise _WrongArguments(f"a Target's bits are followed by a list of TargetFeatures, not {args[3:]}")
                self.set_features(features)
            case _:
                raise _WrongArguments(f"a Target is made from text, or from an OS, an arch and bits, not from {args}")
        for feature in self._features if self.arch in (TargetArch.X86, TargetArch.ARM, TargetArch.WebAssembly) else ():
            if _ARCH_OF_FEATURE.get(feature, self.arch) is not self.arch:
                raise HalideError(f"in the target {self}, {feature.value} is not a feature of {self.arch.value}")

    def _read(self, text: str) -> None:
        words, given = text.split("-"), set()
        if words[0] == "host":
            vars(self).update(vars(_host()))
            del words[0]
        for word in words:
            if word in _FEATURE_WORDS:
                self.set_features(_FEATURE_WORDS[word])
            elif bits := re.fullmatch("vector_bits_([0-9]{1,9})", word):
                self._vector_bits = int(bits[1])
            elif word in _FIELD_WORDS and (field := _FIELD_WORDS[word][0]) not in given:
                setattr(self, *_FIELD_WORDS[word])
                given.add(field)
            else:
                raise HalideError(f"{word!r} is unknown or out of place in the target {text!r}")
        if self._has_unknowns() or ("arch" in given and "bits" not in given):
            raise HalideError(
                f"the target {text!r} must start with host, or give an arch, bits and an OS: x86-64-linux"
            )

    def _has_unknowns(self) -> bool:
        return self.os is TargetOS.OSUnknown or self.arch is TargetArch.ArchUnknown or not self.bits

    @staticmethod
    def validate_target_string(name: str) -> bool:
        try:
            Target()._read(name)
        except HalideError:
            return False
        return True

    def has_feature(self, feature: TargetFeature) -> bool:
        member_name(TargetFeature, feature)
        return feature in self._features or feature is _F.FeatureEnd

    def features_any_of(self, features: Iterable[TargetFeature]) -> bool:
        return any(map(self.has_feature, features))

    def features_all_of(self, features: Iterable[TargetFeature]) -> bool:
        return all(map(self.has_feature, features))

    def set_feature(self, f: TargetFeature, value: bool = True) -> None:
        if self.has_feature(f) != bool(value) and f is not _F.FeatureEnd:
            self._features ^= {f}

    def set_features(self, features: Iterable[TargetFeature], value: bool = True) -> None:
        for feature in features:
            self.set_feature(feature, value)

    def with_feature(self, feature: TargetFeature) -> Target:
        target = copy.copy(self)
        target.set_feature(feature)
        return target

    def without_feature(self, feature: TargetFeature) -> Target:
        target = copy.copy(self)
        target.set_feature(feature, False)
        return target

    def has_gpu_feature(self) -> bool:
        return not _GPU_FEATURES.isdisjoint(self._features)

    def has_large_buffers(self) -> bool:
        return self.bits == 64 and _F.LargeBuffers in self._features

    def maximum_buffer_size(self) -> int:
        """What the Target describes. Kernels here index with int32 whatever it says."""
        return (1 << (63 if self.has_large_buffers() else 31)) - 1

    def supported(self) -> bool:
        """Whether it describes this machine, with no GPU interface but OpenCL."""
        host = _host()
        is_here = (self.os, self.arch, self.bits) == (host.os, host.arch, host.bits)
        return is_here and self._features & _GPU_FEATURES <= {_F.OpenCL}

    def supports_device_api(self, device: DeviceAPI) -> bool:
        if device is DeviceAPI.Default_GPU:
            return self.has_gpu_feature()
        return self.has_feature(target_feature_for_device_api(device))

    def supports_type(self, type: Type, device: DeviceAPI | None = None) -> bool:
        """On one device interface, or on all the GPU interfaces that it has."""
        interfaces = self._features & _GPU_FEATURES
        if device is DeviceAPI.Default_GPU:
            interfaces = frozenset([f for f in _PREFERRED_INTERFACES if f in self._features][:1])
        elif device is not None:
            interfaces = frozenset([target_feature_for_device_api(device)])
        if device is None and type.bits() < 64:
            return True
        return all(self._interface_has(interface, type) for interface in interfaces)

    def _interface_has(self, interface: TargetFeature, type: Type) -> bool:
        bits = type.bits()
        if interface is _F.OpenCL:
            return not (type.is_float() and bits == 64) or _F.CLDoubles in self._features
        if interface is _F.Vulkan:
            needed = _FEATURE_WORDS.get(f"vk_{'float' if type.is_float() else 'int'}{bits}", set())
            return needed <= self._features
        if interface is _F.HVX:
            return type.is_scalar() or not (type.is_float() or bits == 64)
        return bits < 64 or interface not in _GPU_FEATURES - {_F.CUDA}

    def natural_vector_size(self, type: Type) -> int:
        """The lanes of the device's widest vector, unless the Target spells out another machine than this."""
        if not isinstance(type, Type):
            raise HalideError(f"expected a type such as UInt(8) or Float(32), not {type!r}")
        if self._has_unknowns() or self._instruction_set() == _host()._instruction_set():
            bits = device_vector_bits(self.has_gpu_feature())
        else:
            bits = self._described_vector_bits(type.is_float())
        return max(bits // (8 * type.bytes()), 1)

    def _instruction_set(self) -> tuple[object, ...]:
        return self.arch, self._features.intersection(_ARCH_OF_FEATURE), self._vector_bits

    def _described_vector_bits(self, of_floats: bool) -> int:
        has = self._features.__contains__
        match self.arch:
            case TargetArch.X86:
                avx512 = {f for f in self._features if f.value.startswith("avx512")}
                if avx512 if of_floats else avx512 - {_F.AVX512, _F.AVX512_KNL}:
                    return 512
                return 256 if avx512 or has(_F.AVX2) or (of_floats and has(_F.AVX)) else 128
            case TargetArch.ARM if has(_F.SVE2) or (of_floats and has(_F.SVE)):
                return self._vector_bits or 128
            case TargetArch.Hexagon:
                return 1024 if has(_F.HVX) and not of_floats else 0
            case TargetArch.WebAssembly:
                return 128 if has(_F.WasmSimd128) else 0
            case TargetArch.RISCV:
                return self._vector_bits if has(_F.RVV) else 0
        return 128

    def to_string(self) -> str:
        words = [self.arch.value, str(self.bits), self.os.value]
        words += [self.processor_tune.value] * (self.processor_tune is not TargetProcessorTune.TuneGeneric)
        named = {word for word, features in _FEATURE_WORDS.items() if features <= self._features}
        words += sorted(named - {f.value for f in _FEATURE_WORDS["trace_all"] if "trace_all" in named})
        return "-".join(words + [f"vector_bits_{self._vector_bits}"] * bool(self._vector_bits))

    __str__ = to_string

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"<Target {self}>"


@cache
def _host() -> Target:
    machine = platform.machine().lower()
    arch = next((arch for name, arch in _HOST_MACHINES.items() if re.match(name, machine)), TargetArch.ArchUnknown)
    features = [_HOST_FEATURES[name] for name in cpu_extensions() & _HOST_FEATURES.keys()]
    return Target(_HOST_SYSTEMS.get(sys.platform, TargetOS.NoOS), arch, sys.maxsize.bit_length() + 1, features)


def get_host_target() -> Target:
    return copy.copy(_host())


def get_target_from_environment() -> Target:
    return Target(os.environ.get("HL_TARGET", ""))


def get_jit_target_from_environment() -> Target:
    return Target(os.environ.get("HL_JIT_TARGET", "")).with_feature(_F.JIT)


def target_feature_for_device_api(api: DeviceAPI) -> TargetFeature:
    """`FeatureEnd`, which every Target has, for an interface that needs none."""
    member_name(DeviceAPI, api)
    return _API_FEATURES.get(api, _F.FeatureEnd)


def host_supports_target_device(target: Target) -> bool:
    """OpenCL is the one GPU interface here."""
    interfaces = target._features & (_GPU_FEATURES | {_F.HVX})
    return not interfaces or (interfaces == {_F.OpenCL} and bool(list_devices()))
