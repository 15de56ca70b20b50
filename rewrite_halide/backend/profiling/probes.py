"""Writers of a kernel's statements that add probes to them. Loops, vectors and memory stay as they were planned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Generator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from ...ir import nodes as ir
from ...ir.contents import buffers_written, inner_statements, statements
from ...ir.definitions import Program
from ...ir.nodes import Expr, Stmt
from ...ir.remarks import Remarks, collecting_remarks
from ...ir.traversal import children, walk
from ...ir.types import Type
from .. import emit_for
from ..codegen.atomics import atomic_store
from ..codegen.dialect import C
from ..codegen.expressions import Scope
from ..codegen.kernels import TASK, Kernel
from ..codegen.memory import Pointer, stored_as
from ..codegen.statements import Statements
from ..codegen.terms import Writer
from ..emitted import Dialect
from ..measurements import MARK_STRIDE, ROWS, Probed

_ROW_STEPS = (1, 61, 197)  # along each axis of the tasks


class Quantity(Enum):
    BYTES_LOADED = auto()
    BYTES_STORED = auto()
    BYTES_STORED_AS_VECTORS = auto()
    OPERATIONS = auto()
    VALUES_STORED = auto()  # inside a loop; the others are a Func's


class Counted(NamedTuple):
    kernel: int
    name: str  # of the Func or the loop
    quantity: Quantity


@dataclass
class Legend:
    """What the numbers in the measurements stand for."""

    funcs: list[list[str]] = field(default_factory=list)  # by kernel
    counters: dict[Counted, int] = field(default_factory=dict)
    marks: dict[tuple[int, str], int] = field(default_factory=dict)  # by kernel and Func
    remarks: Remarks = field(default_factory=dict)  # on the parallel loops that run serially


def probed(
    program: Program, dialect: Dialect, owners: Mapping[str, str], loops: Collection[str]
) -> tuple[Probed, Legend]:
    """`owners` has the Func of each production and of each buffer. Stores inside the `loops` are counted."""
    legend = Legend()
    with collecting_remarks() as legend.remarks:
        counting = emit_for(program, dialect, partial(_Counting, legend, owners, loops))
    # Only PoCL's kernels are known to write to the host's own memory while they run.
    is_sampled = dialect.native and any(funcs[1:] for funcs in legend.funcs)
    marks = Legend(marks=legend.marks)
    marking = emit_for(program, dialect, partial(_Marking, marks, owners, ())) if is_sampled else None
    return Probed(counting, len(legend.counters), marking), legend


class _Probes(Statements):
    """Knows, at each statement, the Func that it works for."""

    def __init__(
        self,
        legend: Legend,
        owners: Mapping[str, str],
        loops: Collection[str],
        c: C,
        out: Writer,
        scope: Scope,
        kernel: Kernel,
        storage: Mapping[str, Pointer],
    ) -> None:
        super().__init__(c, out, scope, kernel, storage)
        self.parameters.append("volatile __global uint *probes")
        self._legend, self._owners, self._loops, self._number = legend, owners, loops, len(legend.funcs)
        # The Funcs that a statement stores to. None stands for a buffer of the compiler's own.
        self._stored: dict[Stmt, dict[str | None, None]] = {}
        for stmt in statements(kernel.body):
            found = [name for part in inner_statements(stmt) for name in self._stored[part]]
            found += [owners.get(stmt.name)] if isinstance(stmt, ir.Store) else []
            self._stored[stmt] = dict.fromkeys(name or self._produced(stmt) for name in found)
        self._funcs = [name for name in self._stored[kernel.body] if name] or [kernel.name]
        self._func = self._funcs[-1]  # a consumer comes after its producers
        legend.funcs.append(self._funcs)

    def _produced(self, stmt: Stmt) -> str | None:
        return self._owners.get(stmt.name) if isinstance(stmt, ir.ProducerConsumer) and stmt.is_producer else None

    def _row(self) -> str:
        indices = (self._out.spell(*self._scope.values[task.name])[0] for task in TASK[: len(self._kernel.tasks)])
        terms = [f"(uint)({index}) * {step}" for index, step in zip(indices, _ROW_STEPS, strict=False)]
        return f"({' + '.join(terms) or 0}) % {ROWS}"

    def _visit(self, stmt: Stmt) -> Generator[Any, Any, None]:
        outer, stored = self._func, list(self._stored.get(stmt, ()))
        inner = (stored[0] if len(stored) == 1 else self._produced(stmt)) or outer
        self._func = inner if inner in self._funcs else outer
        self._enter(stmt, outer)
        yield from super()._visit(stmt)
        inner, self._func = self._func, outer
        self._leave(stmt, inner)

    def _enter(self, stmt: Stmt, outer: str) -> None:
        raise NotImplementedError

    def _leave(self, stmt: Stmt, inner: str) -> None:
        raise NotImplementedError


class _Counting(_Probes):
    """A work-item counts in variables of its own, and adds them to the table at the end of its task."""

    def write(self) -> None:
        out, start = self._out, len(self._out.lines)
        self._used: dict[int, None] = {}
        self._whole: Stmt | None = None  # a store that was counted, and may be visited again in another form
        self._open: list[ir.For] = []  # of the loops whose stores are counted
        out.line("")
        super().write()
        out.lines[start] += " ".join(f"ulong count{number} = 0;" for number in self._used)
        for number in self._used:
            # Not every device has atomics of 64 bits, so the carry is added by hand.
            word, low = f"probes + 2 * ({number * ROWS} + {self._row()})", f"(uint)count{number}"
            carry = f"(atomic_add({word}, {low}) + {low} < {low})"
            out.line(f"atomic_add({word} + 1, (uint)(count{number} >> 32) + {carry});")

    def _enter(self, stmt: Stmt, outer: str) -> None:
        if self._whole:
            return
        store = atomic_store(stmt) if isinstance(stmt, ir.Atomic) else stmt if isinstance(stmt, ir.Store) else None
        amounts = Counter[Quantity]()
        for node in walk(*(child for child in children(store or stmt) if isinstance(child, Expr))):
            amounts[Quantity.OPERATIONS] += isinstance(node, ir.Op | ir.Selected | ir.Shuffle | ir.Load)
            amounts[Quantity.BYTES_LOADED] += _bytes(node.type) if isinstance(node, ir.Load) else 0
        if store:
            self._whole, size = stmt, _bytes(store.value.type)
            amounts[Quantity.OPERATIONS] += 1
            amounts[Quantity.BYTES_STORED] = size
            amounts[Quantity.BYTES_STORED_AS_VECTORS] = size * store.value.type.is_vector
        is_guarded = store and store.predicate is not ir.TRUE and not store.predicate.type.is_vector
        times = f" * (({self._text(store.predicate)}) != 0)" if store and is_guarded else ""
        for quantity, amount in (+amounts).items():
            self._add(self._func, quantity, f"{amount}{times}")
        for loop in self._open if store else ():
            self._add(loop.name, Quantity.VALUES_STORED, f"{store and store.value.type.lanes}{times}")
        if isinstance(stmt, ir.For) and stmt.name in self._loops:
            self._open.append(stmt)

    def _leave(self, stmt: Stmt, inner: str) -> None:
        if stmt is self._whole:
            self._whole = None
        if stmt in self._open:
            self._open.pop()

    def _add(self, name: str, quantity: Quantity, amount: str) -> None:
        counters = self._legend.counters
        number = counters.setdefault(Counted(self._number, name, quantity), len(counters))
        self._used[number] = None
        self._out.line(f"count{number} += {amount};")


class _Marking(_Probes):
    """A task of a kernel that several Funcs share keeps the present one's mark where the host can read it."""

    def write(self) -> None:
        if self._funcs[1:]:
            self._out.line(f"volatile __global uint *const mark = probes + {self._row()} * {MARK_STRIDE};")
        self._mark()
        super().write()
        if self._funcs[1:]:
            self._out.line("*mark = 0;")

    def barrier(self) -> None:
        """The threads of a block take turns, and the last has left its own mark."""
        super().barrier()
        self._mark()

    def _enter(self, stmt: Stmt, outer: str) -> None:
        if self._func != outer:
            self._mark()

    def _leave(self, stmt: Stmt, inner: str) -> None:
        if self._func != inner:
            own = {each.name for each in statements(stmt) if isinstance(each, ir.Allocate)}
            # A value that stayed in a register could be computed on either side of the mark.
            for pointer in filter(None, map(self._scope.pointers.get, sorted(set(buffers_written(stmt)) - own))):
                self._out.line(f'__asm__ volatile("" :: "r"((size_t){pointer.identifier}) : "memory");')
            self._mark()

    def _mark(self) -> None:
        if self._funcs[1:]:
            marks = self._legend.marks
            self._out.line(f"*mark = {marks.setdefault((self._number, self._func), len(marks) + 1)};")


def _bytes(type_: Type) -> int:
    return stored_as(type_).bits // 8 * type_.lanes
