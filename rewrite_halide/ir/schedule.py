"""Schedules as plain data: how a Func's loops are shaped, and where it is computed and stored."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from .nodes import Expr, ForKind, MemoryType, Partition


class TailStrategy(StrEnum):
    Auto = "Auto"
    RoundUp = "RoundUp"
    GuardWithIf = "GuardWithIf"
    Predicate = "Predicate"
    ShiftInwards = "ShiftInwards"


@dataclass(frozen=True)
class Split:
    """`outer` or `inner` may reuse the name `old`."""

    old: str
    outer: str
    inner: str
    factor: Expr
    tail: TailStrategy = TailStrategy.Auto


@dataclass(frozen=True)
class Fuse:
    inner: str
    outer: str
    fused: str


@dataclass(frozen=True)
class Rename:
    old: str
    new: str


@dataclass(frozen=True)
class Loop:
    var: str
    kind: ForKind = ForKind.SERIAL
    is_reduction: bool = False  # derived from an RVar
    partition: Partition = Partition.Auto


@dataclass(frozen=True)
class StageSchedule:
    loops: tuple[Loop, ...]  # what the steps leave, innermost first
    steps: tuple[Split | Fuse | Rename, ...] = ()
    allow_race_conditions: bool = False
    atomic: bool = False


@dataclass(frozen=True)
class LoopLevel:
    """Just inside the loop over `var` of `func`, in each stage that has such a loop unless one is named."""

    func: str
    var: str
    stage: int | None = None


ROOT = LoopLevel("", "root")
OUTERMOST = "__outermost"  # the `var` of a level that is around all the loops of a stage


@dataclass(frozen=True)
class Bound:
    var: str
    min: Expr | None
    extent: Expr


@dataclass(frozen=True)
class FuncSchedule:
    compute_at: LoopLevel | None = None  # None: inlined
    store_at: LoopLevel | None = None  # None: where it is computed
    bounds: tuple[Bound, ...] = ()
    storage_order: tuple[str, ...] = ()  # innermost first; empty for the order of the arguments
    folds: tuple[tuple[str, Expr], ...] = ()
    memory: MemoryType = MemoryType.Auto
    trace_stores: bool = False
    estimates: tuple[tuple[str, int], ...] = ()  # usual extents, which guide an automatic schedule
