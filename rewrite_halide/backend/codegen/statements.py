"""The IR's statements as OpenCL C."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping
from typing import Any

from ...ir import build
from ...ir import nodes as ir
from ...ir.build import constant_of
from ...ir.contents import buffers_read, inner_statements, statements
from ...ir.errors import HalideError
from ...ir.messages import message_parts
from ...ir.nodes import Expr, Node, Stmt
from ...ir.traversal import free_variables, unwind, walk
from ...ir.types import HANDLE, I8, I32, I64
from ..messages import Message
from .atomics import atomic_store, write_atomic_store
from .dialect import C
from .expressions import Scope, Translation, is_sum
from .gathers import has_few_gathers
from .kernels import THREAD, Kernel, storage_key
from .log import write_entry
from .memory import Pointer, stored_as
from .terms import Term, Writer, harmless

STOP_PARAMETER = "__global const int *restrict stop"
_CACHE_LINE_BITS, _MOST_LINES_PREFETCHED = 512, 8
_MOST_BRIEF_STEPS = 1 << 16
_LEAST_IN_TILE = 8


def _has_vectors(root: Stmt) -> bool:
    """Whether it stores any, outside the loops that it holds."""
    parts = walk(root, below=lambda stmt: () if isinstance(stmt, ir.For) else inner_statements(stmt))
    return any(isinstance(stmt, ir.Store) and stmt.value.type.is_vector for stmt in parts)


def _most_steps(stmt: Node, inside: list[float]) -> float:
    """How many innermost iterations a statement can make, given those of its parts."""
    extent = constant_of(stmt.extent) if isinstance(stmt, ir.For) else 1
    return math.inf if extent is None else max(extent, 1) * max(inside, default=1)


StatementsMaker = Callable[[C, Writer, Scope, Kernel, Mapping[str, Pointer]], "Statements"]


class Statements:
    def __init__(self, c: C, out: Writer, scope: Scope, kernel: Kernel, storage: Mapping[str, Pointer]) -> None:
        self._c, self._out, self._scope, self._kernel, self._storage = c, out, scope, kernel, storage
        self.messages: list[Message] = []
        self.parameters: list[str] = []  # that a profile's probes add to the kernel
        has_barrier = ir.BARRIER in statements(kernel.body) or bool(kernel.scratch and kernel.local)
        self._hides_threads = c.dialect.loops_over_threads and has_barrier
        self._fallbacks: set[ir.For] = set()  # scalar loops that stand in for a last, partial vector
        self._accumulating: dict[ir.LetStmt, bool] = {}
        self._steps: dict[Node, float] = {}
        for stmt in walk(kernel.body, below=inner_statements):
            self._steps[stmt] = _most_steps(stmt, [self._steps[part] for part in inner_statements(stmt)])

    def write(self) -> None:
        # Read once for a block of threads, whose loop a volatile would keep scalar.
        self._allow_stop(is_volatile=bool(self._kernel.scratch or not self._kernel.threads))
        unwind(self._visit(self._kernel.body))

    def barrier(self) -> None:
        self._out.line("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);")

    def require_whole_loops(self) -> None:
        """A last loop shows whether the driver has begun to cut them short. Its end is hidden from the compiler."""
        power = self._out.temporary()
        self._out.line(f"uint {power} = 1;")
        self._out.line(f"for (size_t turn = 0; turn < get_global_offset(0) + 3; turn++) {power} *= 3;")
        with self._out.block(f"if ({power} != 27)"):
            cause = f"the driver cut a loop of {self._kernel.name} short. Use another device, or more parallel tasks"
            self._log(ir.StringImm(HANDLE, cause), is_failure=True)

    def _allow_stop(self, is_volatile: bool = True) -> None:
        if self._kernel.is_stoppable:
            self._out.line(f"if (*{'(volatile __global const int *)' * is_volatile}stop) return;")

    def _translation(self) -> Translation:
        return Translation(self._c, self._scope)

    def _text(self, expr: Expr) -> str:
        return self._out.spell(self._translation().scalar(expr))[0]

    def _visit(self, stmt: Stmt) -> Generator[Any, Any, None]:
        out = self._out
        match stmt:
            case ir.Block():
                yield from map(self._visit, stmt.stmts)
            case ir.LetStmt():
                self._let(stmt.name, stmt.value, is_hidden=self._leads_to_accumulation(stmt))
                yield self._visit(stmt.body)
            case ir.For():
                yield from self._loop(stmt)
            case ir.IfThenElse():
                if isinstance(stmt.else_case, ir.For) and _has_vectors(stmt.then_case):
                    self._fallbacks.add(stmt.else_case)
                with out.block(f"if ({self._text(stmt.condition)})"):
                    yield self._visit(stmt.then_case)
                if stmt.else_case is not ir.NO_OP:
                    with out.block("else"):
                        yield self._visit(stmt.else_case)
            case ir.Store() if stmt.predicate is ir.TRUE or stmt.predicate.type.is_vector:
                self._store(stmt)
            case ir.Store():
                yield self._visit(ir.IfThenElse(stmt.predicate, ir.Store(stmt.name, stmt.value, stmt.index, ir.TRUE)))
            case ir.Allocate():
                self._allocate(stmt)
                yield self._visit(stmt.body)
            case ir.ProducerConsumer():
                out.line(f"// {'produce' if stmt.is_producer else 'consume'} {harmless(stmt.name)}")
                yield self._visit(stmt.body)
            case ir.Atomic():
                yield from self._atomic(stmt)
            case ir.AssertStmt():
                with out.block(f"if (!({self._all(stmt.condition)}))"):
                    self._log(stmt.message, is_failure=True)
                    out.line("return;")
            case ir.Evaluate() if stmt is ir.BARRIER:
                if self._kernel.threads:
                    self.barrier()
            case ir.Evaluate(value=ir.Call(kind=ir.CallKind.INTRINSIC)):
                self._log(stmt.value, is_failure=False)
            case ir.Prefetch(mins=[first], extents=[ir.Const(value=count)]) if self._c.dialect.native:
                self._prefetch(stmt.name, first, int(count))
            case ir.Evaluate() | ir.Free() | ir.Prefetch():
                pass
            case _:
                raise HalideError(f"OpenCL cannot run a {type(stmt).__name__} node; lower the program first")

    def _leads_to_accumulation(self, let: ir.LetStmt) -> bool:
        """Whether only lets stand between it and an innermost loop that keeps a tile of vectors in registers."""
        if let not in self._accumulating:
            lets = [let]
            while isinstance(loop := lets[-1].body, ir.LetStmt):
                lets.append(loop)
            parts = list(statements(loop.body)) if isinstance(loop, ir.For) else []
            stores = [part for part in parts if isinstance(part, ir.Store)]
            is_tile = len(stores) >= _LEAST_IN_TILE and not any(isinstance(part, ir.For) for part in parts)
            is_fixed = all(store.index.type.is_vector and not free_variables(store.index) for store in stores)
            self._accumulating |= dict.fromkeys(lets, is_tile and is_fixed)
        return self._accumulating[let]

    def _let(self, name: str, value: Expr, is_hidden: bool) -> None:
        c, out, scope = self._c, self._out, self._scope
        scope.wide.pop(name, None)
        if self._hides_threads and value in THREAD:
            # PoCL sends all threads the same way at a branch that directly follows a barrier. LLVM leaves one there
            # when it shares a test of the thread between steps, which it cannot do with a volatile.
            hidden = out.temporary()
            out.line(f"volatile int {hidden} = {self._text(value)};")
            scope.values[name] = [out.declare(I32, out.identifier(name), hidden)]
            return
        if c.dialect.native and (is_sum(value) or (isinstance(value, ir.Variable) and value.name in scope.wide)):
            term = self._translation().wide(value)
            text = out.spell(term)[0]
            if is_hidden:  # or LLVM takes the offsets apart, adds them up again inside the loop, and spills the tile
                hidden = out.temporary()
                out.line(f"volatile {c.name(term.type)} {hidden} = {text};")
                text = hidden
            scope.wide[name] = out.declare(term.type, out.identifier(name), text)
            scope.values[name] = [c.convert(scope.wide[name], I32)]
            return
        pieces = self._translation().pieces(value)
        if value.type.is_bool:
            pieces = [c.convert(piece, I8) if piece.type.is_vector else piece for piece in pieces]
        scope.values[name] = [
            piece if piece.integer is not None else out.declare(piece.type, out.identifier(name), text)
            for piece, text in zip(pieces, out.spell(*pieces), strict=True)
        ]

    def _loop(self, loop: ir.For) -> Generator[Any, Any, None]:
        c, out, scope, translation = self._c, self._out, self._scope, self._translation()
        scope.wide.pop(loop.name, None)
        if c.dialect.native:
            start, extent = translation.wide(loop.min), translation.wide(loop.extent)
            end = extent if start.integer == 0 else c.wrapping(start, "+", extent)
            if isinstance(loop.extent, ir.Op) and loop.extent.op == "sub" and loop.extent.args[1] is loop.min:
                end = translation.wide(loop.extent.args[0])
            first, end = c.convert(start, I64), c.convert(end, I64)
        else:  # counted from zero, since min + extent may overflow
            first, end = c.constant(I32, 0), translation.scalar(loop.extent)
        (end,) = [end] if end.integer is not None else out.named(end)
        is_offset = not c.dialect.native and constant_of(loop.min) != 0
        counter = Term(first.type, out.temporary() if is_offset else out.identifier(loop.name))
        offset = out.named(translation.scalar(loop.min)) if is_offset else []
        name, (low, high) = counter.template, out.spell(first, end)
        if c.dialect.native and _has_vectors(loop.body):
            scope.has_few_gathers = has_few_gathers(loop)
        # Copies of such a body would gain nothing, and make LLVM slower.
        is_long = constant_of(loop.extent) is None and _has_vectors(loop.body)
        if c.dialect.native and (is_long or loop in self._fallbacks):
            out.line("#pragma clang loop vectorize(disable) interleave(disable) unroll(disable)")
        with out.block(f"for ({c.name(first.type)} {name} = {low}; {name} < {high}; {name}++)"):
            value = c.convert(counter, I32)
            if is_offset:
                value = out.declare(I32, out.identifier(loop.name), *out.spell(c.wrapping(offset[0], "+", counter)))
            elif c.dialect.native:
                scope.wide[loop.name] = counter
            scope.values[loop.name] = [value]
            if self._steps[loop] > _MOST_BRIEF_STEPS and self._steps[loop.body] > 1:  # never in an innermost loop
                self._allow_stop()
            yield self._visit(loop.body)
        if not is_offset:
            out.release(name)

    def _store(self, store: ir.Store) -> None:
        translation = self._translation()
        terms = translation.stores(store, translation.pieces(store.value))
        if terms[1:] and store.name in buffers_read(store):
            operands = iter(self._out.named(*(arg for term in terms for arg in term.args)))
            terms = [Term(s.type, s.template, tuple(next(operands) for _ in s.args)) for s in terms]
        for text in self._out.spell(*terms):
            self._out.line(f"{text};")

    def _prefetch(self, buffer: str, first: Expr, count: int) -> None:
        """Only a hint, which does nothing if the place is outside the buffer."""
        if pointer := self._scope.pointers.get(buffer):
            for offset in range(0, count, _CACHE_LINE_BITS // pointer.element.bits)[:_MOST_LINES_PREFETCHED]:
                (index,) = self._out.spell(self._translation().address(first, build.i32(1), offset))
                self._out.line(f"__builtin_prefetch((const void *)(size_t)&{pointer.identifier}[{index}]);")

    def _allocate(self, stmt: ir.Allocate) -> None:
        if stmt.new_expr is not None:
            raise HalideError(f"OpenCL cannot call the custom allocator of {stmt.name}")
        if stmt in self._kernel.private:
            pointer = Pointer(self._out.identifier(stmt.name), stored_as(stmt.type), "__private")
            array = f"{self._c.name(pointer.element)} {pointer.identifier}[{self._kernel.private[stmt]}]"
            self._out.line(f"{array}{' __attribute__((aligned(64)))' * self._c.dialect.native};")
        else:
            pointer = self._storage[storage_key(stmt)]
        self._scope.pointers[stmt.name] = pointer

    def _atomic(self, atomic: ir.Atomic) -> Generator[Any, Any, None]:
        store = atomic_store(atomic)
        if store is None or not self._kernel.tasks or self._scope.pointers[store.name].space == "__private":
            yield self._visit(atomic.body)
        elif store.predicate is not ir.TRUE:
            always = ir.Store(store.name, store.value, store.index, ir.TRUE)
            yield self._visit(ir.IfThenElse(store.predicate, ir.Atomic(atomic.name, always)))
        else:
            write_atomic_store(self._c, self._out, self._scope, store)

    def _all(self, condition: Expr) -> str:
        pieces = self._translation().pieces(condition)
        lanes = [self._c.lane(piece, lane) for piece in pieces for lane in range(piece.type.lanes)]
        texts = self._out.spell(*lanes)
        return " && ".join(f"({text})" for text in texts) if texts[1:] else texts[0]

    def _log(self, message: Expr, is_failure: bool) -> None:
        parts, translation = message_parts(message), self._translation()
        values = [translation.scalar(part) for part in parts if isinstance(part, Expr)]
        write_entry(self._c, self._out, len(self.messages), values, is_failure)
        self.messages.append(Message.of(parts, is_failure))
