"""A Func's definitions, and what makes one legal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NoReturn

from ...ir import build, nodes, types
from ...ir.definitions import Definition, Function, Recurrence
from ...ir.errors import HalideError
from ...ir.limits import MAX_DIMENSIONS, MAX_NODES, require_at_most, require_size
from ...ir.schedule import FuncSchedule, Loop, LoopLevel, StageSchedule
from ...ir.traversal import walk
from .entities import Entity, shown
from .expr import Expr, ExprLike, node_of, text_of, type_of, uses_of, wrap
from .images import ImageInput
from .origins import calling_line, origins_note
from .randomness import with_random_numbers
from .undefined import is_partial, with_undef_resolved
from .variables import Domain, coordinates, domains_in, implicit_index, variables_in

Key = ExprLike | Sequence[ExprLike]


class FuncState(Entity):
    def __init__(self, label: str, is_named: bool = True) -> None:
        super().__init__(label)
        self.origin = None if is_named else calling_line()  # of its pure definition, once it has one
        self.vars: tuple[str, ...] = ()
        self.stages: list[Definition] = []
        self.domains: list[Domain | None] = []  # of each stage
        self.schedule = FuncSchedule()
        self.recurrence: Recurrence | None = None
        self.uses: frozenset[Entity] = frozenset()  # in its definitions and its schedule
        self.required: tuple[tuple[types.Type, ...], int] | None = None  # types and dimensions, if declared
        self.output_shapes: list[ImageInput] = []  # of its buffers, if the user has asked for them
        self.unfactored: dict[int, Definition] = {}  # the stages that `rfactor` has replaced, as they were defined
        self.is_scheduled = False
        self.first_caller: str | None = None
        self.wrapped: Entity | None = None  # if `in_` made it
        self.levels: dict[str, object] = {}  # the LoopLevel that each field of its schedule follows

    @property
    def origin_note(self) -> str:
        return origins_note({self.label: self.origin} if self.origin else {})

    def function(self) -> Function:
        if not self.stages:
            made = f". It was made at {self.origin}" if self.origin else ""
            raise HalideError(f"Func {self.label} has not been defined yet{made}")
        return Function(self.name, self.vars, tuple(self.stages), self.schedule, recurrence=self.recurrence)

    def call(self, key: Key) -> list[Expr]:
        """Each element of its Tuple, at a point."""
        results = self.function().types
        args = self._coordinates(key)
        uses, point = uses_of(args) | {self}, tuple(map(node_of, args))
        return [wrap(nodes.Call(t, self.name, point, value_index=i), uses) for i, t in enumerate(results)]

    def _coordinates(self, key: Key) -> list[Expr]:
        args = coordinates(key, len(self.vars), f"Func {self.label}")
        if len(args) != len(self.vars):
            problem = f"Func {self.label} has {len(self.vars)} dimensions, but is given {len(args)} arguments"
            raise HalideError(problem + self.origin_note)
        return args

    def reschedule(self, uses: frozenset[Entity] = frozenset(), **changes: Any) -> None:
        self.schedule = replace(self.schedule, **changes)
        self.uses |= uses
        self.is_scheduled = True
        self.revision += 1

    def move(self, field: str, level: LoopLevel | None) -> None:
        changes: dict[str, Any] = {field: level}
        self.reschedule(**changes)

    def define(self, key: Key, values: Sequence[Expr]) -> None:
        if not values:
            self._refuse("a Tuple needs at least one element")
        size = sum(1 for _ in islice(walk(*map(node_of, values)), MAX_NODES + 1))
        require_size(size, f"this definition of Func {self.label}", "Write it as a reduction over an RDom")
        if self.stages:
            self._define_update(self._coordinates(key), values)
        else:
            self._define_pure(self.first_coordinates(key, values), values)

    def first_coordinates(self, key: Key, values: Sequence[Expr]) -> list[Expr]:
        """In a first definition, `_` stands for the implicit Vars that the values use."""
        implicit = 1 + max(map(implicit_index, variables_in(*values)), default=-1)
        explicit = len(key) - 1 if isinstance(key, Sequence) else 0
        return coordinates(key, explicit + implicit, f"Func {self.label}")

    def _refuse(self, problem: str) -> NoReturn:
        which = f"update {len(self.stages) - 1}" if self.stages else "the pure definition"
        raise HalideError(f"in {which} of Func {self.label}: {problem}{self.origin_note}")

    def _define_pure(self, args: Sequence[Expr], values: Sequence[Expr]) -> None:
        self.origin = self.origin and calling_line()
        require_at_most(len(args), MAX_DIMENSIONS, f"Func {self.label}", "dimensions")
        names: list[str] = []
        for position, arg in enumerate(args):
            if not isinstance(node := node_of(arg), nodes.Variable) or arg._uses:
                self._refuse(f"argument {position} is {text_of(arg)}, but must be a Var")
            if node.name in names:
                self._refuse(f"the Var {shown(node.name)} is used for two arguments")
            names.append(node.name)
        if domains := domains_in(*values):
            self._refuse(f"RDom {domains[0].label} can only be used in an update, or inside sum, maximum and their kin")
        self._require_bound(values, names)
        found = (tuple(map(type_of, values)), len(args))
        if self.required not in (None, found):
            self._refuse(f"its types and dimensions are {found}, but were declared as {self.required}")
        self.vars = tuple(names)
        self._add(args, values, [Loop(name) for name in names], None)

    def _define_update(self, args: Sequence[Expr], values: Sequence[Expr]) -> None:
        if self.recurrence:
            self._refuse("it cannot be updated any more, because its step has been promised")
        if self.first_caller is not None:
            self._refuse(f"it cannot be updated any more, because Func {self.first_caller} uses it")
        if (found := tuple(map(type_of, values))) != (expected := self.function().types):
            now, before = (", ".join(type_.dtype for type_ in side) for side in (found, expected))
            self._refuse(f"the value has type {now}, but the pure definition has type {before}")
        domains = domains_in(*args, *values)
        conditions = domains[0].conditions if domains else []
        domains = list(dict.fromkeys(domains + domains_in(*conditions)))
        if domains[1:]:
            self._refuse(f"it uses two reduction domains, {domains[0].label} and {domains[1].label}")
        pure = {d: var for d, var in enumerate(self.vars) if node_of(args[d]) is build.variable(var)}
        reduction = [variable.name for domain in domains for variable in domain.variables]
        parts = [*args, *values, *conditions]
        self._require_bound(parts, [*pure.values(), *reduction])
        for call in walk(*map(node_of, parts)):
            if isinstance(call, nodes.Call) and call.name == self.name:
                for d, var in pure.items():
                    if call.args[d] is not build.variable(var):
                        self._refuse(
                            f"argument {d} is {shown(var)} on the left, so it must be in {text_of(wrap(call))}"
                        )
        loops = [Loop(name, is_reduction=True) for name in reduction] + [Loop(var) for var in pure.values()]
        self._add(args, values, loops, domains[0] if domains else None)

    def _require_bound(self, parts: Sequence[Expr], bound: Sequence[str]) -> None:
        for name in variables_in(*parts):
            if name not in bound:
                hint = ", for which `_` stands" if implicit_index(name) >= 0 else ""
                hint += ", in its place in the pure definition" if self.stages else ""
                self._refuse(f"the variable {shown(name)} is undefined: it must be an argument on the left{hint}")

    def _add(self, args: Sequence[Expr], values: Sequence[Expr], loops: list[Loop], domain: Domain | None) -> None:
        definition = Definition(tuple(map(node_of, args)), tuple(map(node_of, values)), StageSchedule(tuple(loops)))
        uses = uses_of([*args, *values])
        if domain is not None:
            domain.is_used = True
            predicate = build.all_of(map(node_of, domain.conditions))
            definition = replace(definition, domain=domain.variables, predicate=predicate)
            uses |= domain.uses | uses_of(domain.conditions)
        definition, keys = with_random_numbers(definition)
        partial = [used for used in uses - {self} if isinstance(used, FuncState) and is_partial(used.stages)]
        updated = self.name if self.stages else None
        definition = with_undef_resolved(definition, updated, {each.name: each.function() for each in partial})
        uses = uses.union(keys, *(each.uses for each in partial))
        for callee in uses:
            if isinstance(callee, FuncState) and callee is not self and callee.first_caller is None:
                callee.first_caller = self.label
        self.stages.append(definition)
        self.domains.append(domain)
        self.uses |= uses - {self}
        self.revision += 1
