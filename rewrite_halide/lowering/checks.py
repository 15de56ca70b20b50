"""The checks that the host makes before any loop runs. Once they pass, no access is out of bounds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from math import prod

from ..ir import build
from ..ir.definitions import BufferArgument
from ..ir.nodes import FALSE, TRUE, Call, Expr, Node, Op
from ..ir.schedule import Split
from ..ir.traversal import walk
from ..ir.types import I32, I64
from .accesses import untagged
from .allocation import Footprints
from .bounds import Bounds
from .ends import Box, Span, at_most, constant, extent_of, hull, plus, span_of
from .placement import LoopTree
from .sites import Production, Stage

_ONE = build.i32(1)
_OVERFLOWING = ("add", "sub", "mul")


def add_checks(tree: LoopTree, footprints: Footprints) -> None:
    _check_factors(tree)
    _check_bounds(tree, footprints)
    _check_outputs(tree, footprints)
    for image in tree.pipeline.images:
        _check_input(image, tree, footprints)
    _check_coordinates(tree, footprints)
    for production in tree.productions:
        _check_size(production, tree)


def _within(inner: Box, outer: Box) -> Expr:
    pairs = zip(inner, outer, strict=True)
    return build.all_of(part for a, b in pairs for part in (at_most(b[0], a[0]), at_most(a[1], b[1])))


def _text(box: Box) -> Iterator[str | Expr]:
    for dimension, (low, high) in enumerate(box):
        yield from (" x [" if dimension else "[", low, ", ", high, "]")


def _box_of(buffer: BufferArgument) -> Box:
    return tuple(span_of(buffer.min(d), buffer.extent(d)) for d in range(buffer.dimensions))


def _check_factors(tree: LoopTree) -> None:
    for function in tree.pipeline.functions:
        steps = [step for stage in function.stages for step in stage.schedule.steps]
        factors = [("split", step.old, step.factor) for step in steps if isinstance(step, Split)]
        for verb, var, factor in factors + [("fold", *fold) for fold in function.schedule.folds]:
            problem = f"cannot {verb} {var} of {function.name} by "
            tree.host.require(at_most(_ONE, factor), problem, factor, ": a factor must be positive")


def _check_bounds(tree: LoopTree, footprints: Footprints) -> None:
    """What `bound`, `bound_extent` and `fold_storage` promise."""
    promises: list[tuple[str, Expr, Expr]] = []
    for production in tree.productions:
        function = production.function
        for bound in function.schedule.bounds:
            dimension = function.vars.index(bound.var)
            subject = f"{bound.var} of {function.name} is bounded to "
            if bound.min is None:
                promises.append((f"{subject}an extent of ", bound.extent, extent_of(production.needed[dimension])))
                continue
            needed, given = (tree.regions[function.name].needed[dimension],), (span_of(bound.min, bound.extent),)
            tree.host.require(
                _within(needed, given), subject, *_text(given), ", but is needed over ", *_text(needed)
            )
        for var, factor in function.schedule.folds:
            if (dimension := function.vars.index(var)) in production.folds:
                extent = extent_of(production.window[dimension])
                promises.append((f"{var} of {function.name} is folded to an extent of ", factor, extent))
    ceilings = footprints.ceilings([extent for _, _, extent in promises])
    for (subject, limit, _), ceiling in zip(promises, ceilings, strict=True):
        ceiling = ceiling or build.i32(I32.highest)
        tree.host.require(at_most(ceiling, limit), subject, limit, ", but needs ", ceiling)


def _is_empty(stage: Stage, tree: LoopTree) -> Expr:
    """Only a reduction domain can start an empty region, which its producers may then inherit."""
    if not tree.has_empty_domains:
        return FALSE
    spans: list[Span] = []
    for site in stage.sites[0].outwards():
        if site.stage and site is site.stage.sites[0]:
            spans += tree.regions[site.stage.production.function.name].stages[site.stage.index].values()
    return build.any_of(build.lt(high, low) for low, high in dict.fromkeys(spans) if at_most(low, high) is not TRUE)


def _fits(target: Production | str, given: Box, tree: LoopTree, footprints: Footprints) -> tuple[Expr, Box]:
    """Whether all accesses fit in a box, and the box that they would need."""
    groups = defaultdict(list)
    for stage, access in footprints.accesses[target]:
        groups[_is_empty(stage, tree)].append(footprints.overall.box(stage, access))
    name = target if isinstance(target, str) else target.name
    boxes = {
        is_empty: tree.host.named_box(hull(*parts), f"{name}.touched", range(len(given)))
        for is_empty, parts in groups.items()
    }
    conditions = ((is_empty, _within(box, given)) for is_empty, box in boxes.items())
    return build.all_of(build.any_of(pair) for pair in conditions if pair[1] is not TRUE), hull(*boxes.values())


def _check_input(image: BufferArgument, tree: LoopTree, footprints: Footprints) -> None:
    if footprints.accesses[image.name]:
        given = _box_of(image)
        fits, needed = _fits(image.name, given, tree, footprints)
        problem = f"the input {image.name} is too small: it is read over "
        tree.host.require(fits, problem, *_text(needed), ", but covers only ", *_text(given))


def _check_outputs(tree: LoopTree, footprints: Footprints) -> None:
    function = tree.pipeline.output
    first, *others = map(_box_of, function.buffers)
    for other in others:
        same = build.all_of([_within(first, other), _within(other, first)])
        problem = f"the buffers for the Tuple {function.name} must cover one region, not "
        tree.host.require(same, problem, *_text(first), " and ", *_text(other))
    given = tree.regions[function.name].needed
    fits, needed = _fits(tree.output, given, tree, footprints)
    tree.host.require(
        fits,
        f"the output {function.name} is too small: its schedule and updates need ",
        f"({', '.join(function.vars)}) over ",
        *_text(hull(needed, given)),
        ", but it covers only ",
        *_text(given),
        ". Splits with TailStrategy.GuardWithIf work at every size",
    )


def _check_size(production: Production, tree: LoopTree) -> None:
    sizes = [constant(extent) for extent in production.extents]
    if None not in sizes and prod(filter(None, sizes)) <= I32.highest:
        return
    # Capping each partial product keeps the check itself inside 64 bits.
    wide = [build.cast(I64, extent) for extent in production.extents]
    size = reduce(lambda total, extent: build.mul(build.minimum(total, 1 << 31), extent), wide)
    shape = [part for extent in production.extents for part in (" x ", extent)][1:]
    problem = f"{production.function.name} needs storage for "
    tree.host.require(build.le(size, I32.highest), problem, *shape, f" elements; the limit is {I32.highest}")


def _check_coordinates(tree: LoopTree, footprints: Footprints) -> None:
    """Bounds are computed as if nothing overflowed, which the host can tell because its integers don't."""
    bounds, checked = footprints.overall.under(), dict[Node, bool]()
    representable = ((build.i32(I32.lowest), build.i32(I32.highest)),)
    for production in tree.productions:
        intervals = [bounds.of(term) for term in _arithmetic_in(_coordinates(production), bounds, checked)]
        if boxes := [((each.min, each.max),) for each in intervals if each.min and each.max]:
            box = tree.host.named_box(hull(*boxes), production.name, ["arithmetic"])
            problem = f"the coordinates of {production.function.name} overflow int32: their arithmetic spans "
            tree.host.require(_within(box, representable), problem, *_text(box))


def _coordinates(production: Production) -> Iterator[Expr]:
    yield from production.mins
    for stage in production.stages:
        yield from (arg for access in stage.accesses for arg in access.args)
        yield from map(untagged, stage.nest.coordinates.values())
        for loop in stage.nest.loops:
            yield from (extent_of(loop.span), plus(loop.span[1], 1))


def _arithmetic_in(terms: Iterable[Expr], bounds: Bounds, reads_data: dict[Node, bool]) -> Iterator[Expr]:
    """The sums and products that the bounds of some terms rest on, but for those already in `reads_data`.

    Those of loaded values are left out: that the worst data would overflow is no reason to refuse all data.
    """

    def below(node: Node) -> Sequence[Node]:
        is_bounded_anyway = isinstance(node, Op) and (node.type.is_bool or node.op in ("mod", "bitwise_and"))
        return () if node in reads_data or is_bounded_anyway else bounds.operands(node)

    for node in walk(*terms, below=below):
        if node not in reads_data:
            reads_data[node] = isinstance(node, Call) or any(reads_data[part] for part in below(node))
            if isinstance(node, Op) and node.type == I32 and node.op in _OVERFLOWING and not reads_data[node]:
                yield node
