"""The device poses as one of another kind, so that one machine runs the code that those would get."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ...backend import Device, choose_device
from ...ir.nodes import Expr
from ...ir.traversal import walk
from ...ir.types import F32, F64, Type
from ..chance import Chance


class Posing(NamedTuple):
    as_gpu: bool = False  # a GPU's automatic schedule, and all that `as_standard` brings
    as_standard: bool = False  # OpenCL C 1.2 and copies of the buffers, as on any driver but PoCL
    inexact_division: bool = False  # float32 quotients and roots go through float64, or without it through integers
    no_float64: bool = False

    def plainer(self) -> Iterator[Posing]:
        return (self._replace(**{name: False}) for name, is_on in self._asdict().items() if is_on)


NO_POSING = Posing()


def types_in(*exprs: Expr) -> set[Type]:
    return {node.type.element for node in walk(*exprs) if isinstance(node, Expr)}


def random_posing(chance: Chance, types: Collection[Type]) -> Posing:
    """For a program of these types."""
    kind = chance.one_of("gpu", "gpu", "standard", *["own"] * 5)
    inexact_division = F32 in types and chance.happens(0.6)
    no_float64 = inexact_division and F64 not in types and chance.happens(0.7)
    return Posing(kind == "gpu", kind == "standard", inexact_division, no_float64)


@cache
def posing_device(posing: Posing) -> Device:
    device = choose_device()
    return replace(
        device,
        is_gpu=device.is_gpu or posing.as_gpu,
        is_native=device.is_native and not (posing.as_gpu or posing.as_standard),
        rounds_division=device.rounds_division and not posing.inexact_division,
        extensions=device.extensions - {"cl_khr_fp64"} if posing.no_float64 else device.extensions,
    )
