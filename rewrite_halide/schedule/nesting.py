"""Builds the loops of a stage, for the schedules that the compiler writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..ir import build
from ..ir.definitions import Definition
from ..ir.nodes import ForKind, Partition
from ..ir.schedule import Loop, Split, StageSchedule, TailStrategy


class Loops:
    """Collects splits, and loops from the innermost. Only a loop that asks for it is partitioned."""

    def __init__(self) -> None:
        self._steps: list[Split] = []
        self.loops: list[Loop] = []

    def split(self, var: str, outer: str, inner: str, factor: int, tail: TailStrategy) -> tuple[str, str]:
        self._steps.append(Split(var, f"{var}.{outer}", f"{var}.{inner}", build.i32(factor), tail))
        return self._steps[-1].outer, self._steps[-1].inner

    def add(self, *variables: str | None, kind: ForKind = ForKind.SERIAL, is_cut: bool = False) -> None:
        policy = Partition.Auto if is_cut or kind in (ForKind.VECTORIZED, ForKind.UNROLLED) else Partition.Never
        self.loops += [Loop(var, kind, False, policy) for var in variables if var]

    def add_reductions(self, stage: Definition, is_cut: bool = False) -> None:
        policy = Partition.Auto if is_cut else Partition.Never
        self.loops += [replace(loop, partition=policy) for loop in stage.schedule.loops if loop.is_reduction]

    def unroll(self, channels: Mapping[str, int]) -> list[str]:
        """Gives the loops around them, which run once if the channels are as many as expected."""
        halves = [self.split(var, "group", "each", n, TailStrategy.GuardWithIf) for var, n in channels.items()]
        self.add(*(inner for _, inner in halves), kind=ForKind.UNROLLED)
        return [outer for outer, _ in halves]

    def vectorize(self, var: str, lanes: int, tail: TailStrategy) -> str:
        if lanes == 1:
            return var
        outer, inner = self.split(var, "vector", "lane", lanes, tail)
        self.add(inner, kind=ForKind.VECTORIZED)
        return outer

    def schedule(self) -> StageSchedule:
        return StageSchedule(tuple(self.loops), tuple(self._steps))


def plain_loops(stage: Definition) -> StageSchedule:
    return StageSchedule(tuple(replace(loop, partition=Partition.Never) for loop in stage.schedule.loops))
