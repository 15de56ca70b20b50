"""Split a program into kernels and the host's statement, which launches them."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from enum import Flag, auto
from itertools import groupby
from typing import Any

from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import buffers_read, buffers_written, statements
from ...ir.definitions import Program
from ...ir.instructions import without_instructions
from ...ir.nodes import Expr, ForKind, Node, Stmt
from ...ir.remarks import remark
from ...ir.traversal import children, fold, inline_lets, substitute, unwind
from ..emitted import Dialect, Emitted, EmittedKernel, launch_of, origin_of
from .dialect import C
from .kernel_source import HostMemory, write_kernel
from .kernels import UnknownOutside, allocation_size, plan_kernel
from .memory import stored_as
from .statements import Statements, StatementsMaker
from .terms import harmless

_Visit = Generator[Any, Stmt, Stmt]


class _Has(Flag):
    LAUNCH = auto()
    CHECK = auto()  # an assertion or an allocation
    LOAD = auto()
    VECTOR = auto()


def emit_program(program: Program, dialect: Dialect, writer: StatementsMaker = Statements) -> Emitted:
    c = C(dialect, program.definitions)
    splitter = _Splitter(program, c, writer)
    host = unwind(splitter.visit(inline_lets(program.body)))
    contraction = "OPENCL FP_CONTRACT ON" if not dialect.native else "clang fp contract(fast)"
    pragmas = [f"#pragma {'OPENCL FP_CONTRACT OFF' if dialect.exact_floats else contraction}"]
    pragmas += [f"#pragma OPENCL EXTENSION {name} : enable" for name in sorted(c.extensions)]
    one_liners = [text for text in c.definitions.values() if "\n" not in text]
    functions = [text for text in c.definitions.values() if "\n" in text]
    return Emitted(
        program.name,
        program.inputs,
        program.outputs,
        program.params,
        "\n\n".join(["\n".join(pragmas + one_liners), *functions]),
        tuple(splitter.kernels),
        without_instructions(host),
        frozenset(c.extensions),
        dialect,
        c.swaps_neighbours,
        program.overwrites_outputs,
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


def _synchronises(stmt: Stmt) -> bool:
    return stmt is ir.BARRIER or (isinstance(stmt, ir.Allocate) and stmt.memory is ir.MemoryType.GPUShared)


class _Splitter:
    def __init__(self, program: Program, c: C, writer: StatementsMaker) -> None:
        self._c, self._writer = c, writer
        self.kernels: list[EmittedKernel] = []
        self._summaries: dict[Node, _Has] = {}
        self._memories = {b.name: HostMemory(b.type, origin_of(b.name)) for b in (*program.inputs, *program.outputs)}
        self._filled: set[str] = set()  # the buffers that the host itself stores to
        # Threads cannot leave before a barrier, and no kernel may run on what a stopped one left undone.
        self._is_stoppable = c.dialect.native and not any(map(_synchronises, statements(program.body)))

    def visit(self, stmt: Stmt) -> _Visit:
        """What the host keeps of a statement."""
        own = [child for child in children(stmt) if isinstance(child, Expr)]
        if any(_Has.VECTOR in self._has(expr) for expr in own):
            return (yield from self._with_vectors(stmt))
        match stmt:
            case ir.Block():
                return (yield from self._sequence(stmt))
            case ir.LetStmt() if self._is_host(stmt.body) or _Has.LOAD not in self._has(stmt.value):
                return replace(stmt, body=(yield self.visit(stmt.body)))
            case ir.IfThenElse() if self._is_host(stmt) or _Has.LOAD not in self._has(stmt.condition):
                then_case = yield self.visit(stmt.then_case)
                return ir.IfThenElse(stmt.condition, then_case, (yield self.visit(stmt.else_case)))
            case ir.ProducerConsumer():
                return (yield self.visit(stmt.body))
            case ir.AssertStmt():
                return stmt
            case ir.Store(predicate=ir.TRUE) if stmt.name in self._filled:
                return stmt
            case ir.Allocate() if stmt.new_expr is None:
                return (yield from self._allocation(stmt))
            case ir.For():
                return (yield from self._loop(stmt))
            case ir.Free() | ir.Prefetch():
                return ir.NO_OP
        return self._launch(stmt)

    def _has(self, node: Node) -> _Has:
        return fold(node, _summarize, self._summaries)

    def _is_host(self, stmt: Stmt) -> bool:
        return bool(self._has(stmt) & (_Has.LAUNCH | _Has.CHECK)) or self._fills(stmt)

    def _fills(self, stmt: Stmt) -> bool:
        return bool(self._filled and self._filled & buffers_written(stmt))

    def _allocation(self, stmt: ir.Allocate) -> _Visit:
        """With its elements as its one extent."""
        self._memories[stmt.name] = HostMemory(stmt.type)
        if stmt.memory is ir.MemoryType.Host:
            self._filled.add(stmt.name)
        body = yield self.visit(stmt.body)
        self._filled.discard(stmt.name)
        del self._memories[stmt.name]
        size = build.select(stmt.condition, allocation_size(stmt), 0)
        return ir.Allocate(stmt.name, stored_as(stmt.type), (size,), body, stmt.memory)

    def _with_vectors(self, stmt: Stmt) -> _Visit:
        """The host computes only scalars."""
        if isinstance(stmt, ir.LetStmt) and not buffers_read(stmt.value) & buffers_written(stmt.body):
            return (yield self.visit(substitute(stmt.body, {stmt.name: stmt.value})))
        return self._launch(stmt)

    def _sequence(self, block: ir.Block) -> _Visit:
        """Neighbours that need no host share a kernel."""
        kept = []
        for is_host, group in groupby(block.stmts, self._is_host):
            parts = tuple(group)
            if not is_host and parts[1:] and (launch := self._try_launch(ir.Block(parts))):
                kept.append(launch)
                continue
            for part in parts:
                kept.append((yield self.visit(part)))
        return build.block(*kept)

    def _loop(self, loop: ir.For) -> _Visit:
        if loop.kind is ForKind.GPU_BLOCK:
            return self._launch(loop)
        holds_gpu_loop = any(isinstance(n, ir.For) and n.kind is ForKind.GPU_BLOCK for n in statements(loop))
        is_kernel = not holds_gpu_loop if loop.kind is ForKind.PARALLEL else _Has.LAUNCH not in self._has(loop)
        if is_kernel and not self._fills(loop) and (launch := self._try_launch(loop)):
            return launch
        if loop.kind is ForKind.PARALLEL:
            cause = "GPU loops" if holds_gpu_loop else "storage whose size changes from one iteration to the next"
            remark(loop.name, f"it holds {cause}, so the host runs it")
        return ir.For(loop.name, loop.min, loop.extent, (yield self.visit(loop.body)))

    def _try_launch(self, stmt: Stmt) -> Stmt | None:
        try:
            return self._launch(stmt)
        except UnknownOutside:  # the size of an allocation differs from one iteration to the next
            return None

    def _launch(self, stmt: Stmt) -> Stmt:
        plan, number = plan_kernel(stmt, self._c.dialect), len(self.kernels)
        plan.is_stoppable = self._is_stoppable
        name = f"{harmless(plan.name)}_kernel{number}"
        self.kernels.append(write_kernel(self._c, plan, name, self._memories, self._writer))
        return launch_of(number)
