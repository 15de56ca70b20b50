"""Gathers and strided accesses whose indices are `i`, `i + 1` and so on become one access.

Each of its lanes then takes a short run of elements at once, and shuffles transpose them. That serves a table that is
interpolated, the taps of a resampling, and a tile that is turned. It touches just the elements that its parts did.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

from ...engine.direct import plus
from ...engine.queries import Place, find_places
from ...ir import build
from ...ir.contents import buffers_read, statements
from ...ir.nodes import Const, Expr, For, LetStmt, Load, Node, Op, Shuffle, Stmt, Store
from ...ir.traversal import N, fold, free_variables, replace, substitute, transform, walk
from ...ir.types import I32
from .accesses import is_ramp, map_plain_stores, steps_from_ramp
from .rounds import in_rounds, plain_stores_of

if TYPE_CHECKING:
    from ...engine import Engine

LONGEST_RUN_BITS = 128
_LANES = (4, 8, 16, 32, 64)
_WIDEST_SHUFFLED_STRIDE = 4  # up to which `memory.rules` gives dense loads
_MOST_COPIES, _MOST_NODES_UNROLLED = 8, 600
_SUMS = ("add", "sub", "mul")

_Access = Load | Store


@dataclass(frozen=True)
class Run:
    """The indices `first`, `first + 1` and so on, one vector after the other."""

    first: Expr
    length: int

    @property
    def index(self) -> Expr:
        return _concatenated([self.first, *(build.add(self.first, place) for place in range(1, self.length))])


def run_in(index: Expr) -> Run | None:
    if not (isinstance(index, Shuffle) and index.type.element == I32 and index.vectors[0].type.lanes in _LANES):
        return None
    run = Run(index.vectors[0], len(index.vectors))
    return run if run.length in (2, 4, 8, 16) and run.length <= run.first.type.lanes and run.index is index else None


def join_neighbours(root: Stmt, engine: Engine) -> Stmt:
    """Only PoCL's CPU device gains by it."""
    if engine.book.device != "cpu" or not any(map(_is_scattered, walk(root))):
        return root
    root = _unrolled_along_runs(root, engine)
    lets = [stmt for stmt in statements(root) if isinstance(stmt, LetStmt) and stmt.value.type.is_vector]
    together: list[Sequence[Node]] = [[let.value] for let in lets]

    def surveyed(stores: Sequence[Store]) -> Sequence[Store]:
        together.append(stores)
        return stores

    map_plain_stores(root, surveyed)
    places = _places([access.index for nodes in together for kin in _kin(nodes) for access in kin], engine)
    if not places:
        return root
    values = {let.value: _with_joined_loads([let.value], places)[0] for let in lets}

    def with_value(node: Node) -> Node:
        return LetStmt(node.name, values.get(node.value, node.value), node.body) if isinstance(node, LetStmt) else node

    root = transform(root, with_value)
    return map_plain_stores(root, lambda stores: _with_joined_loads(_joined_stores(stores, places), places))


def _is_scattered(node: Node) -> bool:
    """Whether it is an access that would go a lane at a time."""
    if not isinstance(node, _Access) or node.index.type.lanes not in _LANES or node.index.type.element != I32:
        return False
    if build.constant_of(node.predicate) != 1 or _longest(node) < 2:
        return False
    if is_ramp(node.index):
        stride = build.constant_of(cast(Op, node.index).args[1])
        return stride is None or abs(stride) > _WIDEST_SHUFFLED_STRIDE
    return isinstance(node, Load) and not steps_from_ramp(node.index)


def _longest(access: _Access) -> int:
    element = (access.value if isinstance(access, Store) else access).type.element
    return 0 if element.is_bool else min(LONGEST_RUN_BITS // element.bits, access.index.type.lanes)


def _addends(node: Node) -> Sequence[Node]:
    return node.args if isinstance(node, Op) and node.op in (*_SUMS, "ramp", "broadcast") else ()


def _scattered_in(nodes: Sequence[Node]) -> Iterator[_Access]:
    """Those that may trade places with the stores among the nodes."""
    accesses = [node for node in walk(*nodes) if isinstance(node, _Access)]
    written, read = ({access.name for access in accesses if isinstance(access, kind)} for kind in (Store, Load))
    for access in filter(_is_scattered, accesses):
        if not (access.name in written & read or written & buffers_read(access.index)):
            yield access


def _kin(nodes: Sequence[Node]) -> list[list[_Access]]:
    """Accesses whose indices have the same vector terms. The others are spared the e-graph."""
    found: dict[Hashable, list[_Access]] = defaultdict(list)
    for access in _scattered_in(nodes):
        terms = cast(Iterator[Expr], walk(access.index, below=_addends))
        vectors = frozenset(term for term in terms if term.type.is_vector and not _addends(term))
        found[type(access), access.name, access.index.type, vectors].append(access)
    return [kin for kin in found.values() if kin[1:]]


def _places(indices: Sequence[Expr], engine: Engine) -> dict[Expr, Place]:
    """By the sum in any one lane, with a variable for each of its terms."""
    lane, sums = build.variable("lane"), dict[Node, Expr]()

    def in_one_lane(node: Node, parts: list[Expr]) -> Expr:
        if not (isinstance(node, Op) and _addends(node)):
            return cast(Expr, node)
        if node.op == "ramp":
            return build.add(parts[0], build.mul(parts[1], lane))
        return parts[0] if node.op == "broadcast" else build.op(node.op, *parts)

    for term in walk(*indices, below=_addends):
        if not _addends(term):
            sums[term] = term if isinstance(term, Const) else build.variable(f"term{len(sums)}")
    scalars = {index: fold(index, in_one_lane, sums) for index in indices}
    found = find_places(engine, list(dict.fromkeys(scalars.values()))) if scalars else {}
    return {index: found[scalar] for index, scalar in scalars.items() if scalar in found}


def _runs(kin: Sequence[_Access], places: Mapping[Expr, Place]) -> Iterator[list[list[_Access]]]:
    """For each run, the accesses at each of its places."""
    at: dict[Place, list[_Access]] = defaultdict(list)
    for access in kin:
        if access.index in places:
            at[places[access.index]].append(access)
    for origin, offset in sorted(at):
        window = [Place(origin, offset + step) for step in range(_longest(kin[0]))]
        while window[1:] and not all(place in at for place in window):
            del window[len(window) // 2 :]
        if window[1:]:
            yield [at.pop(place) for place in window]


def _with_joined_loads(nodes: Sequence[N], places: Mapping[Expr, Place]) -> list[N]:
    slices: dict[Node, Node] = {}
    for run in (run for kin in _kin(nodes) for run in _runs(kin, places)):
        if isinstance(first := run[0][0], Load):
            whole, lanes = build.load(first.type, first.name, Run(first.index, len(run)).index), first.type.lanes
            for place, loads in enumerate(run):
                slices |= dict.fromkeys(loads, build.shuffle([whole], range(place * lanes, (place + 1) * lanes)))
    return [replace(node, slices) if slices else node for node in nodes]


def _joined_stores(stores: Sequence[Store], places: Mapping[Expr, Place]) -> list[Store]:
    """Only those that follow each other in the order of their run, since any two may meet."""
    joined = list(stores)
    for run in (run for kin in _kin(stores) if isinstance(kin[0], Store) for run in _runs(kin, places)):
        parts = [cast(Store, alike[0]) for alike in run]
        first, start = parts[0], joined.index(parts[0])
        if joined[start : start + len(parts)] == parts:
            value, index = _concatenated([part.value for part in parts]), Run(first.index, len(parts)).index
            joined[start : start + len(parts)] = [cast(Store, build.store(first.name, value, index))]
    return joined


def _concatenated(vectors: Sequence[Expr]) -> Expr:
    return build.shuffle(vectors, range(sum(vector.type.lanes for vector in vectors)))


def _unrolled_along_runs(root: Stmt, engine: Engine) -> Stmt:
    """A few iterations at a time of each innermost loop that moves such an access to its neighbour."""
    steps: dict[For, list[tuple[_Access, Expr]]] = {}
    for loop in statements(root):
        if isinstance(loop, For):
            counter = build.variable(loop.name)
            moved = (each for each in _scattered_in(plain_stores_of(loop)) if _is_term_of(counter, each.index))
            steps[loop] = [(each, substitute(each.index, {loop.name: plus(counter, 1)})) for each in moved]
    indices = [index for pairs in steps.values() for access, after in pairs for index in (access.index, after)]
    places = _places(indices, engine)

    def is_step(before: Expr, after: Expr) -> bool:
        return before in places and places.get(after) == places[before]._replace(offset=places[before].offset + 1)

    def unrolled(loop: Node) -> Node:
        if not isinstance(loop, For) or not steps.get(loop):
            return loop
        lengths = [_longest(access) for access, after in steps[loop] if is_step(access.index, after)]
        extent = int(build.constant_of(loop.extent) or _MOST_COPIES)
        copies = min(max(lengths, default=0), extent, _MOST_COPIES, _MOST_NODES_UNROLLED // _size(loop))
        if copies < 2:
            return loop
        copies = 1 << copies.bit_length() - 1
        return in_rounds(loop, copies, partial(_copies, loop, copies))

    return transform(root, unrolled) if places else root


def _is_term_of(counter: Expr, index: Expr) -> bool:
    terms = [term for term in walk(index, below=_addends) if not _addends(term)]
    return counter in terms and not any(counter in free_variables(term) for term in terms if term is not counter)


def _size(loop: For) -> int:
    """The nodes that each copy of its body has for itself."""
    counter, varies = build.variable(loop.name), dict[Node, bool]()
    fold(loop.body, lambda node, below: node is counter or any(below), varies)
    return max(1, sum(varies.values()))


def _copies(loop: For, count: int, first: Expr) -> Stmt:
    counters = (build.add(first, number) if number else first for number in range(count))
    body = build.block(*plain_stores_of(loop))
    return build.block(*(substitute(body, {loop.name: counter}) for counter in counters))
