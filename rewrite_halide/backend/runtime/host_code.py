"""The host's part of a program as a Python function, which is compiled once."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from ctypes import c_float
from itertools import count
from struct import Struct
from typing import Any, cast

from ...ir import build
from ...ir import nodes as ir
from ...ir.errors import HalideError
from ...ir.messages import message_parts
from ...ir.nodes import Expr, Node, Stmt
from ...ir.traversal import children, unwind, walk
from ..emitted import LAUNCH, Emitted, origin_of
from ..messages import Message
from .host_values import numpy_function, python_template

_DEEPEST_BLOCK, _DEEPEST_LOOP = 90, 20  # what Python compiles


def host_function(emitted: Emitted) -> Callable[..., None]:
    """It takes a Run, the params, and then each buffer's memory, origin, mins, extents and strides."""
    writer = _Writer(emitted)
    unwind(writer.visit(emitted.host))
    exec(compile("\n".join(writer.lines), "<host code>", "exec"), writer.constants)
    host: Callable[..., None] = writer.constants["host"]
    return host


class _Writer:
    """No text of the program's gets into the Python source: names are numbered, and constants are globals."""

    def __init__(self, emitted: Emitted) -> None:
        self._kernels, self._numbers = emitted.kernels, count()
        self.constants: dict[str, Any] = {"HalideError": HalideError, "c_float": c_float}
        self._blocks: list[str] = ["def"]
        self._known: list[dict[Node, str]] = [{}]  # for each block, the load-free values that it has computed
        self._loaded: set[Node] = set()  # the values that depend on memory
        self._handles: dict[str, str] = {}
        self._bound: set[Node] = set()
        parameters = ["run", *map(self._bind, emitted.params)]
        for buffer in (*emitted.inputs, *emitted.outputs):
            self._handles[buffer.name] = self._fresh()
            shape = [part(d) for part in (buffer.min, buffer.extent, buffer.stride) for d in range(buffer.dimensions)]
            parameters += [self._handles[buffer.name], *map(self._bind, [origin_of(buffer.name), *shape])]
        self.lines = [f"def host({', '.join(parameters)}):", " pass"]

    def visit(self, stmt: Stmt) -> Generator[Any, Any, None]:
        match stmt:
            case ir.Block():
                yield from map(self.visit, stmt.stmts)
            case ir.LetStmt():
                self._bind(build.variable(stmt.name, stmt.value.type), self._value(stmt.value))
                yield self.visit(stmt.body)
            case ir.IfThenElse():
                with self._block(f"if {self._value(stmt.condition)}"):
                    yield self.visit(stmt.then_case)
                with self._block("else"):
                    yield self.visit(stmt.else_case)
            case ir.AssertStmt():
                with self._block(f"if not {self._value(stmt.condition)}"):
                    self._line(f"raise HalideError({self._words(stmt.message)})")
            case ir.Allocate(extents=[size]):
                method = "stage" if stmt.memory is ir.MemoryType.Host else "allocate"
                arguments = f"{self._constant(stmt.name)}, {self._value(size)}, {self._constant(stmt.type)}"
                self._handles[stmt.name] = self._assign(f"run.{method}({arguments})")
                yield self.visit(stmt.body)
            case ir.Store():
                self._line(f"{self._handles[stmt.name]}.span[{self._value(stmt.index)}] = {self._value(stmt.value)}")
            case ir.For():
                start, extent, counter = self._value(stmt.min), self._value(stmt.extent), self._fresh()
                with self._block(f"for {counter} in range({start}, {start} + {extent})"):
                    self._bind(build.variable(stmt.name), counter)
                    yield self.visit(stmt.body)
            case ir.Evaluate(value=ir.Call(name=name, args=[ir.Const(value=number)])) if name == LAUNCH:
                self._launch(int(number))
            case _:
                raise HalideError(f"the host cannot run a {type(stmt).__name__} node")

    def _launch(self, number: int) -> None:
        kernel = self._kernels[number]
        # An integer here is unbounded, and is passed as the unsigned one with the same low bits.
        masks = [(1 << 8 * Struct(code).size) - 1 for code in kernel.layout[1 : 1 + len(kernel.scalars)]]
        scalars = [
            self._value(value) + f" & {mask}" * value.type.is_signed
            for value, mask in zip(kernel.scalars, masks, strict=True)
        ]
        lists = [
            [self._value(extent) for extent in kernel.tasks],
            [self._value(extent) for extent in kernel.threads],
            [self._handles[name] for name in kernel.buffers],
            [self._value(area.elements) for area in kernel.local],
            [self._value(area.elements) for area in kernel.scratch],
        ]
        arguments = ", ".join(f"[{', '.join(items)}]" for items in lists)
        packed = f"{self._constant(Struct(kernel.layout).pack)}({', '.join(scalars)})"
        self._line(f"run.launch({number}, {arguments}, {packed})")

    def _words(self, message: Expr) -> str:
        parts = message_parts(message)
        values = ", ".join(self._value(part) for part in parts if isinstance(part, Expr))
        return f"{self._constant(Message.of(parts, is_failure=True).in_words)}([{values}])"

    def _value(self, expr: Expr) -> str:
        """A name that holds the value."""
        names: dict[Node, str] = {}

        def below(node: Node) -> tuple[Node, ...]:
            for known in self._known:
                if node in known:
                    names[node] = known[node]
                    return ()
            return children(node)

        for node in walk(expr, below=below):
            if node not in names:
                operands = children(node)
                names[node] = self._compute(cast(Expr, node), [names[operand] for operand in operands])
                if isinstance(node, ir.Load) or not self._loaded.isdisjoint(operands):
                    self._loaded.add(node)
                else:
                    self._known[-1][node] = names[node]
        return names[expr]

    def _compute(self, node: Expr, operands: list[str]) -> str:
        match node:
            case ir.Const():
                return self._constant(node.value) if node.type.is_float else f"({int(node.value)})"
            case ir.Op() if not any(arg.type.is_vector for arg in (node, *node.args)):
                template = python_template(node)
                call = template or f"{self._constant(numpy_function(node))}({', '.join(operands)})"
                return self._assign(call.format(*operands))
            case ir.Load() if not node.type.is_vector:
                (index, predicate), zero = operands, "0.0" if node.type.is_float else "0"
                read = f"run.read({self._handles[node.name]}, {self._constant(node.type.dtype)}, {index})"
                return self._assign(f"{read} if {predicate} else {zero}")
            case ir.Variable():
                raise HalideError(f"the variable {node.name} has no value")
        raise HalideError(f"the host cannot compute a {type(node).__name__} node of type {node.type}")

    def _bind(self, variable: ir.Variable, name: str | None = None) -> str:
        if variable in self._bound:  # by an earlier statement, whose results are now out of date
            stale: set[Node] = {variable}
            for known in self._known:
                for node in list(known):
                    if node in stale or not stale.isdisjoint(children(node)):
                        stale.add(node)
                        del known[node]
        self._bound.add(variable)
        name = self._known[-1][variable] = name or self._fresh()
        return name

    def _fresh(self) -> str:
        return f"v{next(self._numbers)}"

    def _constant(self, value: Any) -> str:
        name = self._fresh()
        self.constants[name] = value
        return name

    def _assign(self, text: str) -> str:
        name = self._fresh()
        self._line(f"{name} = {text}")
        return name

    def _line(self, text: str) -> None:
        self.lines.append(" " * len(self._blocks) + text)

    @contextmanager
    def _block(self, header: str) -> Iterator[None]:
        self._line(f"{header}:")
        self._blocks.append(header.split()[0])
        if len(self._blocks) > _DEEPEST_BLOCK or self._blocks.count("for") > _DEEPEST_LOOP:
            raise HalideError(f"more than {_DEEPEST_LOOP} loops, or {_DEEPEST_BLOCK} ifs, nest around a kernel")
        self._known.append({})
        self._line("pass")
        yield
        self._known.pop()
        self._blocks.pop()
