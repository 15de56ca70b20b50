"""Which Funcs of an unscheduled pipeline get storage, and which of those are computed in another's strips."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..ir.definitions import Function
from ..ir.nodes import Call, CallKind, Expr, Node, Op
from ..ir.traversal import substitute, walk
from .accesses import calls_in, expressions_of, pure_dimensions
from .ends import plus
from .estimates import SIDE, Estimate, around, domain_size, reads, usual_output, volume

STRIP_ROWS = 32

_CHEAP_OPERATORS = 32  # around at most one load: boundary conditions and casts stay below it
_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_COSTLY = {"exp", "log", "pow", "atan2", *_TRIGONOMETRIC, *(f"a{name}" for name in _TRIGONOMETRIC)}
_MAX_STORED = 64 * SIDE * SIDE  # elements, at the usual size
_MAX_UNUSED = 4  # elements stored for each one read, where inlining would copy the definition
_MAX_RECOMPUTED = 1.25  # by strips that overlap
_MAX_USES = 16  # following every path through inlined Funcs could take exponential time


class _Use(NamedTuple):
    """A read by a stage that has loops, through any inlined Funcs."""

    user: tuple[str, int]
    point: tuple[Expr, ...]
    times: int


def is_pointwise(function: Function) -> bool:
    return len(pure_dimensions(function)) == len(function.vars)


def estimate_regions(functions: Sequence[Function]) -> dict[str, Estimate]:
    output = functions[-1]
    needs, regions = defaultdict(list, {output.name: [usual_output(len(output.vars))]}), {}
    for function in reversed(functions):
        regions[function.name] = around(needs[function.name])
        for name, box in reads(function, regions[function.name]):
            needs[name].append(box)
    return regions


def choose_stored(functions: Sequence[Function], regions: Mapping[str, Estimate]) -> set[str]:
    """Storage must save work: a Func is inlined if it is cheap, read once a point, or read sparsely."""
    cheap, stored = _cheap(functions), {functions[-1].name}
    uses: dict[str, dict[_Use, None]] = defaultdict(dict)
    for function in reversed(functions):
        name, region = function.name, regions[function.name]
        own = list(islice(uses[name], _MAX_USES))
        affordable = sum(use.times for use in own) * (_MAX_UNUSED if own[1:] else 1 / 2)
        if not is_pointwise(function) or (name not in cheap and volume(region) <= min(affordable, _MAX_STORED)):
            stored.add(name)
        for index, stage in enumerate(function.stages):
            points, repeats = volume(region[d] for d in pure_dimensions(function, stage)), domain_size(stage)
            for call in calls_in(expressions_of(stage)):
                if call.kind is not CallKind.FUNC or call.name == name:
                    continue
                if name in stored:
                    uses[call.name][_Use((name, index), _point(call, {}), points * repeats)] = None
                    continue
                for use in own:
                    point = _point(call, dict(zip(function.vars, use.point, strict=True)))
                    uses[call.name][_Use(use.user, point, use.times * repeats)] = None
    return stored


def _point(call: Call, values: Mapping[str, Expr]) -> tuple[Expr, ...]:
    return tuple(plus(substitute(arg, values), 0) for arg in call.args)


def _cheap(functions: Iterable[Function]) -> set[str]:
    """The Funcs that cost about as much as loading them would."""
    sizes: dict[str, int] = {}
    reductions = set()

    def below(node: Node) -> tuple[Expr, ...]:
        return node.args if isinstance(node, Op) else ()

    def cost(node: Node) -> int:
        if isinstance(node, Op):
            return _CHEAP_OPERATORS if node.op in _COSTLY else 1
        return sizes.get(node.name, 0) if isinstance(node, Call) else 0

    for function in functions:
        if function.stages[1:]:
            reductions.add(function.name)
            continue
        values = function.stages[0].values
        calls, size = calls_in(values), sum(map(cost, walk(*values, below=below)))
        # Around a reduction it is the Func that gets storage, so that the reduction stays in registers.
        if len(calls) <= 1 and size < _CHEAP_OPERATORS and not any(call.name in reductions for call in calls):
            sizes[function.name] = size
    return set(sizes)


def choose_hosts(
    functions: Sequence[Function], stored: Collection[str], regions: Mapping[str, Estimate]
) -> dict[str, str]:
    """For each stored Func that stays in the cache that way, the Func in whose strips of rows it is computed.

    All its readers must be in those strips, and the strips must need little of it twice.
    """
    hosts = {}
    needs: dict[str, dict[str, list[Estimate]]] = defaultdict(lambda: defaultdict(list))  # by Func, then by host
    for function in reversed(functions):
        name, region = function.name, regions[function.name]
        in_one_strip = {host: around(boxes) for host, boxes in needs[name].items()}
        if name in stored:
            host, box = next(iter(in_one_strip.items()), ("", region))
            strips = len(regions[host][1]) / STRIP_ROWS if host else 0
            is_local = 1 < strips <= _MAX_RECOMPUTED * volume(region) / volume(box)
            if is_local and len(in_one_strip) == 1 and is_pointwise(function):
                hosts[name] = host
            elif region[1:] and not function.stages[1:]:
                middle = region[1][len(region[1]) // 2 :][:STRIP_ROWS]
                in_one_strip = {name: (region[0], middle, *region[2:])}
            else:
                in_one_strip = {"": region}
        for host, box in in_one_strip.items():
            for callee, read in reads(function, box):
                needs[callee][host].append(read)
    return hosts
