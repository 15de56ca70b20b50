"""The passes, in order."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import progress
from ..engine.direct import Box, extent_of, hull
from ..engine.queries import rewrite_vectors
from ..ir import build
from ..ir.definitions import BufferArgument, Pipeline, Program
from ..ir.names import as_typed
from ..ir.nodes import Expr, IfThenElse, LetStmt, Stmt
from ..ir.remarks import Remarks
from ..schedule.target import Target
from .choice import Placed, with_schedule
from .cleanup import (
    added_definitions,
    expand_arithmetic,
    hoist_constants,
    select_instructions,
    settle_remainders,
    share_subexpressions,
    simplify_statements,
)
from .effects import effects_as_statements
from .gpu import normalize_gpu_loops
from .in_place import in_place
from .nests import Drift, Host, LoopTree, outline
from .partition import PartitionReport, partition_loops
from .shaders import Attribute, build_shaders
from .storage import (
    Confinement,
    add_checks,
    flatten_storage,
    tree_to_statement,
    with_known_shapes,
)
from .unroll import unroll_loops
from .vector import (
    compute_in_phases,
    densify_accesses,
    interleave_accesses,
    join_neighbours,
    prefetch_streams,
    vectorize_loops,
    vectorize_scans,
    vectorize_scatters,
)

if TYPE_CHECKING:
    from ..engine import Engine
    from ..schedule.automatic import Automatic

MinsAndExtents = tuple[tuple[Expr, Expr], ...]


@dataclass(frozen=True)
class LoopNests:
    """A pipeline's loops, as its schedule gives them, before any optimisation."""

    body: Stmt
    host: Host
    outputs: tuple[BufferArgument, ...]  # the first buffer of each
    # Both over the pipeline's arguments.
    output_regions: dict[str, MinsAndExtents]  # what each output's buffers must cover, for the schedule and the readers
    input_regions: dict[str, MinsAndExtents]  # what is read of each image; empty if it is only measured
    tree: LoopTree
    images: tuple[BufferArgument, ...]  # those that the program takes
    aliases: Mapping[str, Expr]  # the shape of the one that it does not take, since that is the output

    def checked(self, body: Stmt) -> Stmt:
        """The host's part stays out of the passes: the rules assume away the overflow that it checks for."""
        has_points = build.all_of(build.gt(o.extent(d), 0) for o in self.outputs for d in range(o.dimensions))
        body = self.host.around(body)
        for name, value in self.aliases.items():
            body = LetStmt(name, value, body)
        return IfThenElse(has_points, body)


@dataclass(frozen=True)
class Lowered:
    program: Program
    passes: tuple[tuple[str, Stmt], ...]  # the whole body after each pass; the interpreter can run any of them
    output_regions: dict[str, MinsAndExtents]
    input_regions: dict[str, MinsAndExtents]
    partitioning: PartitionReport
    attributes: tuple[Attribute, ...]
    tree: LoopTree
    remarks: Remarks
    automatic: Automatic | None  # the schedule that it got, unless that is the written one
    set_aside: tuple[str, ...]  # why each automatic schedule before that was not taken
    was_refused: bool  # whether the last of those was illegal, which is a fault of the scheduler


def loop_nests(pipeline: Pipeline, engine: Engine, target: Target) -> LoopNests:
    return with_schedule(pipeline, engine, target, lambda placed: _loop_nests(placed, pipeline, engine, target))


def _loop_nests(placed: Placed, pipeline: Pipeline, engine: Engine, target: Target) -> LoopNests:
    tree, footprints = placed.tree, placed.allocate()
    add_checks(tree, footprints)
    drift = Drift(engine.book.fast_math)
    body = effects_as_statements(tree_to_statement(tree, Confinement(tree, footprints, drift)), tree.pipeline)
    body = drift.left_to_host(body, tree.host)
    outputs = [tree.root.visible[output.name] for output in pipeline.outputs]
    written = {o.name: _region(tree, hull(o.needed, footprints.touched(o, tree.root))) for o in outputs}
    read = {image.name: _region(tree, footprints.touched(image.name, tree.root)) for image in pipeline.images}
    firsts, overwritten = tuple(output.buffers[0] for output in pipeline.outputs), target.overwritten(pipeline)
    body, aliases = in_place(body, overwritten, firsts[0]) if overwritten else (body, {})
    images = tuple(image for image in pipeline.images if image is not overwritten)
    return LoopNests(body, tree.host, firsts, written, read, tree, images, aliases)


def lower(pipeline: Pipeline, engine: Engine, target: Target) -> Lowered:
    engine = engine.on(target.kind)
    with engine.reading_directly():
        return with_schedule(pipeline, engine, target, lambda placed: _lowered(placed, pipeline, engine, target))


def _lowered(placed: Placed, pipeline: Pipeline, engine: Engine, target: Target) -> Lowered:
    nests = _loop_nests(placed, pipeline, engine, target)
    passes: list[tuple[str, Stmt]] = []

    def after(name: str, body: Stmt) -> Stmt:
        passes.append((name, nests.checked(body)))
        progress.announce(f"pass {len(passes) + 1}, after {name}")
        return body

    body = after("loop nests", nests.body)
    shaded, attributes, kept_lets = build_shaders(body, engine)
    body = body if shaded is body else after("shaders", shaded)
    body = flatten_storage(body, pipeline, target)
    body = after("flatten", with_known_shapes(body, nests.host.lets, target))
    body = after("unroll", unroll_loops(body))
    body, kept_lets = simplify_statements(settle_remainders(body, nests.host, engine), engine, kept_lets)
    after("simplify", body)
    partitioned, partitioning = partition_loops(body, engine, kept_lets)
    after("partition", partitioned)
    if partitioned is not body:
        body, _ = simplify_statements(partitioned, engine, kept_lets | partitioning.cuts, body)
    after("simplify partitions", body)
    body = after("gpu levels", normalize_gpu_loops(body, engine))
    body = vectorize_scans(compute_in_phases(vectorize_loops(body), target.vector_bits), engine, target.vector_bits)
    body = after("vectorize", rewrite_vectors(interleave_accesses(body, engine), engine))
    body = after("select", select_instructions(body, engine))
    body = after("neighbours", join_neighbours(vectorize_scatters(body, engine), engine))
    body = after("hoist", hoist_constants(body, engine))
    body = body if target.is_gpu else after("prefetch", prefetch_streams(body))
    body = after("accesses", densify_accesses(body))
    body = after("expand", expand_arithmetic(body))
    body = after("share", share_subexpressions(body))
    if engine.notice:
        progress.erase()
        warnings.warn(f"compiling {as_typed(pipeline.name)}: {engine.notice}", RuntimeWarning, stacklevel=1)
    arguments = nests.images, pipeline.output_buffers, pipeline.params
    overwrites_outputs = not (target.overwritten(pipeline) or any(output.has_undef for output in pipeline.outputs))
    program = Program(pipeline.name, *arguments, passes[-1][1], overwrites_outputs, added_definitions(engine))
    return Lowered(
        program,
        tuple(passes),
        nests.output_regions,
        nests.input_regions,
        partitioning,
        attributes,
        nests.tree,
        placed.remarks,
        placed.automatic,
        placed.set_aside,
        placed.was_refused,
    )


def loop_nest_text(pipeline: Pipeline, engine: Engine, target: Target) -> str:
    """The loops that the schedule gives, as Halide's `print_loop_nest` shows them."""
    with engine.reading_directly():
        return with_schedule(pipeline, engine, target, lambda placed: outline(placed.tree))


def _region(tree: LoopTree, box: Box) -> MinsAndExtents:
    ends = iter(tree.host.spelled_out([end for span in box for end in (span[0], extent_of(span))]))
    return tuple(zip(ends, ends, strict=True))
