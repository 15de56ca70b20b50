"""The IR's expressions as C terms. A vector of any length becomes pieces of the widths that the dialect has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import cast

from ...ir.build import constant_of
from ...ir.errors import HalideError
from ...ir.nodes import Const, Expr, Load, Node, Op, Selected, Shuffle, Store, Variable
from ...ir.traversal import children, walk
from ...ir.types import BOOL, I8, I32, I64, U64
from ...lowering.vector.accesses import clamped_ramp, steps_from_ramp
from .arithmetic import apply
from .dialect import C
from .instructions import instruction_call
from .memory import Pointer
from .terms import Term

Pieces = list[Term]
_WIDEST_SHUFFLED_STRIDE = 4
_MOST_LANES_WRITTEN_OUT = 128


def spans(lanes: int, widest: int) -> Iterator[tuple[int, int]]:
    """The first lane and the width of each piece."""
    start = 0
    while start < lanes:
        width = min(widest, 1 << (lanes - start).bit_length() - 1)
        yield start, width
        start += width


def is_sum(expr: Node) -> bool:
    return isinstance(expr, Op) and expr.type == I32 and expr.op in ("add", "sub", "mul")


def has_few_gathers(body: Node) -> bool:
    """Many are the taps of a stencil at an edge, which runs seldom and would be slow to compile."""
    indices = (node.index for node in walk(body) if isinstance(node, Load) and node.type.is_vector)
    gathered = (index for index in indices if not _is_affine(index) and not steps_from_ramp(index))
    return sum(index.type.lanes for index in gathered) <= _MOST_LANES_WRITTEN_OUT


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

    def address(self, base: Expr, stride: Expr | None = None, lane: int = 0, offset: int = 0) -> Term:
        """The index `base + stride*lane + offset`."""
        c = self._c
        widened = c.dialect.native and base.type == I32
        term = self.wide if widened else self.scalar
        index = term(base)
        if isinstance(stride, Const):
            offset += int(stride.value) * lane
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
        stride = _constant_stride(store.index)
        statements = []
        for (start, width), piece in zip(self._spans(store.index), value, strict=True):
            if stride == 1:
                statements.append(pointer.store(c, self._lane_address(store.index, start), piece))
            elif stride == -1:
                backwards = c.shuffle([(piece, lane) for lane in reversed(range(width))])
                statements.append(pointer.store(c, self._lane_address(store.index, start + width - 1), backwards))
            else:
                addresses = (self._lane_address(store.index, start + lane) for lane in range(width))
                statements += [pointer.store(c, at, c.lane(piece, lane)) for lane, at in enumerate(addresses)]
        return statements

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
        sources = [piece for vector in expr.vectors for piece in self.pieces(vector)]
        if expr.type.is_bool:
            yes, no = c.constant(I8, -1), c.constant(I8, 0)
            sources = [c.convert(s, I8) if s.type.is_vector else c.select(s, yes, no) for s in sources]
        lanes = [(source, lane) for source in sources for lane in range(source.type.lanes)]
        picks = [lanes[index] for index in expr.indices]
        pieces = [c.shuffle(picks[start : start + width]) for start, width in self._spans(expr)]
        return [c.compare(p, "!=", 0) if p.type == I8 and expr.type.element == BOOL else p for p in pieces]

    def _load(self, load: Load, pointer: Pointer) -> Pieces:
        c = self._c
        if constant_of(load.predicate) != 1:
            indices = self.pieces(load.index) if load.type.is_vector else [self.address(load.index)]
            return [pointer.load_where(c, *part) for part in zip(indices, self._masks(load.predicate), strict=True)]
        return [self._load_piece(pointer, load.index, start, width) for start, width in self._spans(load)]

    def _load_piece(self, pointer: Pointer, index: Expr, start: int, width: int) -> Term:
        c, stride = self._c, _constant_stride(index)
        # Only on a CPU: elsewhere, reading the elements in between could race with whoever writes them.
        shuffled = _WIDEST_SHUFFLED_STRIDE if c.dialect.native else 1
        if width > 1 and not _is_affine(index):
            if c.dialect.native and (row := clamped_ramp(index, range(start, start + width))):
                ends = map(self.scalar, (row.start, row.first, row.last))
                return pointer.load_clamped(c, width, self.address(row.offset), *ends)
            piece = self.pieces(index)[list(self._spans(index)).index((start, width))]
            return pointer.gather(c, piece, self._scope.has_few_gathers)
        if stride is None or abs(stride) > shuffled:
            addresses = [self._lane_address(index, start + lane) for lane in range(width)]
            return c.vector([pointer.load(c, address) for address in addresses])
        if stride == 0 or width == 1:
            return c.broadcast(pointer.load(c, self._lane_address(index, start)), width)
        # Dense loads cover the lanes. The last one steps back, so that it ends at the last lane.
        lowest = min(0, stride * (width - 1))
        picks = []
        for lane in range(width):
            position = stride * lane - lowest
            first = min(position // width * width, (abs(stride) - 1) * (width - 1))
            dense = pointer.load(c, self._lane_address(index, start, lowest + first), width)
            picks.append((dense, position - first))
        return c.shuffle(picks)

    def _lane_address(self, index: Expr, lane: int, offset: int = 0) -> Term:
        if not index.type.is_vector:
            return self.address(index)
        if isinstance(index, Op) and _is_affine(index):
            return self.address(index.args[0], index.args[1] if index.op == "ramp" else None, lane, offset)
        pieces = zip(self._spans(index), self.pieces(index), strict=True)
        return next(self._c.lane(piece, lane - start) for (start, width), piece in pieces if lane < start + width)


def _ramp(c: C, base: Term, stride: Term, start: int, width: int) -> Term:
    def define(c: C, base: Term, stride: Term) -> Term:
        lanes = range(start, start + width)
        counts = c.vector([c.constant(base.type, n if base.type.is_float else base.type.wrap(n)) for n in lanes])
        return c.wrapping(c.broadcast(base, width), "+", c.wrapping(counts, "*", c.broadcast(stride, width)))

    return c.helper(f"ramp_from_{start}" if start else "ramp", base.type.with_lanes(width), define, base, stride)


def _is_affine(index: Expr) -> bool:
    return isinstance(index, Op) and index.op in ("ramp", "broadcast") and index.type.is_index


def _constant_stride(index: Expr) -> int | None:
    if not isinstance(index, Op) or not _is_affine(index):
        return None
    stride = 0 if index.op == "broadcast" else constant_of(index.args[1])
    return None if stride is None else int(stride)


def _operands(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Load) and constant_of(node.predicate) == 1:
        return children(node.index) if _is_affine(node.index) else (node.index,)
    return children(node)
