"""The IR's expressions as C terms. A vector of any length becomes pieces of the widths that the dialect has."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from ...engine.direct import applied, interleaving, plus
from ...ir.build import const, constant_of, op
from ...ir.errors import HalideError
from ...ir.nodes import Const, Expr, Load, Node, Op, Selected, Shuffle, Store, Variable
from ...ir.traversal import children, walk
from ...ir.types import BOOL, I8, I32, I64, U64
from ...lowering.vector import LONGEST_RUN_BITS, Run, run_in, steps_from_ramp
from .arithmetic import apply
from .dialect import C
from .gathers import is_affine
from .instructions import instruction_call
from .memory import Pointer
from .terms import Term
from .transposes import interleaved

Pieces = list[Term]


def spans(lanes: int, widest: int) -> Iterator[tuple[int, int]]:
    """The first lane and the width of each piece."""
    start = 0
    while start < lanes:
        width = min(widest, 1 << (lanes - start).bit_length() - 1)
        yield start, width
        start += width


def is_sum(expr: Node) -> bool:
    return isinstance(expr, Op) and expr.type == I32 and expr.op in ("add", "sub", "mul")


@dataclass
class Scope:
    """What names stand for in a kernel.

    On a CPU, int32 sums are also kept in 64 bits. They must be computed without signed overflow, and LLVM can step
    an address along a loop only if no wrapping at 32 bits comes in between.
    """

    values: dict[str, Pieces] = field(default_factory=dict)
    wide: dict[str, Term] = field(default_factory=dict)
    pointers: dict[str, Pointer] = field(default_factory=dict)
    has_few_gathers: bool = False  # in the innermost loop, so that they can be written out


class Translation:
    """The terms for the expressions of one statement."""

    def __init__(self, c: C, scope: Scope, known: Mapping[Expr, Pieces] = {}) -> None:
        self._c, self._scope = c, scope
        self._pieces: dict[Node, Pieces] = dict(known.items())
        self._wide: dict[Node, Term] = {}

    def pieces(self, expr: Expr) -> Pieces:
        done = self._pieces
        if expr not in done:
            for node in walk(expr, below=lambda node: () if node in done else _operands(node)):
                if node not in done:
                    done[node] = self._translate(cast(Expr, node))
        return done[expr]

    def scalar(self, expr: Expr) -> Term:
        (term,) = self.pieces(expr)
        return term

    def wide(self, expr: Expr) -> Term:
        """An integer in 64 unsigned bits, with its outermost int32 sums computed there."""
        done = self._wide
        for node in walk(expr, below=lambda node: children(node) if is_sum(node) and node not in done else ()):
            if node in done:
                continue
            if isinstance(node, Op) and is_sum(node):
                done[node] = apply(self._c, node.op, U64, U64, [done[arg] for arg in node.args])
            elif isinstance(node, Variable) and node.name in self._scope.wide:
                done[node] = self._c.convert(self._scope.wide[node.name], U64)
            else:
                done[node] = self._c.convert(self.scalar(cast(Expr, node)), U64)
        return done[expr]

    def address(self, base: Expr, stride: Expr | None = None, lane: int = 0) -> Term:
        """The index `base + stride*lane`."""
        c = self._c
        widened = c.dialect.native and base.type == I32
        term = self.wide if widened else self.scalar
        index, offset = term(base), 0
        if isinstance(stride, Const):
            offset = int(stride.value) * lane
        elif stride is not None and lane:
            index = c.wrapping(index, "+", c.wrapping(term(stride), "*", index.type.wrap(lane)))
        if offset:
            index = c.wrapping(index, "+" if offset > 0 else "-", index.type.wrap(abs(offset)))
        return c.convert(index, I64) if widened else index

    def stores(self, store: Store, value: Pieces) -> list[Term]:
        """The statements that store `value`, in the order of its lanes."""
        c, pointer = self._c, self._scope.pointers[store.name]
        value = [apply(c, "cast", store.value.type.element, pointer.element, [piece]) for piece in value]
        if store.value.type.is_vector and constant_of(store.predicate) != 1:
            parts = zip(self.pieces(store.index), self._masks(store.predicate), value, strict=True)
            return [pointer.store_where(c, *part) for part in parts]
        if (run := self._run_in(store.index, pointer)) and _is_ramp(run.first) and value[0].type is value[-1].type:
            return [pointer.store_runs(c, run.length, *self._first_and_stride(run.first), c.joined(value))]
        statements = []
        for (start, width), piece in zip(self._spans(store.index), value, strict=True):
            if _is_dense(store.index):
                statements.append(pointer.store(c, self._lane_address(store.index, start), piece))
            else:
                addresses = (self._lane_address(store.index, start + lane) for lane in range(width))
                statements += [pointer.store(c, at, c.lane(piece, lane)) for lane, at in enumerate(addresses)]
        return statements

    def _run_in(self, index: Expr, pointer: Pointer) -> Run | None:
        run = run_in(index) if self._c.dialect.native else None
        return run if run and run.length * pointer.element.bits <= LONGEST_RUN_BITS else None

    def _first_and_stride(self, ramp: Expr) -> tuple[Term, Term]:
        base, stride = cast(Op, ramp).args
        return self.address(base), self.address(stride)

    def _spans(self, expr: Expr) -> Iterator[tuple[int, int]]:
        return spans(expr.type.lanes, self._c.dialect.widest)

    def _masks(self, predicate: Expr) -> Pieces:
        return [self._c.convert(piece, I8) if piece.type.is_vector else piece for piece in self.pieces(predicate)]

    def _translate(self, expr: Expr) -> Pieces:
        c = self._c
        match expr:
            case Const():
                return [c.constant(expr.type, expr.value)]
            case Variable():
                return self._scope.values[expr.name]
            case Load():
                loaded = self._load(expr, self._scope.pointers[expr.name])
                return [c.compare(piece, "!=", 0) for piece in loaded] if expr.type.is_bool else loaded
            case Selected():
                operands = zip(*map(self.pieces, expr.args), strict=True)
                return [instruction_call(c, expr.instruction, list(args)) for args in operands]
            case Shuffle():
                return self._shuffle(expr)
            case Op(op="broadcast"):
                return [c.broadcast(self.scalar(expr.args[0]), width) for _, width in self._spans(expr)]
            case Op(op="ramp"):
                base, stride = map(self.scalar, expr.args)
                return [_ramp(c, base, stride, start, width) for start, width in self._spans(expr)]
            case Op():
                source, result = expr.args[-1].type.element, expr.type.element
                operands = zip(*map(self.pieces, expr.args), strict=True)
                return [apply(c, expr.op, source, result, list(args)) for args in operands]
        raise HalideError(f"OpenCL cannot compute a {type(expr).__name__} node; lower the program first")

    def _shuffle(self, expr: Shuffle) -> Pieces:
        c = self._c
        if load := _picked_from(expr):
            return [self._picked(load, expr.indices[start : start + width]) for start, width in self._spans(expr)]
        if c.dialect.native and sys.byteorder == "little" and (wide := _narrowed_in_turn(expr, c.dialect.widest)):
            return [c.zipped(self.scalar(wide[0]), self.scalar(wide[1]), expr.type.element)]
        sources = [piece for vector in expr.vectors for piece in self.pieces(vector)]
        if expr.type.is_bool:
            yes, no = c.constant(I8, -1), c.constant(I8, 0)
            sources = [c.convert(s, I8) if s.type.is_vector else c.select(s, yes, no) for s in sources]
        lanes = [(source, lane) for source in sources for lane in range(source.type.lanes)]
        picks = [lanes[index] for index in expr.indices]
        if c.dialect.native and not c.dialect.cpu_features and _are_zipped_by_blocks(sources, expr.indices):
            picks = interleaved(c, sources)
        if expr.type == I32:
            return [c.index_in(*picks[0])]
        pieces = [c.shuffle(picks[start : start + width]) for start, width in self._spans(expr)]
        return [c.compare(p, "!=", 0) if p.type == I8 and expr.type.element == BOOL else p for p in pieces]

    def _load(self, load: Load, pointer: Pointer) -> Pieces:
        c = self._c
        if constant_of(load.predicate) != 1:
            indices = self.pieces(load.index) if load.type.is_vector else [self.address(load.index)]
            return [pointer.load_where(c, *part) for part in zip(indices, self._masks(load.predicate), strict=True)]
        run = self._run_in(load.index, pointer)
        if run and _is_ramp(run.first):
            first, stride = self._first_and_stride(run.first)
            whole = pointer.load_runs(c, "load", run.first.type.lanes, run.length, first=first, stride=stride)
        elif run:
            whole = pointer.gather(c, self.scalar(run.first), self._scope.has_few_gathers, run.length)
        else:
            return [self._load_piece(pointer, load.index, start, width) for start, width in self._spans(load)]
        return [c.slice(whole, start, width) for start, width in self._spans(load)]

    def _load_piece(self, pointer: Pointer, index: Expr, start: int, width: int) -> Term:
        c = self._c
        if _is_dense(index):
            return pointer.load(c, self._lane_address(index, start), width)
        if width == 1 or is_affine(index):
            return c.vector([pointer.load(c, self._lane_address(index, start + lane)) for lane in range(width)])
        if c.dialect.native and (found := steps_from_ramp(index)):
            return self._load_clamped(pointer, *found, range(start, start + width))
        piece = self.pieces(index)[list(self._spans(index)).index((start, width))]
        return pointer.gather(c, piece, self._scope.has_few_gathers)

    def _load_clamped(self, pointer: Pointer, ramp: Op, steps: Sequence[tuple[str, Expr]], lanes: range) -> Term:
        """The index is worked out at its first and last lane, and at its first without the clamps."""
        zero = row = const(ramp.type.element, 0)
        start, last = (plus(ramp.args[0], lane) for lane in (lanes[0], lanes[-1]))
        first = start
        for name, scalar in steps:
            if name in ("add", "sub"):
                row = applied(name, row, scalar)
            else:
                first, last = (op(name, plus(end, row), scalar) for end in (first, last))
                start, row = plus(start, row), zero
        return pointer.load_clamped(self._c, len(lanes), self.address(row), *map(self.scalar, (start, first, last)))

    def _picked(self, load: Load, picks: Sequence[int]) -> Term:
        """Some lanes of a dense load, from whole vectors. The last one steps back, so that it ends at the last pick."""
        c, pointer, lowest = self._c, self._scope.pointers[load.name], min(picks)
        width = min(len(picks), 1 << (max(picks) - lowest + 1).bit_length() - 1)
        firsts = (min(pick - (pick - lowest) % width, max(picks) + 1 - width) for pick in picks)
        return c.shuffle(
            [
                (pointer.load(c, self._lane_address(load.index, first), width), pick - first)
                for pick, first in zip(picks, firsts, strict=True)
            ]
        )

    def _lane_address(self, index: Expr, lane: int) -> Term:
        if not index.type.is_vector:
            return self.address(index)
        if isinstance(index, Op) and is_affine(index):
            return self.address(index.args[0], index.args[1] if index.op == "ramp" else None, lane)
        pieces = zip(self._spans(index), self.pieces(index), strict=True)
        return next(self._c.index_in(piece, lane - start) for (start, width), piece in pieces if lane < start + width)


def _ramp(c: C, base: Term, stride: Term, start: int, width: int) -> Term:
    def define(c: C, base: Term, stride: Term) -> Term:
        lanes = range(start, start + width)
        counts = c.vector([c.constant(base.type, n if base.type.is_float else base.type.wrap(n)) for n in lanes])
        return c.wrapping(c.broadcast(base, width), "+", c.wrapping(counts, "*", c.broadcast(stride, width)))

    return c.helper(f"ramp_from_{start}" if start else "ramp", base.type.with_lanes(width), define, base, stride)


def _is_ramp(index: Expr) -> bool:
    return isinstance(index, Op) and index.op == "ramp"


def _is_dense(index: Expr) -> bool:
    return is_affine(index) and [*map(constant_of, cast(Op, index).args[1:])] == [1]


def _picked_from(shuffle: Shuffle) -> Load | None:
    """Its one operand, if that is a dense load."""
    load, *others = shuffle.vectors
    if isinstance(load, Load) and _is_dense(load.index) and constant_of(load.predicate) == 1:
        return None if others or load.type.is_bool else load
    return None


def _are_zipped_by_blocks(sources: Sequence[Term], indices: Sequence[int]) -> bool:
    """Two of AVX2's vectors interleave in four instructions that way, and LLVM by itself takes eight."""
    type_ = sources[0].type
    is_pair = [source.type for source in sources] == [type_] * 2 and type_.bits * type_.lanes > LONGEST_RUN_BITS
    return is_pair and indices == interleaving(2, type_.lanes)


def _narrowed_in_turn(shuffle: Shuffle, widest: int) -> list[Expr]:
    """The two vectors of twice its bits that it narrows and interleaves, if it does."""
    lanes = shuffle.type.lanes
    if not (shuffle.type.is_integer and 4 <= lanes <= widest and lanes.bit_count() == 1):
        return []
    casts = (part for part in shuffle.vectors if isinstance(part, Op) and part.op == "cast")
    wide = [part.args[0] for part in casts if part.args[0].type.is_integer and part.type.lanes == lanes // 2]
    is_twice = len(shuffle.vectors) == 2 and [part.type.bits for part in wide] == [2 * shuffle.type.bits] * 2
    return wide if is_twice and shuffle.indices == interleaving(2, lanes // 2) else []


def _operands(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Load) and constant_of(node.predicate) == 1:
        index = run.first if (run := run_in(node.index)) else node.index
        return children(index) if is_affine(index) else (index,)
    return _operands(load) if isinstance(node, Shuffle) and (load := _picked_from(node)) else children(node)
