"""Funcs and their updates as lines of Python."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

from ...engine.direct.constants import computed
from ...ir import build
from ...ir.contents import conjuncts
from ...ir.definitions import Definition, Function, Pipeline
from ...ir.effects import undef
from ...ir.names import as_typed
from ...ir.nodes import TRUE, Call, CallKind, Const, Expr, Node, Op, Variable
from ...ir.traversal import inline_lets, transform, walk
from ...ir.types import I32
from .expressions import Spelling
from .identifiers import Identifiers, quoted

_WIDTH = 100
_IN_PLACE = {"add": "+=", "sub": "-=", "mul": "*="}
_Stage = tuple[str, int]  # a Func, and the index of one of its stages


class Source:
    """A script that takes `hl`, and a `pipeline` that has the inputs. It says nothing of a schedule."""

    def __init__(self, pipeline: Pipeline, identifiers: Identifiers | None = None) -> None:
        self._pipeline, self._identifiers = pipeline, Identifiers() if identifiers is None else identifiers
        self._functions = {function.name: function for function in pipeline.functions}
        self._inputs: dict[str, None] = {}
        self._vars: dict[str, None] = {}
        self._lines: list[str] = []
        self._shapes = {
            part(dimension): (buffer.name, f".dim({dimension}).{part.__name__}()")
            for buffer in (*pipeline.images, *pipeline.output_buffers)
            for part in (buffer.min, buffer.extent, buffer.stride)
            for dimension in range(buffer.dimensions)
        }
        self._owners = {b.name: (output.name, i) for output in pipeline.outputs for i, b in enumerate(output.buffers)}
        self._parts = 0
        stages = [(function.name, index) for function in pipeline.functions for index in range(len(function.stages))]
        for name, index in cast(Iterator[_Stage], cast(Any, walk)(*stages, below=self._needed_before)):
            self._define(function := self._functions[name], index)
            if function.recurrence and not function.stages[index + 1 :]:
                step = _plain(function.recurrence.step)
                code = Spelling([step], partial(self._leaf, {}, {}), self._named)(step)
                self._lines.append(f"{self.func(name)}.promise_step({self._var(function.recurrence.var)}, {code})")

    def lines(self) -> list[str]:
        inputs = [f"{self._input(name)} = pipeline.get_input({quoted(name)})" for name in self._inputs]
        variables = [f"{self._var(name)} = hl.Var({quoted(as_typed(name))})" for name in self._vars]
        return [*inputs, *variables, *self._lines]

    def redefinition(self, outputs: Mapping[str, str], conditions: Sequence[Expr]) -> str:
        """The call that puts the Funcs in the `pipeline`. `outputs` has the identifier that stands for each."""
        roots = list(map(_plain, conditions))
        spelling = Spelling(roots, partial(self._leaf, {}, outputs), lambda code: f"({code})")
        funcs = ", ".join(outputs.values())
        where = f", where=[{', '.join(map(spelling, roots))}]" if roots else ""
        return f"pipeline.redefine({f'[{funcs}]' if len(outputs) > 1 else funcs}{where})"

    @property
    def vars(self) -> set[str]:
        """Those that it declares."""
        return set(self._vars)

    def func(self, name: str) -> str:
        return self._identifiers.of(("func", name), name)

    def _var(self, name: str) -> str:
        self._vars[name] = None
        return self._identifiers.of(("var", name), name)

    def _input(self, name: str) -> str:
        self._inputs[name] = None
        return self._identifiers.of(("input", name), name)

    def _needed_before(self, stage: _Stage) -> list[_Stage]:
        """An output has a buffer, whose shape any Func may use, only once it is defined."""
        name, index = stage
        definition, needed = self._functions[name].stages[index], [(name, index - 1)] * (index > 0)
        ends = (end for variable in definition.domain for end in (variable.min, variable.extent))
        for node in walk(*definition.expressions, *ends):
            if isinstance(node, Call) and node.kind is CallKind.FUNC and node.name != name:
                needed.append((node.name, len(self._functions[node.name].stages) - 1))
            elif isinstance(node, Variable) and node in self._shapes and self._shapes[node][0] in self._owners:
                needed.append((self._owners[self._shapes[node][0]][0], 0))
        return needed

    def _leaf(self, rvars: Mapping[str, str], outputs: Mapping[str, str], node: Variable | Call, point: str) -> str:
        if isinstance(node, Call):
            if node.kind is CallKind.IMAGE:
                return f"{self._input(node.name)}[{point}]"
            element = f"[{node.value_index}]" if self._functions[node.name].types[1:] else ""
            return f"{self.func(node.name)}[{point}]{element}"
        if node in self._shapes:
            buffer, part = self._shapes[node]
            if buffer not in self._owners:
                return self._input(buffer) + part
            name, index = self._owners[buffer]
            return f"{outputs.get(name) or self.func(name)}.output_buffers()[{index}]{part}"
        return rvars.get(node.name) or (self._input if node in self._pipeline.params else self._var)(node.name)

    def _named(self, code: str) -> str:
        self._parts += 1
        name = self._identifiers.of(("part", self._parts), f"t{self._parts}")
        self._lines.append(f"{name} = {code}")
        return name

    def _define(self, function: Function, index: int) -> None:
        func, stage, rvars = self.func(function.name), function.stages[index], dict[str, str]()
        if not index:
            self._lines += ["", f"{func} = hl.Func({quoted(as_typed(function.name))})"]
        args, values, conditions = _as_written(stage)
        ends = [_plain(end) for variable in stage.domain for end in (variable.min, variable.extent)]
        operator, first = "=", values[0]
        itself = Call(first.type, function.name, tuple(args))
        if not values[1:] and isinstance(first, Op) and first.op in _IN_PLACE and first.args[0] is itself:
            operator, values = _IN_PLACE[first.op], [first.args[1]]
        spelling = Spelling([*ends, *conditions, *args, *values], partial(self._leaf, rvars, {}), self._named)
        if stage.domain:
            rdom = self._identifiers.of(("domain", function.name, index), "r")
            ranges = (f"({spelling(low)}, {spelling(size)})" for low, size in zip(ends[::2], ends[1::2], strict=True))
            self._lines.append(f'{rdom} = hl.RDom([{", ".join(ranges)}], "{rdom}")')
            for dimension, variable in enumerate(stage.domain):
                rvars[variable.name] = rdom + (f".{'xyzw'[dimension]}" if dimension < 4 else f"[{dimension}]")
            for condition in conditions:
                self._lines.append(f"{rdom}.where({spelling(condition)})")
        start, codes = f"{func}[{spelling.coordinates(args)}] {operator}", list(map(spelling, values))
        if values[1:] and len(start + ", ".join(codes)) > _WIDTH:
            self._lines += [f"{start} (", *(f"    {code}," for code in codes), ")"]
        else:
            self._lines.append(f"{start} {', '.join(codes)}")


def _plain(expr: Expr) -> Expr:
    """With no lets, and no int32 arithmetic on constants, which is the most awkward to spell."""

    def folded(node: Node) -> Node:
        if isinstance(node, Op) and node.op in _IN_PLACE and node.type == I32 and {*map(type, node.args)} == {Const}:
            return computed(node.op, I32, cast("list[Const]", node.args)) or node
        return node

    return transform(inline_lets(expr), folded)


def _as_written(stage: Definition) -> tuple[list[Expr], list[Expr], list[Expr]]:
    """The coordinates, the values and the conditions of `where`, in a form that the front end gives this meaning."""
    args, values = list(map(_plain, stage.args)), list(map(_plain, stage.values))
    predicate = _plain(stage.predicate)
    if not stage.domain:
        return args, values if predicate is TRUE else [build.select(predicate, v, undef(v.type)) for v in values], []
    rvars = [build.variable(variable.name) for variable in stage.domain]
    if set(rvars).isdisjoint(walk(*args, *values)):  # an update has an RDom only by naming it
        values[0] = build.select(build.eq(rvars[0], rvars[0]), values[0], values[0])
    return args, values, conjuncts(predicate)
