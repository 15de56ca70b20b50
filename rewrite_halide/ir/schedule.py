"""Schedules as plain data: how a Func's loops are shaped, and where it is computed and stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from .nodes import Expr, ForKind, MemoryType, Partition, StringImm


class TailStrategy(StrEnum):
    Auto = "Auto"
    RoundUp = "RoundUp"
    GuardWithIf = "GuardWithIf"
    Predicate = "Predicate"
    ShiftInwards = "ShiftInwards"
    PredicateLoads = "PredicateLoads"
    PredicateStores = "PredicateStores"
    RoundUpAndBlend = "RoundUpAndBlend"
    ShiftInwardsAndBlend = "ShiftInwardsAndBlend"


class LoopAlignStrategy(StrEnum):
    Auto = "Auto"
    AlignStart = "AlignStart"
    AlignEnd = "AlignEnd"
    NoAlign = "NoAlign"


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
    specializations: tuple[Specialization, ...] = ()  # the first whose condition holds takes the place of the above
    failure: StringImm | None = None  # if none holds, the run ends with this message
    compute_with: ComputeWith | None = None

    def variants(self) -> Iterator[StageSchedule]:
        """Those of its specializations, at any depth, and then itself."""
        for specialization in self.specializations:
            yield from specialization.schedule.variants()
        yield self

    def with_variant(self, path: Sequence[int], new: StageSchedule) -> StageSchedule:
        """`path` has the place of a specialization among those of each schedule on the way to it."""
        if not path:
            return new
        branches = list(self.specializations)
        old = branches[path[0]]
        branches[path[0]] = replace(old, schedule=old.schedule.with_variant(path[1:], new))
        return replace(self, specializations=tuple(branches))


@dataclass(frozen=True)
class Specialization:
    condition: Expr
    schedule: StageSchedule


@dataclass(frozen=True)
class ComputeWith:
    """A stage shares its loops, from the outermost to that over `var`, with a stage of another Func."""

    func: str
    stage: int
    var: str
    alignments: tuple[tuple[str, LoopAlignStrategy], ...] = ()  # by loop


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
class Alignment:
    """A region grows until its extent is a multiple of `modulus` and, given a `remainder`, its min leaves that."""

    var: str
    modulus: Expr
    remainder: Expr | None


@dataclass(frozen=True)
class Tracing:
    """What is printed of a Func, besides its stores."""

    loads: bool = False
    realizations: bool = False
    tags: tuple[StringImm, ...] = ()
    images: tuple[str, ...] = ()  # those that it reads whose loads are printed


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
    hoist_at: LoopLevel | None = None  # where its memory is allocated; None: where it is stored
    alignments: tuple[Alignment, ...] = ()
    storage_alignments: tuple[tuple[str, Expr], ...] = ()
    storage_bounds: tuple[tuple[str, Expr], ...] = ()
    tracing: Tracing = Tracing()
    step_loops: StageSchedule | None = None  # those of its recurrence's step; None if the stages compute every point

    @property
    def is_traced(self) -> bool:
        return self.trace_stores or self.tracing.loads or self.tracing.realizations or bool(self.tracing.images)
