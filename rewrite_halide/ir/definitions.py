"""Pipelines as plain data: what the front end hands to the interpreter and to lowering.

Funcs, images, Params, Vars and RVars have distinct names here. The front end escapes every dot that a user
wrote, so the dotted names that the compiler derives (`f.s0.x`, `input.min.0`) never collide with them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from .effects import PRINT, effect_names, where_defined
from .nodes import TRUE, Expr, ForKind, Op, Stmt, Variable
from .schedule import FuncSchedule, StageSchedule
from .types import I32, Type

_GPU_LOOPS = (ForKind.GPU_BLOCK, ForKind.GPU_THREAD, ForKind.GPU_PIXEL)


@dataclass(frozen=True)
class ReductionVariable:
    name: str
    min: Expr
    extent: Expr


@dataclass(frozen=True)
class Definition:
    """`f[args] = values`, at each point of `domain` (innermost first) where `predicate` holds."""

    args: tuple[Expr, ...]
    values: tuple[Expr, ...]
    schedule: StageSchedule
    domain: tuple[ReductionVariable, ...] = ()
    predicate: Expr = TRUE

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return self.predicate, *self.args, *self.values

    @property
    def has_gpu_loops(self) -> bool:
        return any(loop.kind in _GPU_LOOPS for each in self.schedule.variants() for loop in each.loops)


@dataclass(frozen=True)
class Recurrence:
    """A second way to compute a Func of one value, which a schedule may take or leave: each point from its neighbour.

    `step` equals the Func at its Vars, and reads it once: at `var - 1`, or at `var + 1` if it descends. Its other reads
    are among those that the stages make for these two points.
    """

    var: str
    step: Expr
    is_descending: bool = False


@dataclass(frozen=True)
class Function:
    name: str
    vars: tuple[str, ...]
    stages: tuple[Definition, ...]  # the pure definition, then the updates
    schedule: FuncSchedule = field(default_factory=FuncSchedule)
    origin: str = ""  # if an automatic schedule made it: the user's Func whose work it does
    recurrence: Recurrence | None = None

    @property
    def types(self) -> tuple[Type, ...]:
        return tuple(value.type for value in self.stages[0].values)

    @cached_property
    def effects(self) -> frozenset[str]:
        """Which of the intrinsics that print and fail its definitions hold."""
        return effect_names(expr for stage in self.stages for expr in stage.expressions)

    @cached_property
    def has_undef(self) -> bool:
        """Whether its pure definition leaves points as they are."""
        return any(where_defined(value) is not TRUE for value in self.stages[0].values)

    @cached_property
    def buffers(self) -> tuple[BufferArgument, ...]:
        """One for each element of its Tuple."""
        names = [f"{self.name}.{index}" for index in range(len(self.types))] if self.types[1:] else [self.name]
        return tuple(BufferArgument(n, t, len(self.vars)) for n, t in zip(names, self.types, strict=True))


@dataclass(frozen=True)
class BufferArgument:
    """A buffer whose shape is known at run time. Index 0 is the element at its mins; strides may be negative."""

    name: str
    type: Type
    dimensions: int

    def min(self, dimension: int) -> Variable:
        return Variable(I32, f"{self.name}.min.{dimension}")

    def extent(self, dimension: int) -> Variable:
        return Variable(I32, f"{self.name}.extent.{dimension}")

    def stride(self, dimension: int) -> Variable:
        """In elements."""
        return Variable(I32, f"{self.name}.stride.{dimension}")

    @cached_property
    def shape(self) -> tuple[Variable, ...]:
        """All its mins, extents and strides."""
        return tuple(part(d) for part in (self.min, self.extent, self.stride) for d in range(self.dimensions))


def in_place_mark(image: str) -> str:
    """Among the known shapes, this says that an image has the very elements of the output."""
    return f"{image}.is_output"


@dataclass(frozen=True)
class Pipeline:
    functions: tuple[Function, ...]  # producers before their consumers, so an output is last
    images: tuple[BufferArgument, ...] = ()
    params: tuple[Variable, ...] = ()
    is_scheduled: bool = False  # whether the user made any scheduling call
    output_names: tuple[str, ...] = ()  # in the order of their buffers; empty if the last Func is the only output
    kept: frozenset[str] = frozenset()  # the Funcs whose written schedules an automatic one must leave as they are

    @cached_property
    def outputs(self) -> tuple[Function, ...]:
        """Each is computed at the root, into its buffers. Other Funcs may read it there."""
        functions = {function.name: function for function in self.functions}
        return tuple(functions[name] for name in self.output_names) or self.functions[-1:]

    @property
    def output_buffers(self) -> tuple[BufferArgument, ...]:
        return tuple(buffer for output in self.outputs for buffer in output.buffers)

    @property
    def name(self) -> str:
        return self.outputs[0].name

    def is_output(self, function: Function) -> bool:
        return any(function.name == output.name for output in self.outputs)

    def map_outputs(self, change: Callable[[Function], Function]) -> Pipeline:
        return replace(self, functions=tuple(change(f) if self.is_output(f) else f for f in self.functions))

    @property
    def has_gpu_loops(self) -> bool:
        return any(stage.has_gpu_loops for function in self.functions for stage in function.stages)

    @cached_property
    def shows_its_schedule(self) -> bool:
        """Whether the order of its points can be seen, or a point that is not needed could fail a `require`."""
        return any(
            f.schedule.is_traced or PRINT in f.effects or (f.effects and (f.stages[1:] or not self.is_output(f)))
            for f in self.functions
        )

    def keeps_schedule(self, on_gpu: bool) -> bool:
        """Whether it runs as it was scheduled. A schedule for a CPU would leave most of a GPU idle."""
        if not (self.is_scheduled and on_gpu):
            return self.is_scheduled
        return self.has_gpu_loops or self.shows_its_schedule


@dataclass(frozen=True)
class Program:
    """A lowered pipeline. The body's free variables are the params and the shapes of the buffers."""

    name: str
    inputs: tuple[BufferArgument, ...]
    outputs: tuple[BufferArgument, ...]
    params: tuple[Variable, ...]
    body: Stmt
    overwrites_outputs: bool = False  # whether it stores each element of an output before it reads it
    # The two sides of each added line that says how to write an operator in C's. They go before the built-in lines.
    definitions: tuple[tuple[Op, Expr], ...] = ()
