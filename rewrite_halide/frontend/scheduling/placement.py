"""The scheduling calls on a whole Func: where it is computed, over what, and how it is stored and traced."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from ...ir import build, nodes, schedule
from ..enums import DeviceAPI, MemoryType
from ..language.domains import RVar, VarOrRVar, loop_variable
from ..language.entities import shown
from ..language.expr import Expr, ExprLike, constant_of, is_defined, node_of, uses_of
from ..language.variables import Var, fixed_value
from ..offered import HalideClass, member_name
from .levels import LoopLevel
from .loops import Schedulable, listed
from .stages import WholeStage


class EvictionKey(HalideClass):
    """It names results that `memoize` keeps, and none are kept here."""

    def __init__(self, expr: ExprLike) -> None:
        self._expr = Expr(expr)


class WholeFunc(WholeStage):
    def _place(self, *exprs: Expr, **changes: Any) -> Self:
        self._state.reschedule(uses_of(exprs), **changes)
        return self

    def _dimension(self, var: Var) -> str:
        name, own = loop_variable(var)._name, self._state.function().vars
        if name not in own:
            self._refuse(f"{shown(name)} is not one of its arguments, which are: {', '.join(map(shown, own))}")
        return name

    def _positive(self, value: ExprLike, role: str) -> Expr:
        size = fixed_value(value, f"{role} in the schedule of {self._title}")
        if (constant := constant_of(size)) is not None and constant < 1:
            self._refuse(f"{role} must be positive, not {constant}")
        return size

    def _at(self, field: str, f: Schedulable | LoopLevel, *variables: VarOrRVar | None) -> Self:
        var = next((each for each in variables if each is not None), None)
        if f is None:
            self._refuse("a loop level is a Func and one of its variables, not None")
        (f if isinstance(f, LoopLevel) else LoopLevel(f, var))._give_to(self._state, field)
        return self

    def compute_root(self) -> Self:
        return self.compute_at(LoopLevel.root())

    def compute_inline(self) -> Self:
        return self.compute_at(LoopLevel.inlined())

    def compute_at(self, f: Schedulable | LoopLevel, var: VarOrRVar | None = None, *, rvar: RVar | None = None) -> Self:
        return self._at("compute_at", f, rvar, var)

    def store_root(self) -> Self:
        return self.store_at(LoopLevel.root())

    def store_at(self, f: Schedulable | LoopLevel, var: VarOrRVar | None = None, *, rvar: RVar | None = None) -> Self:
        return self._at("store_at", f, rvar, var)

    def hoist_storage_root(self) -> Self:
        return self.hoist_storage(LoopLevel.root())

    def hoist_storage(
        self, f: Schedulable | LoopLevel, var: VarOrRVar | None = None, *, rvar: RVar | None = None
    ) -> Self:
        """Allocates its memory at that level. Unlike `store_at`, it keeps no values between iterations."""
        return self._at("hoist_at", f, rvar, var)

    def store_in(self, memory_type: MemoryType) -> Self:
        return self._place(memory=nodes.MemoryType[member_name(MemoryType, memory_type)])

    def bound(self, var: Var, min: ExprLike, extent: ExprLike) -> Self:
        name = self._dimension(var)
        role = f"the bound on {shown(name)} in the schedule of {self._title}"
        *low, size = (fixed_value(part, role) for part in ([min, extent] if is_defined(min) else [extent]))
        bound = schedule.Bound(name, node_of(low[0]) if low else None, node_of(size))
        return self._observe(*low, size, bounds=(*(b for b in self._state.schedule.bounds if b.var != name), bound))

    def bound_extent(self, var: Var, extent: ExprLike) -> Self:
        return self.bound(var, Expr(), extent)

    def _align(self, var: Var, modulus: ExprLike, *remainder: Expr) -> Self:
        name = self._dimension(var)
        size = self._positive(modulus, f"the modulus that aligns {shown(name)}")
        new = schedule.Alignment(name, node_of(size), node_of(remainder[0]) if remainder else None)
        return self._observe(size, *remainder, alignments=(*self._state.schedule.alignments, new))

    def align_bounds(self, var: Var, modulus: ExprLike, remainder: ExprLike = 0) -> Self:
        """Widens what is computed, until its min and the first point past it leave `remainder`."""
        return self._align(var, modulus, fixed_value(remainder, f"the remainder in the schedule of {self._title}"))

    def align_extent(self, var: Var, modulus: ExprLike) -> Self:
        return self._align(var, modulus)

    def _size_storage(self, field: str, dim: Var, value: ExprLike, role: str) -> Self:
        name = self._dimension(dim)
        size = self._positive(value, f"the {role} of the storage of {shown(name)}")
        sizes = dict(getattr(self._state.schedule, field)) | {name: node_of(size)}
        return self._place(size, **{field: tuple(sizes.items())})

    def align_storage(self, dim: Var, alignment: ExprLike) -> Self:
        return self._size_storage("storage_alignments", dim, alignment, "alignment")

    def bound_storage(self, dim: Var, bound: ExprLike) -> Self:
        return self._size_storage("storage_bounds", dim, bound, "bound")

    def fold_storage(self, dim: Var, extent: ExprLike, fold_forward: bool = True) -> Self:
        """The direction is found by the compiler."""
        name = self._dimension(dim)
        size = fixed_value(extent, f"the fold of {shown(name)} in the schedule of {self._title}")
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

    def async_(self) -> Self:
        """Does nothing: a producer runs before its consumer."""
        return self._place()

    def ring_buffer(self, extent: ExprLike) -> Self:
        """Does nothing, since only an asynchronous producer could use the ring."""
        self._positive(extent, "the extent of a ring buffer")
        return self._place()

    def memoize(self, eviction_key: EvictionKey | None = None) -> Self:
        """Does nothing: each run computes the Func afresh."""
        if not isinstance(eviction_key, EvictionKey | None):
            self._refuse(f"memoize takes an EvictionKey, not {eviction_key!r}")
        return self._place()

    def copy_to_device(self, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """For a Func that only copies another. It stays an ordinary copy, since all Funcs run on one device."""
        function = self._state.function()
        value, *others = (value for stage in function.stages for value in stage.values)
        if others or not (isinstance(value, nodes.Call) and value.args == tuple(map(build.variable, function.vars))):
            self._refuse("only a Func whose one definition reads a Func or an image at the same point is a copy")
        return self._place()

    def copy_to_host(self) -> Self:
        return self.copy_to_device()

    def _observe(self, *exprs: Expr, **changes: Any) -> Self:
        """Not a scheduling call: a pipeline with no other is still scheduled automatically."""
        self._state.schedule = replace(self._state.schedule, **changes)
        self._state.uses |= uses_of(exprs)
        self._state.revision += 1
        return self

    def _trace(self, **changes: Any) -> Self:
        return self._observe(tracing=replace(self._state.schedule.tracing, **changes))

    def trace_stores(self) -> Self:
        return self._observe(trace_stores=True)

    def trace_loads(self) -> Self:
        return self._trace(loads=True)

    def trace_realizations(self) -> Self:
        return self._trace(realizations=True)

    def add_trace_tag(self, trace_tag: str) -> Self:
        return self._trace(tags=(*self._state.schedule.tracing.tags, self._text(trace_tag, "a trace tag")))
