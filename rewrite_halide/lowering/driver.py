"""The passes, in order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..ir import build
from ..ir.definitions import Pipeline, Program
from ..ir.nodes import Expr, IfThenElse, Stmt
from .allocation import Footprints, allocate
from .auto_schedule import schedule_automatically
from .checks import add_checks
from .ends import extent_of, hull
from .flatten import flatten_storage
from .gpu import normalize_gpu_loops
from .inlining import inline_functions
from .legality import check_schedules
from .outline import outline
from .partition import PartitionReport, partition_loops
from .placement import LoopTree, place_functions
from .statements import tree_to_statement
from .target import Target
from .unroll import unroll_loops
from .value_bounds import clamp_coordinate_values
from .vectorize import vectorize_loops

if TYPE_CHECKING:
    from ..engine import Engine


@dataclass(frozen=True)
class Lowered:
    program: Program
    passes: tuple[tuple[str, Stmt], ...]  # the whole body after each pass; the interpreter can run any of them
    # The min and extent, in each dimension, of an output that is large enough for the one that was asked for.
    output_region: tuple[tuple[Expr, Expr], ...]
    partitioning: PartitionReport


def lower(pipeline: Pipeline, engine: Engine, target: Target) -> Lowered:
    tree = _loop_tree(pipeline, engine, target)
    footprints = Footprints(tree, engine)
    allocate(tree, footprints)
    add_checks(tree, footprints)
    inputs, outputs = pipeline.images, pipeline.output.buffers
    has_points = build.all_of(build.gt(outputs[0].extent(d), 0) for d in range(outputs[0].dimensions))
    passes: list[tuple[str, Stmt]] = []

    def after(name: str, body: Stmt) -> Stmt:
        # The host's part stays out of the passes: the rules assume the absence of the overflow that it checks for.
        passes.append((name, IfThenElse(has_points, tree.host.around(body))))
        return body

    body = after("loop nests", tree_to_statement(tree))
    body = after("flatten", flatten_storage(body, pipeline, target, engine.book.fast_math))
    body = after("unroll", unroll_loops(body))
    body = after("simplify", engine.simplify(body))
    body, partitioning = partition_loops(body, engine)
    body = after("partition", body)
    body = after("simplify partitions", engine.simplify(body, partitioning.cuts))
    body = after("gpu levels", normalize_gpu_loops(body, engine))
    body = after("vectorize", vectorize_loops(body))
    program = Program(pipeline.output.name, inputs, outputs, pipeline.params, passes[-1][1])
    return Lowered(program, tuple(passes), _output_region(tree, footprints), partitioning)


def loop_nest_text(pipeline: Pipeline, engine: Engine) -> str:
    """The loops that the schedule gives, as Halide's `print_loop_nest` shows them."""
    return outline(_loop_tree(pipeline, engine, Target()))


def _loop_tree(pipeline: Pipeline, engine: Engine, target: Target) -> LoopTree:
    if not pipeline.is_scheduled:
        pipeline = schedule_automatically(pipeline, target)
    check_schedules(pipeline)
    return place_functions(clamp_coordinate_values(inline_functions(pipeline)), engine)


def _output_region(tree: LoopTree, footprints: Footprints) -> tuple[tuple[Expr, Expr], ...]:
    box = hull(tree.output.needed, footprints.touched(tree.output, tree.root))
    return tuple((tree.host.spelled_out(span[0]), tree.host.spelled_out(extent_of(span))) for span in box)
