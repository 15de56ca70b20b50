"""Func, its updates and its loop levels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from ..ir import nodes, schedule
from ..ir.definitions import Definition
from ..ir.errors import HalideError
from .enums import MemoryType
from .execution.realization import Realizable
from .language.definitions import FuncState, Key
from .language.domains import RVar, VarOrRVar, loop_variable, rvars_of
from .language.entities import checked_label, shown
from .language.expr import Expr, ExprLike, Type, constant_of, ir_type, is_defined, node_of, user_type, wrap
from .language.images import Image, ImageInput
from .language.params import OutputImageParam
from .language.references import FuncRef, Values, assign
from .language.variables import RangeLike, Var, fixed_value, ranges, var_named
from .language.wrappers import wrapper_of
from .offered import HalideClass, member_name
from .scheduling.loops import Schedulable, listed


class LoopLevel(HalideClass):
    def __init__(self, func: Func, var: VarOrRVar, stage_index: int = -1) -> None:
        if not isinstance(func, Func):
            raise HalideError(f"a loop level is a Func and one of its variables, not {func!r}")
        stage = stage_index if stage_index >= 0 else None
        self._level: schedule.LoopLevel | None = schedule.LoopLevel(func._state.name, loop_variable(var)._name, stage)

    @classmethod
    def _of(cls, level: schedule.LoopLevel | None) -> LoopLevel:
        result = cls.__new__(cls)
        result._level = level
        return result

    @classmethod
    def root(cls) -> LoopLevel:
        return cls._of(schedule.ROOT)

    @classmethod
    def inlined(cls) -> LoopLevel:
        return cls._of(None)


def _level(f: Func | LoopLevel | None, var: VarOrRVar | None) -> schedule.LoopLevel | None:
    return (f if isinstance(f, LoopLevel) else LoopLevel(f, var))._level  # type: ignore[arg-type]


class Func(Schedulable, Realizable):
    """`Func(name)`, `Func(types, dimensions, name)` to have the definition checked, or `Func(expr or image)`."""

    _stage = 0

    def __init__(self, source: Any = "", required_dimensions: int = 0, name: str = "") -> None:
        self._state = FuncState((source if isinstance(source, str) else checked_label(name)) or "f")
        if isinstance(source, Type | list | tuple):
            self._state.required = (tuple(map(ir_type, listed([source]))), required_dimensions)
        elif not isinstance(source, str):
            self[Var("_")] = source._call(Var("_")) if isinstance(source, Image) else source

    @classmethod
    def _of(cls, state: FuncState) -> Func:
        func = cls.__new__(cls)
        func._state = state
        return func

    def __getitem__(self, key: Key) -> FuncRef:
        return FuncRef(self._state, key)

    def __setitem__(self, key: Key, value: Values) -> None:
        assign(self._state, key, value)

    __iter__ = None  # or Python would iterate by calling it at 0, 1, 2, ... for ever

    def __repr__(self) -> str:
        return f"<Func {self.name()!r}>"

    def name(self) -> str:
        return self._state.label

    def defined(self) -> bool:
        return bool(self._state.stages)

    def dimensions(self) -> int:
        return self._state.required[1] if self._state.required else len(self._state.function().vars)

    def args(self) -> list[Var]:
        return [var_named(name) for name in self._state.vars]

    def types(self) -> list[Type]:
        return list(map(user_type, self._state.required[0] if self._state.required else self._state.function().types))

    def outputs(self) -> int:
        return len(self.types())

    def _only(self, items: Sequence[Any]) -> Any:
        if len(items) != 1:
            raise HalideError(f"Func {self.name()} gives a Tuple of {len(items)} values, not one")
        return items[0]

    def _wrapped(self, exprs: Sequence[nodes.Expr]) -> tuple[Expr, ...]:
        return tuple(wrap(expr, self._state.uses | {self._state}) for expr in exprs)

    def type(self) -> Type:
        return self._only(self.types())  # type: ignore[no-any-return]

    def values(self) -> tuple[Expr, ...]:
        return self._wrapped(self._state.function().stages[0].values)

    def value(self) -> Expr:
        return self._only(self.values())  # type: ignore[no-any-return]

    def num_update_definitions(self) -> int:
        return len(self._state.stages[1:])

    def has_update_definition(self) -> bool:
        return self.num_update_definitions() > 0

    def _update(self, idx: int) -> Definition:
        if not 0 <= idx < self.num_update_definitions():
            raise HalideError(f"Func {self.name()} has no update {idx}: it has {self.num_update_definitions()}")
        return self._state.stages[idx + 1]

    def update(self, idx: int = 0) -> Stage:
        self._update(idx)
        return Stage(self._state, idx + 1)

    def update_args(self, idx: int = 0) -> list[Expr]:
        return list(self._wrapped(self._update(idx).args))

    def update_values(self, idx: int = 0) -> tuple[Expr, ...]:
        return self._wrapped(self._update(idx).values)

    def update_value(self, idx: int = 0) -> Expr:
        return self._only(self.update_values(idx))  # type: ignore[no-any-return]

    def rvars(self, idx: int = 0) -> list[RVar]:
        self._update(idx)
        domain = self._state.domains[idx + 1]
        return rvars_of(domain) if domain else []

    def output_buffer(self) -> OutputImageParam:
        state = self._state
        if state.output is None:
            argument = state.function().buffers[0]
            state.output = ImageInput(state.label, argument.type, argument.dimensions)
            state.output.name, state.output.argument, state.output.is_output = state.name, argument, True
            state.revision += 1
        return OutputImageParam(state.output)

    def in_(self, f: Func | Sequence[Func] = (), *, fs: Sequence[Func] = ()) -> Func:
        """A copy that these Funcs, or all, read in its place, and that can be scheduled on its own."""
        self._state.function()
        return Func._of(wrapper_of(self._state, states_of(fs or f), self.args(), self._state.call))

    def _place(self, *exprs: Expr, **changes: Any) -> Self:
        self._state.reschedule(frozenset().union(*(expr._uses for expr in exprs)), **changes)
        return self

    def _dimension(self, var: Var) -> str:
        name, own = loop_variable(var)._name, self._state.function().vars
        if name not in own:
            self._refuse(f"{shown(name)} is not one of its arguments, which are: {', '.join(map(shown, own))}")
        return name

    def compute_root(self) -> Self:
        return self._place(compute_at=schedule.ROOT)

    def compute_inline(self) -> Self:
        return self._place(compute_at=None)

    def compute_at(self, f: Func | LoopLevel, var: VarOrRVar | None = None, *, rvar: RVar | None = None) -> Self:
        return self._place(compute_at=_level(f, var if rvar is None else rvar))

    def store_root(self) -> Self:
        return self._place(store_at=schedule.ROOT)

    def store_at(self, f: Func | LoopLevel, var: VarOrRVar | None = None, *, rvar: RVar | None = None) -> Self:
        return self._place(store_at=_level(f, var if rvar is None else rvar))

    def store_in(self, memory_type: MemoryType) -> Self:
        return self._place(memory=nodes.MemoryType[member_name(MemoryType, memory_type)])

    def bound(self, var: Var, min: ExprLike, extent: ExprLike) -> Self:
        name = self._dimension(var)
        role = f"the bound on {shown(name)} in the schedule of {self.name()}"
        *low, size = (fixed_value(part, role) for part in ([min, extent] if is_defined(min) else [extent]))
        bound = schedule.Bound(name, node_of(low[0]) if low else None, node_of(size))
        return self._place(*low, size, bounds=(*(b for b in self._state.schedule.bounds if b.var != name), bound))

    def bound_extent(self, var: Var, extent: ExprLike) -> Self:
        return self.bound(var, Expr(), extent)

    def fold_storage(self, dim: Var, extent: ExprLike, fold_forward: bool = True) -> Self:
        """The direction is found by the compiler."""
        name = self._dimension(dim)
        size = fixed_value(extent, f"the fold of {shown(name)} in the schedule of {self.name()}")
        if (constant := constant_of(size)) is not None and constant < 1:
            self._refuse(f"the storage of {shown(name)} cannot be folded to {constant} elements")
        return self._place(size, folds=tuple((dict(self._state.schedule.folds) | {name: node_of(size)}).items()))

    def reorder_storage(self, *args: Any, dims: Sequence[Var] = ()) -> Self:
        """From the innermost. Dimensions that aren't named keep their places."""
        chosen = [self._dimension(var) for var in listed(args) or dims]
        for name in chosen:
            if chosen.count(name) > 1:
                self._refuse(f"reorder_storage names {shown(name)} twice")
        order, old = iter(chosen), self._state.schedule.storage_order or self._state.vars
        return self._place(storage_order=tuple(next(order) if name in chosen else name for name in old))

    def trace_stores(self) -> Self:
        """Not a scheduling call: a pipeline with no other is still scheduled automatically."""
        self._state.schedule = replace(self._state.schedule, trace_stores=True)
        self._state.revision += 1
        return self

    def set_estimate(self, var: Var, min: ExprLike, extent: ExprLike) -> Self:
        """Not a scheduling call: the usual extent of an output guides its automatic schedule."""
        name, size, state = self._dimension(var), constant_of(extent) if is_defined(extent) else None, self._state
        if size is not None and size >= 1:
            estimates = dict(state.schedule.estimates) | {name: int(size)}
            state.schedule = replace(state.schedule, estimates=tuple(estimates.items()))
            state.revision += 1
        return self

    def set_estimates(self, estimates: Sequence[RangeLike]) -> Self:
        if len(estimates) != self.dimensions():
            raise HalideError(f"Func {self.name()} has {self.dimensions()} dimensions, but {len(estimates)} estimates")
        for var, axis in zip(self.args(), ranges(estimates, f"the estimates of {self.name()}"), strict=False):
            self.set_estimate(var, axis.min, axis.extent)
        return self


class Stage(Schedulable):
    """An update definition, to schedule."""

    def __init__(self, state: FuncState, stage: int) -> None:
        self._state, self._stage = state, stage

    def name(self) -> str:
        return self._title

    def rfactor(self, *args: Any, preserved: Any = None, r: RVar | None = None, v: Var | None = None) -> Func:
        """`rfactor(r, v)` or `rfactor([(r, v), ...])`: a Func of partial results, with a Var `v` for each `r`."""
        from .scheduling.rfactor import rfactor  # which loads egglog

        given = [*args, *(arg for arg in (preserved, r, v) if arg is not None)]
        pairs: Any = given[0] if len(given) == 1 else [given]
        if not isinstance(pairs, Sequence) or not all(
            isinstance(pair, Sequence) and len(pair) == 2 and isinstance(pair[1], Var) for pair in pairs
        ):
            self._refuse("rfactor takes an RVar and a Var, or a list of such pairs")
        partials, loops = Func(), [(self._loop(rvar), var) for rvar, var in pairs]
        partials._state = rfactor(self._state, self._stage, loops, self._refuse)
        return partials

    def unscheduled(self) -> None:
        """Halide warns of an update without a schedule unless this is called. Here there is no warning."""


def can_parallelize_rvar(rvar: VarOrRVar, func: Func | Stage, update: int = 0) -> bool:
    """Whether it is proved that no two iterations that differ in `rvar` touch one element, one of them storing."""
    if not isinstance(func, Func | Stage):
        raise HalideError(f"can_parallelize_rvar takes an RVar, then a Func or one of its updates, not {func!r}")
    stage = func.update(update) if isinstance(func, Func) else func
    return stage._analysis().races.in_loop(stage._schedule, stage._loop(rvar).var) is None


def states_of(given: Func | Sequence[Func]) -> list[FuncState]:
    if not all(isinstance(func, Func) for func in listed([given])):
        raise HalideError(f"expected a Func or a list of Funcs, not {given!r}")
    return [func._state for func in listed([given])]


def funcs(names: str) -> tuple[Func, ...]:
    """A Func for each word."""
    return tuple(Func(name) for name in names.split())


def lambda_func(*args: Any) -> Func:
    """`lambda_func(x, y, expr)`."""
    func = Func("lambda")
    func[args[:-1] or Var("_")] = args[-1]
    return func


def evaluate(expr: Values) -> Any:
    """The value of an expression that has no variables, or a tuple of values."""
    result = lambda_func(expr).interpret()
    return tuple(buffer[()] for buffer in result) if isinstance(result, tuple) else result[()]
