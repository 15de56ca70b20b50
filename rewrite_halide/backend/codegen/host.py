"""Split a program into kernels and the host code that launches them, which is Python, compiled once."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from ctypes import c_float
from enum import Flag, auto
from itertools import count, groupby
from typing import Any, cast

from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import buffers_read, buffers_written, statements
from ...ir.definitions import Program
from ...ir.errors import HalideError
from ...ir.nodes import Expr, ForKind, Node, Stmt
from ...ir.traversal import children, fold, inline_lets, substitute, unwind, walk
from ..emitted import Emitted
from ..runtime.host_values import numpy_function, python_template
from .dialect import C, Dialect
from .kernel_source import HostMemory, KernelSource, origin_of, slice_size, write_kernel
from .kernels import UnknownOutside, allocation_size, plan_kernel
from .log import Message, message_parts
from .memory import stored_as
from .terms import harmless

_DEEPEST_BLOCK, _DEEPEST_LOOP = 90, 20  # what Python compiles


class _Has(Flag):
    LAUNCH = auto()
    CHECK = auto()  # an assertion or an allocation
    LOAD = auto()
    VECTOR = auto()


def emit_program(program: Program, dialect: Dialect) -> Emitted:
    c = C(dialect)
    host = _Host(program, c)
    unwind(host.visit(inline_lets(program.body)))
    contraction = "OPENCL FP_CONTRACT ON" if not dialect.native else "clang fp contract(fast)"
    pragmas = [f"#pragma {'OPENCL FP_CONTRACT OFF' if dialect.exact_floats else contraction}"]
    pragmas += [f"#pragma OPENCL EXTENSION {name} : enable" for name in sorted(c.extensions)]
    one_liners = [text for text in c.definitions.values() if "\n" not in text]
    functions = [text for text in c.definitions.values() if "\n" in text]
    parts = ["\n".join(pragmas + one_liners), *functions, *(kernel.text for kernel in host.kernels)]
    source = "\n\n".join(parts) + "\n"
    return Emitted(
        program.name,
        program.inputs,
        program.outputs,
        program.params,
        source,
        tuple(kernel.signature for kernel in host.kernels),
        "\n".join(host.lines),
        host.constants,
        frozenset(c.extensions),
        dialect,
        c.swaps_neighbours,
    )


def _summarize(node: Node, below: list[_Has]) -> _Has:
    found = _Has(0)
    for part in below:
        found |= part
    match node:
        case ir.For(kind=ForKind.PARALLEL | ForKind.GPU_BLOCK):
            return found | _Has.LAUNCH
        case ir.For():
            return found & ~_Has.CHECK
        case ir.AssertStmt() | ir.Allocate():
            return found | _Has.CHECK
        case ir.Load():
            found |= _Has.LOAD
    return found | _Has.VECTOR if isinstance(node, Expr) and node.type.is_vector else found


class _Host:
    """No text of the program's gets into the Python source: names are numbered, and constants are globals."""

    def __init__(self, program: Program, c: C) -> None:
        self._c, self._numbers = c, count()
        self.constants: dict[str, Any] = {"HalideError": HalideError, "c_float": c_float}
        self.kernels: list[KernelSource] = []
        self._blocks: list[str] = ["def"]
        self._known: list[dict[Node, str]] = [{}]  # for each block, the load-free values that it has computed
        self._summaries: dict[Node, _Has] = {}
        self._memories: dict[str, HostMemory] = {}
        self._handles: dict[str, str] = {}
        self._bound: set[Node] = set()
        self._filled: set[str] = set()  # the buffers that the host itself stores to
        parameters = ["run", *map(self._bind, program.params)]
        for buffer in (*program.inputs, *program.outputs):
            self._memories[buffer.name] = HostMemory(buffer.type, origin_of(buffer.name))
            self._handles[buffer.name] = self._fresh()
            shape = [part(d) for part in (buffer.min, buffer.extent, buffer.stride) for d in range(buffer.dimensions)]
            parameters += [self._handles[buffer.name], *map(self._bind, [origin_of(buffer.name), *shape])]
        self.lines = [f"def host({', '.join(parameters)}):", " pass"]

    def visit(self, stmt: Stmt) -> Generator[Any, Any, None]:
        own = [child for child in children(stmt) if isinstance(child, Expr)]
        if any(_Has.VECTOR in self._has(expr) for expr in own):
            yield from self._with_vectors(stmt)
            return
        match stmt:
            case ir.Block():
                yield from self._sequence(stmt)
            case ir.LetStmt() if self._is_host(stmt.body) or _Has.LOAD not in self._has(stmt.value):
                self._bind(build.variable(stmt.name, stmt.value.type), self._value(stmt.value))
                yield self.visit(stmt.body)
            case ir.IfThenElse() if self._is_host(stmt) or _Has.LOAD not in self._has(stmt.condition):
                with self._block(f"if {self._value(stmt.condition)}"):
                    yield self.visit(stmt.then_case)
                with self._block("else"):
                    yield self.visit(stmt.else_case)
            case ir.ProducerConsumer():
                yield self.visit(stmt.body)
            case ir.AssertStmt():
                with self._block(f"if not {self._value(stmt.condition)}"):
                    self._line(f"raise HalideError({self._words(stmt.message)})")
            case ir.Allocate(memory=ir.MemoryType.Host):
                arguments = f"{self._constant(stmt.name)}, {self._value(allocation_size(stmt))}"
                self._handles[stmt.name] = self._assign(f"run.stage({arguments}, {self._constant(stmt.type.dtype)})")
                self._memories[stmt.name] = HostMemory(stmt.type)
                self._filled.add(stmt.name)
                yield self.visit(stmt.body)
                self._filled.remove(stmt.name)
                del self._memories[stmt.name]
            case ir.Store(predicate=ir.TRUE) if stmt.name in self._filled:
                self._line(f"{self._handles[stmt.name]}.span[{self._value(stmt.index)}] = {self._value(stmt.value)}")
            case ir.Allocate() if stmt.new_expr is None:
                size = build.select(stmt.condition, allocation_size(stmt), 0)
                arguments = f"{self._constant(stmt.name)}, {self._value(size)}, {stored_as(stmt.type).bits // 8}"
                self._handles[stmt.name] = self._assign(f"run.allocate({arguments})")
                self._memories[stmt.name] = HostMemory(stmt.type)
                yield self.visit(stmt.body)
                del self._memories[stmt.name]
            case ir.For():
                yield from self._loop(stmt)
            case ir.Free() | ir.Prefetch():
                pass
            case _:
                self._launch(stmt)

    def _has(self, node: Node) -> _Has:
        return fold(node, _summarize, self._summaries)

    def _is_host(self, stmt: Stmt) -> bool:
        return bool(self._has(stmt) & (_Has.LAUNCH | _Has.CHECK)) or self._fills(stmt)

    def _fills(self, stmt: Stmt) -> bool:
        return bool(self._filled and self._filled & buffers_written(stmt))

    def _with_vectors(self, stmt: Stmt) -> Generator[Any, Any, None]:
        """The host computes only scalars."""
        if isinstance(stmt, ir.LetStmt) and not buffers_read(stmt.value) & buffers_written(stmt.body):
            yield self.visit(substitute(stmt.body, {stmt.name: stmt.value}))
        else:
            self._launch(stmt)

    def _sequence(self, block: ir.Block) -> Generator[Any, Any, None]:
        """Neighbours that need no host share a kernel."""
        for is_host, group in groupby(block.stmts, self._is_host):
            parts = tuple(group)
            if is_host or not parts[1:] or not self._try_launch(ir.Block(parts)):
                yield from map(self.visit, parts)

    def _loop(self, loop: ir.For) -> Generator[Any, Any, None]:
        if loop.kind is ForKind.GPU_BLOCK:
            self._launch(loop)
            return
        holds_gpu_loop = any(isinstance(n, ir.For) and n.kind is ForKind.GPU_BLOCK for n in statements(loop))
        is_kernel = not holds_gpu_loop if loop.kind is ForKind.PARALLEL else _Has.LAUNCH not in self._has(loop)
        if self._fills(loop) or not (is_kernel and self._try_launch(loop)):
            start, extent, counter = self._value(loop.min), self._value(loop.extent), self._fresh()
            with self._block(f"for {counter} in range({start}, {start} + {extent})"):
                self._bind(build.variable(loop.name), counter)
                yield self.visit(loop.body)

    def _try_launch(self, stmt: Stmt) -> bool:
        try:
            self._launch(stmt)
        except UnknownOutside:  # the size of an allocation differs from one iteration to the next
            return False
        return True

    def _launch(self, stmt: Stmt) -> None:
        plan = plan_kernel(stmt, self._c.dialect)
        kernel = write_kernel(self._c, plan, f"{harmless(plan.name)}_kernel{len(self.kernels)}", self._memories)
        scalars = [
            self._value(value) + (f" & {(1 << type_.bits) - 1}" if value.type.is_signed else "")
            for value, type_ in kernel.scalars
        ]
        lists = [
            [self._value(extent) for extent in plan.tasks],
            [self._value(extent) for extent in plan.threads],
            [self._handles[name] for name in kernel.buffers],
            [self._value(storage.size) for storage in plan.local.values()],
            [self._value(slice_size(storage.size)) for storage in plan.scratch.values()],
        ]
        arguments = ", ".join(f"[{', '.join(items)}]" for items in lists)
        packed = f"{self._constant(kernel.layout.pack)}({', '.join(scalars)})"
        self._line(f"run.launch({len(self.kernels)}, {arguments}, {packed})")
        self.kernels.append(kernel)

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
                names[node] = self._compute(cast(Expr, node), [names[child] for child in children(node)])
                if _Has.LOAD not in self._has(node):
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
