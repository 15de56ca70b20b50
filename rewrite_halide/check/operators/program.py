"""Runs instructions on a device, as kernels hold them. A build is slow, so one kernel has them all, at all widths."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ... import backend
from ...ir import build
from ...ir.buffers import Array, HostBuffer
from ...ir.definitions import BufferArgument, Program
from ...ir.nodes import Expr, For, ForKind, Instruction
from ...ir.types import Type
from ..scalars.claims import Points
from .inputs import length_of


class _Shelves:
    """Arrays, end to end in one buffer for each type: a kernel can take only so many buffers."""

    def __init__(self, role: str) -> None:
        self._role = role
        self._parts: dict[Type, list[Array]] = defaultdict(list)

    def name(self, type_: Type) -> str:
        return f"{self._role}_{type_.short_name}"

    def add(self, type_: Type, values: Array) -> int:
        """Gives the index of its first element."""
        self._parts[type_].append(values)
        return sum(map(len, self._parts[type_][:-1]))

    def arguments(self) -> tuple[BufferArgument, ...]:
        return tuple(BufferArgument(self.name(type_), type_, 1) for type_ in self._parts)

    def buffers(self) -> dict[str, HostBuffer]:
        return {self.name(type_): HostBuffer(np.concatenate(parts), (0,)) for type_, parts in self._parts.items()}


def run_at_each_width(
    jobs: Sequence[tuple[Instruction, Points]], device: backend.Device, fast_math: bool
) -> list[dict[int, Array]]:
    """For each job, and each count of lanes that the emitter can use, the value at each point."""
    widest = backend.dialect_of(device, fast_math).widest
    inputs, outputs, step = _Shelves("operands"), _Shelves("results"), build.variable("step")
    loops, places = [], []
    for instruction, points in jobs:
        count, result = -(-length_of(points) // widest) * widest, instruction.meaning.type
        starts = {each: inputs.add(each.type, np.resize(points[each.name], count)) for each in instruction.parameters}
        place = {}
        for lanes in (1 << power for power in range(widest.bit_length())):
            place[lanes] = outputs.add(result, np.zeros(count, result.dtype))
            operands = (build.load(p.type, inputs.name(p.type), _index(step, at, lanes)) for p, at in starts.items())
            value = build.selected(instruction, *operands)
            store = build.store(outputs.name(result), value, _index(step, place[lanes], lanes))
            loops.append(For(step.name, build.i32(0), build.i32(count // lanes), store))
        places.append((outputs.name(result), place, length_of(points)))
    body = For("once", build.i32(0), build.i32(1), build.block(*loops), ForKind.PARALLEL)
    program, buffers = Program("the text", inputs.arguments(), outputs.arguments(), (), body), outputs.buffers()
    backend.build(program, device, fast_math=fast_math).run(inputs.buffers() | buffers)
    return [
        {lanes: buffers[name].array[start : start + count] for lanes, start in place.items()}
        for name, place, count in places
    ]


def _index(step: Expr, start: int, lanes: int) -> Expr:
    first = build.add(build.mul(step, lanes), start)
    return build.ramp(first, 1, lanes) if lanes > 1 else first
