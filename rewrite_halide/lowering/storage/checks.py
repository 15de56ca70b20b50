"""The checks that the host makes before any loop runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from math import prod

from ...engine.direct import Box, at_most, constant, extent_of, hull, span_of
from ...ir import build
from ...ir.definitions import BufferArgument
from ...ir.nodes import TRUE, Expr
from ...ir.schedule import Split
from ...ir.traversal import substitute
from ...ir.types import I32, I64
from ..nests import LoopTree, Production, Site
from .allocation import Footprints

_ONE = build.i32(1)


def add_checks(tree: LoopTree, footprints: Footprints) -> None:
    # The other checks would go by a zero in the place of a load that is outside its image.
    images = {image.name: image for image in tree.pipeline.images}
    for name in dict.fromkeys(load.call.name for load in tree.host.loads.values()):
        _check_input(images.pop(name), tree, footprints)
    _check_factors(tree)
    _check_bounds(tree, footprints)
    for output in tree.outputs:
        _check_output(output, tree, footprints)
    for image in images.values():
        _check_input(image, tree, footprints)
    for production in tree.productions:
        _check_storage_bounds(production, tree)
        _check_size(production, tree)


def within(inner: Box, outer: Box) -> Expr:
    pairs = zip(inner, outer, strict=True)
    return build.all_of(part for a, b in pairs for part in (at_most(b[0], a[0]), at_most(a[1], b[1])))


def box_text(box: Box) -> Iterator[str | Expr]:
    for dimension, (low, high) in enumerate(box):
        yield from (" x [" if dimension else "[", low, ", ", high, "]")


def _box_of(buffer: BufferArgument) -> Box:
    return tuple(span_of(buffer.min(d), buffer.extent(d)) for d in range(buffer.dimensions))


def _check_factors(tree: LoopTree) -> None:
    for production in tree.productions:
        name, schedule, site = production.function.name, production.function.schedule, production.site
        factors = [
            ("split", step.old, step.factor, stage.sites[0])
            for stage in production.stages
            for step in stage.definition.schedule.steps
            if isinstance(step, Split)
        ]
        factors += [("fold", *fold, site) for fold in schedule.folds]
        factors += [("align", each.var, each.modulus, site) for each in schedule.alignments]
        factors += [("align the storage of", *each, site) for each in schedule.storage_alignments]
        for verb, var, factor, place in factors:
            problem = f"cannot {verb} {var} of {name} by "
            tree.host.require(_at(place, at_most(_ONE, factor)), problem, factor, ": a factor must be positive")


def _at(site: Site, condition: Expr) -> Expr:
    """A specialization that is not chosen has to meet no condition."""
    return TRUE if condition is TRUE else build.any_of([site.is_skipped, condition])


def _check_storage_bounds(production: Production, tree: LoopTree) -> None:
    function = production.function
    for var, bound in function.schedule.storage_bounds if production.stored else ():
        if (dimension := function.vars.index(var)) not in production.folds:
            extent = extent_of(production.stored[dimension])
            for site in production.store_site.outwards():  # to the first iteration
                counters = filter(None, [site.variable, site.warm_up and site.warm_up.variable])
                extent = substitute(extent, {each.name: site.loop.span[0] for each in counters if site.loop})
            fits = build.any_of([production.site.is_idle, at_most(extent, bound)])
            problem = f"the storage of {var} of {function.name} is bounded to an extent of "
            tree.host.require(fits, problem, bound, ", but needs ", extent)


def _check_bounds(tree: LoopTree, footprints: Footprints) -> None:
    """What `bound`, `bound_extent` and `fold_storage` promise."""
    promises: list[tuple[Site, str, Expr, Expr]] = []
    for production in tree.productions:
        function, site = production.function, production.site
        for bound in function.schedule.bounds:
            dimension = function.vars.index(bound.var)
            subject = f"{bound.var} of {function.name} is bounded to "
            if bound.min is None:
                promises.append(
                    (site, f"{subject}an extent of ", bound.extent, extent_of(production.needed[dimension]))
                )
                continue
            needed, given = (tree.regions[function.name].needed[dimension],), (span_of(bound.min, bound.extent),)
            tree.host.require(
                within(needed, given), subject, *box_text(given), ", but is needed over ", *box_text(needed)
            )
        for var, factor in function.schedule.folds:
            if (dimension := function.vars.index(var)) in production.folds:
                extent = extent_of(production.window[dimension])
                promises.append((site, f"{var} of {function.name} is folded to an extent of ", factor, extent))
    ceilings = footprints.ceilings([extent for *_, extent in promises])
    for (site, subject, limit, _), ceiling in zip(promises, ceilings, strict=True):
        ceiling = ceiling or build.i32(I32.highest)
        tree.host.require(_at(site, at_most(ceiling, limit)), subject, limit, ", but needs ", ceiling)


def _fits(target: Production | str, given: Box, tree: LoopTree, footprints: Footprints) -> tuple[Expr, Box]:
    """Whether all accesses fit in a box, and the box that they would need."""
    groups = defaultdict(list)
    for stage, access in footprints.accesses[target]:
        groups[stage.sites[0].is_idle].append(footprints.overall.box(stage, access))
    name = target if isinstance(target, str) else target.name
    boxes = {
        is_empty: tree.host.named_box(hull(*parts), f"{name}.touched", range(len(given)))
        for is_empty, parts in groups.items()
    }
    conditions = ((is_empty, within(box, given)) for is_empty, box in boxes.items())
    return build.all_of(build.any_of(pair) for pair in conditions if pair[1] is not TRUE), hull(*boxes.values())


def _check_input(image: BufferArgument, tree: LoopTree, footprints: Footprints) -> None:
    if footprints.accesses[image.name]:
        given = _box_of(image)
        fits, needed = _fits(image.name, given, tree, footprints)
        problem = f"the input {image.name} is too small: it is read over "
        tree.host.require(fits, problem, *box_text(needed), ", but covers only ", *box_text(given))


def _check_output(output: Production, tree: LoopTree, footprints: Footprints) -> None:
    function = output.function
    given, *others = map(_box_of, function.buffers)
    for other in others:
        same = build.all_of([within(given, other), within(other, given)])
        problem = f"the buffers for the Tuple {function.name} must cover one region, not "
        tree.host.require(same, problem, *box_text(given), " and ", *box_text(other))
    fits, needed = _fits(output, given, tree, footprints)
    tree.host.require(
        fits,
        f"the output {function.name} is too small: its schedule and updates need ",
        f"({', '.join(function.vars)}) over ",
        *box_text(hull(needed, given)),
        ", but it covers only ",
        *box_text(given),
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
