"""A shader's two pixel loops, and the work-items that they become."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from ...engine.direct import constant, plus, quotient
from ...ir import build
from ...ir.contents import statements
from ...ir.errors import HalideError
from ...ir.nodes import NO_OP, Expr, For, ForKind, IfThenElse, LetStmt, Node, Op, Partition, Stmt, Variable
from ...ir.operators import TAGS
from ...ir.traversal import transform
from ..gpu import BLOCK, THREAD, loops_of, place
from ..unroll import unroll_loops

PIXEL = ForKind.GPU_PIXEL
_TILE = (32, 4)  # the pixels of a work-group
_MOST_CHANNELS = 4  # that are unrolled without being asked


class Axis(NamedTuple):
    coordinate: Variable
    min: Expr
    extent: Expr

    def named(self, role: str) -> Variable:
        return build.variable(f"{self.coordinate.name}.{role}")

    @property
    def offset(self) -> Variable:
        """Of a pixel from the first."""
        return self.named("offset")


@dataclass(frozen=True)
class Shader:
    x: Axis
    y: Axis
    body: Stmt  # for one pixel

    @property
    def stage(self) -> str:
        """As in `f.s0`."""
        return self.x.coordinate.name.rpartition(".")[0]

    def kernel(self, body: Stmt) -> Stmt:
        """Run `body` in a work-item for each pixel, with each axis's coordinate and offset bound."""
        axes = list(zip((self.x, self.y), _TILE, strict=True))
        body = IfThenElse(build.all_of(build.lt(axis.offset, axis.extent) for axis, _ in axes), body)
        for axis, size in axes:
            body = LetStmt(axis.coordinate.name, plus(axis.offset, axis.min), body)
            body = LetStmt(axis.offset.name, build.add(build.mul(axis.named("tile"), size), axis.named("item")), body)
        for axis, size in axes:
            body = For(axis.named("item").name, build.i32(0), build.i32(size), body, THREAD, Partition.Never)
        for axis, size in axes:
            tiles = plus(quotient(plus(axis.extent, -1), build.i32(size)), 1)
            body = For(axis.named("tile").name, build.i32(0), tiles, body, BLOCK, Partition.Never)
        return body


def shaders_in(root: Stmt) -> dict[Stmt, Shader]:
    """By their outer loops."""
    loops = loops_of(root, PIXEL)
    for outer in statements(root) if loops else ():
        if isinstance(outer, For) and outer.kind in (BLOCK, THREAD, ForKind.VECTORIZED):
            for inner in loops_of(outer.body, PIXEL):
                raise HalideError(
                    f"the pixel loop over {place(inner)} is inside the {outer.kind} loop over {place(outer)}: "
                    "a shader is a kernel of its own"
                )
    inner_loops = {inner for loop in loops for inner in loops_of(loop.body, PIXEL)}
    return {loop: _shader(loop) for loop in loops if loop not in inner_loops}


def _shader(rows: For) -> Shader:
    guards, columns = [], rows.body
    while isinstance(columns, IfThenElse) and columns.else_case is NO_OP:
        guards.append(columns.condition)
        columns = columns.then_case
    if not (isinstance(columns, For) and columns.kind is PIXEL):
        raise HalideError(
            f"the pixel loop over {place(rows)} must have its shader's other pixel loop directly inside it, "
            "with no loop between them and no Func computed or stored there"
        )
    for extra in loops_of(columns.body, PIXEL):
        raise HalideError(
            f"the pixel loop over {place(extra)} is inside the two of a shader, over {place(columns)} and {place(rows)}"
        )
    body = columns.body
    if isinstance(body, For) and body.kind is ForKind.SERIAL and 0 < (constant(body.extent) or 0) <= _MOST_CHANNELS:
        body = replace(body, kind=ForKind.UNROLLED)
    for guard in reversed(guards):
        body = IfThenElse(guard, body)
    x, y = (Axis(build.variable(loop.name), loop.min, loop.extent) for loop in (columns, rows))
    return Shader(x, y, transform(unroll_loops(body), _never_partitioned))


def _never_partitioned(node: Node) -> Node:
    if isinstance(node, For):
        return replace(node, partition=Partition.Never)
    return node.args[0] if isinstance(node, Op) and node.op in TAGS else node
