"""Func and its stages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn, Self

from ..ir import nodes
from ..ir.definitions import Definition
from ..ir.errors import HalideError
from ..ir.schedule import Loop, StageSchedule
from .execution.realization import Realizable
from .language.definitions import FuncState, Key
from .language.domains import RVar, VarOrRVar, rvars_of
from .language.entities import checked_label
from .language.expr import Expr, ExprLike, Type, constant_of, ir_type, is_defined, user_type, wrap
from .language.images import Image, ImageInput
from .language.params import OutputImageParam
from .language.recurrences import promise_step
from .language.references import FuncRef, Values, assign
from .language.variables import RangeLike, Var, ranges, var_named
from .language.wrappers import clone_of, wrapper_of
from .scheduling.loops import listed
from .scheduling.placement import WholeFunc
from .scheduling.stages import WholeStage


class Func(WholeFunc, Realizable):
    """`Func(name)`, `Func(types, dimensions, name)` to have the definition checked, or `Func(expr or image)`."""

    _stage = 0

    def __init__(self, source: Any = "", required_dimensions: int = 0, name: str = "") -> None:
        label = source if isinstance(source, str) else checked_label(name)
        self._state = FuncState(label or "f", is_named=bool(label))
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
        return self.output_buffers()[0]

    def output_buffers(self) -> list[OutputImageParam]:
        """One for each element of its Tuple."""
        state = self._state
        for argument in () if state.output_shapes else state.function().buffers:
            shape = ImageInput(state.label, argument.type, argument.dimensions)
            shape.name, shape.argument, shape.is_output = argument.name, argument, True
            state.output_shapes.append(shape)
            state.revision += 1
        return list(map(OutputImageParam, state.output_shapes))

    def in_(self, f: Func | Sequence[Func] = (), *, fs: Sequence[Func] = ()) -> Func:
        """A copy that these Funcs, or all, read in its place, and that can be scheduled on its own."""
        self._state.function()
        return Func._of(wrapper_of(self._state, states_of(fs or f), self.args(), self._state.call))

    def clone_in(self, f: Func | Sequence[Func] = (), *, fs: Sequence[Func] = ()) -> Func:
        """A Func with the same definitions, and the schedule so far, that these Funcs read in its place."""
        if not (callers := states_of(fs or f)):
            self._refuse("clone_in needs at least one Func that is to read the clone")
        return Func._of(clone_of(self._state, callers))

    def specialize(self, condition: ExprLike) -> Stage:
        """The schedule of the pure definition for the runs in which the condition holds."""
        return Stage(self._state, 0, self._specialization(condition))

    def promise_step(self, var: Var, step: ExprLike) -> Self:
        """Not a scheduling call: an unchecked promise that each point equals `step`, which reads its neighbour."""
        promise_step(self._state, self._dimension(var), Expr(step))
        return self

    def use_step(self) -> Stage:
        """The definitions compute only the first slice of each region, and the step the rest. Gives the step."""
        state = self._state
        if not state.recurrence:
            self._refuse("it has no step to use. State one with promise_step")
        state.reschedule(step_loops=state.schedule.step_loops or StageSchedule(tuple(map(Loop, state.vars))))
        return _Step(state, len(state.stages))

    def set_estimate(self, var: Var, min: ExprLike, extent: ExprLike) -> Self:
        """Not a scheduling call: the usual extent of an output guides its automatic schedule."""
        name, size, state = self._dimension(var), constant_of(extent) if is_defined(extent) else None, self._state
        if size is not None and size >= 1:
            estimates = dict(state.schedule.estimates) | {name: int(size)}
            self._observe(estimates=tuple(estimates.items()))
        return self

    def set_estimates(self, estimates: Sequence[RangeLike]) -> Self:
        if len(estimates) != self.dimensions():
            raise HalideError(f"Func {self.name()} has {self.dimensions()} dimensions, but {len(estimates)} estimates")
        for var, axis in zip(self.args(), ranges(estimates, f"the estimates of {self.name()}"), strict=False):
            self.set_estimate(var, axis.min, axis.extent)
        return self


class Stage(WholeStage):
    """An update definition, or a specialization of any definition, to schedule."""

    def __init__(self, state: FuncState, stage: int, path: tuple[int, ...] = ()) -> None:
        self._state, self._stage, self._path = state, stage, path

    def specialize(self, condition: ExprLike) -> Stage:
        """The schedule for the runs in which the condition holds."""
        return Stage(self._state, self._stage, self._specialization(condition))

    def name(self) -> str:
        return self._title

    def rfactor(self, *args: Any, preserved: Any = None, r: RVar | None = None, v: Var | None = None) -> Func:
        """`rfactor(r, v)` or `rfactor([(r, v), ...])`: a Func of partial results, with a Var `v` for each `r`."""
        from .scheduling.rfactor import rfactor  # which loads egglog

        if self._path or self._schedule.specializations:
            self._refuse("rfactor changes the definition that all specializations share. Call it before specialize")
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


class _Step(Stage):
    """The step of a recurrence, to schedule."""

    @property
    def _title(self) -> str:
        return f"the step of {self._state.label}"

    @property
    def _schedule(self) -> StageSchedule:
        assert self._state.schedule.step_loops
        return self._state.schedule.step_loops

    @property
    def _is_update(self) -> bool:
        return False

    def _change(self, **changes: Any) -> Self:
        if changes.keys() - {"loops", "steps"}:
            self._refuse("only its loops can be scheduled")
        self._state.reschedule(step_loops=replace(self._schedule, **changes))
        return self

    def _analysis(self) -> NoReturn:
        self._refuse("it has no RVars")

    def rfactor(self, *args: Any, **keywords: Any) -> NoReturn:
        self._analysis()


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
    func = Func._of(FuncState("lambda", is_named=False))
    func[args[:-1] or Var("_")] = args[-1]
    return func


def _scalars(result: Any) -> Any:
    return tuple(buffer[()] for buffer in result) if isinstance(result, tuple) else result[()]


def evaluate(expr: Values) -> Any:
    """The value of an expression that has no variables, or a tuple of values."""
    return _scalars(lambda_func(expr).interpret())


def evaluate_may_gpu(expr: Values) -> Any:
    """As `evaluate`, but computed by the OpenCL device."""
    return _scalars(lambda_func(expr).realize())
