"""Target, for scripts that schedule by it. The device that runs a pipeline is chosen by `device=`, not by this."""

from __future__ import annotations

import os
from collections.abc import Iterable

from .enums import TargetFeature
from .language.expr import Type
from .offered import HalideClass, not_offered

_VECTOR_BYTES = 32
_GPU_FEATURES = frozenset(("opencl", "cuda", "metal", "vulkan", "d3d12compute", "webgpu"))


class Target(HalideClass):
    def __init__(self, text: str = "host") -> None:
        if not isinstance(text, str):
            not_offered("A Target made from other than text")
        self._words = text.split("-")

    def has_feature(self, feature: TargetFeature) -> bool:
        return feature.value in self._words

    def features_any_of(self, features: Iterable[TargetFeature]) -> bool:
        return any(map(self.has_feature, features))

    def features_all_of(self, features: Iterable[TargetFeature]) -> bool:
        return all(map(self.has_feature, features))

    def set_feature(self, f: TargetFeature, value: bool = True) -> None:
        self._words = [word for word in self._words if word != f.value] + [f.value] * value

    def with_feature(self, feature: TargetFeature) -> Target:
        target = Target(str(self))
        target.set_feature(feature)
        return target

    def without_feature(self, feature: TargetFeature) -> Target:
        target = Target(str(self))
        target.set_feature(feature, False)
        return target

    def has_gpu_feature(self) -> bool:
        return not _GPU_FEATURES.isdisjoint(self._words)

    def natural_vector_size(self, type: Type) -> int:
        return _VECTOR_BYTES // type.bytes()

    def to_string(self) -> str:
        return "-".join(self._words)

    __str__ = to_string

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and set(self._words) == set(other._words)

    def __repr__(self) -> str:
        return f"<Target {self}>"


def get_host_target() -> Target:
    return Target()


def get_target_from_environment() -> Target:
    return Target(os.environ.get("HL_TARGET") or "host")


def get_jit_target_from_environment() -> Target:
    return Target(os.environ.get("HL_JIT_TARGET") or "host")


def host_supports_target_device(target: Target) -> bool:
    """OpenCL is the one GPU interface here."""
    return _GPU_FEATURES.intersection(target._words) <= {TargetFeature.OpenCL.value}
