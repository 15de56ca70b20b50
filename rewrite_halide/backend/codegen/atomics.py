"""Indivisible updates: one instruction where the device has it, and else a compare-and-swap loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import buffers_read
from ...ir.nodes import Expr, Node
from ...ir.traversal import fold, walk, with_children
from ...ir.types import U32, U64, Type
from .arithmetic import apply
from .dialect import C, unsigned
from .expressions import Scope, Translation
from .memory import Pointer
from .terms import Term, Writer, c_type

_ON_ANY_WIDTH = {"add": "add", "sub": "sub", "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_ON_32_BITS = _ON_ANY_WIDTH | {"min": "min", "max": "max"}


def atomic_store(atomic: ir.Atomic) -> ir.Store | None:
    """The whole update as one store, if it is one."""
    values: dict[Node, Node] = {}
    stmt, conditions = atomic.body, []
    while isinstance(stmt, ir.LetStmt) or (isinstance(stmt, ir.IfThenElse) and stmt.else_case is ir.NO_OP):
        if isinstance(stmt, ir.LetStmt):
            values[build.variable(stmt.name, stmt.value.type)] = fold(stmt.value, with_children, values)
            stmt = stmt.body
        else:
            conditions.append(cast(Expr, fold(stmt.condition, with_children, values)))
            stmt = stmt.then_case
    if not isinstance(stmt, ir.Store) or stmt.value.type.is_vector or conditions[1:]:
        return None
    store = cast(ir.Store, fold(stmt, with_children, values))
    if conditions and store.predicate is not ir.TRUE:
        return None
    store = replace(store, predicate=conditions[0]) if conditions else store
    reads = (node for node in walk(store.value) if isinstance(node, ir.Load) and node.name == store.name)
    decides = store.name in buffers_read(store.predicate) | buffers_read(store.index)
    return None if decides or any(read.index is not store.index for read in reads) else store


def write_atomic_store(c: C, out: Writer, scope: Scope, store: ir.Store) -> None:
    """The store is unconditional, and reads its buffer only where it writes."""
    pointer, translation, value = scope.pointers[store.name], Translation(c, scope), store.value
    index = translation.address(store.index)
    reads = [node for node in walk(value) if isinstance(node, ir.Load) and node.name == store.name]
    if len(reads) == 1 and isinstance(value, ir.Op) and (function := _instruction(c, value.op, value.type)):
        for old, operand in (value.args,) if value.op == "sub" else (value.args, value.args[::-1]):
            if old is reads[0] and reads[0].predicate is ir.TRUE and old not in walk(operand):
                position, amount = out.spell(index, translation.scalar(operand))
                out.line(f"{function}(&{pointer.identifier}[{position}], {amount});")
                return

    def update(old: Term) -> Term:
        old, zero = apply(c, "cast", pointer.element, value.type, [old]), c.constant(value.type, 0)
        known: dict[Expr, list[Term]] = {
            read: [old if read.predicate is ir.TRUE else c.select(translation.scalar(read.predicate), old, zero)]
            for read in reads
        }
        return apply(c, "cast", value.type, pointer.element, [Translation(c, scope, known).scalar(value)])

    _swap_until_undisturbed(c, out, pointer, index, update)


def _instruction(c: C, operator: str, type_: Type) -> str | None:
    if type_.is_integer and c.dialect.native and operator in _ON_ANY_WIDTH:
        return f"__sync_fetch_and_{_ON_ANY_WIDTH[operator]}"
    if type_.is_integer and type_.bits == 32 and operator in _ON_32_BITS:
        return f"atomic_{_ON_32_BITS[operator]}"
    return None


def _swap_until_undisturbed(c: C, out: Writer, pointer: Pointer, index: Term, update: Callable[[Term], Term]) -> None:
    """Standard OpenCL swaps nothing narrower than 32 bits, so there the neighbours go along, unchanged."""
    element = pointer.element
    if c.dialect.native:
        word, swap = unsigned(element), "__sync_val_compare_and_swap"
    elif element.bits == 64:
        word, swap = U64, "atom_cmpxchg"
        c.extensions.add("cl_khr_int64_base_atomics")
    else:
        word, swap = U32, "atomic_cmpxchg"
    cell, seen, expected, part, union = (out.temporary() for _ in range(5))
    address, parts = f"&{pointer.identifier}[{out.spell(index)[0]}]", word.bits // element.bits
    if parts > 1:
        c.swaps_neighbours = True
        out.line(f"const int {part} = (size_t){address} / {element.bits // 8} % {parts};")
        address = f"({address} - {part})"
    cell_type = f"volatile {pointer.space} {c_type(word)} *"
    out.line(f"{cell_type}{cell} = ({cell_type}){address};")
    out.line(f"{c_type(word)} {seen} = {f'*{cell}' if c.dialect.native else f'{swap}({cell}, 0, 0)'};")
    with out.block("for (;;)"):
        old = out.declare(word, expected, seen)
        if parts > 1:
            out.line(f"union {{ uint word; {c_type(element)} part[{parts}]; }} {union} = {{{expected}}};")
            own = Term(element, f"{union}.part[{part}]")
            out.line(f"{own.template} = {out.spell(update(own))[0]};")
            new = f"{union}.word"
        else:
            (new,) = out.spell(c.reinterpret(update(c.reinterpret(old, element)), word))
        out.line(f"{seen} = {swap}({cell}, {expected}, {new});")
        out.line(f"if ({seen} == {expected}) break;")
