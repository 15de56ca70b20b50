"""A program whose input is its output: each element is stored once, by the only statement that reads it."""

from __future__ import annotations

from dataclasses import replace

from ..ir.contents import statements
from ..ir.definitions import BufferArgument, Function
from ..ir.errors import HalideError
from ..ir.nodes import Call, CallKind, Expr, Node, Provide, Stmt
from ..ir.schedule import Split, StageSchedule, TailStrategy
from ..ir.traversal import children, transform, walk


def storing_once(output: Function) -> Function:
    """Any other tail may visit a point twice, and would then read what the first visit stored."""

    def guarded(schedule: StageSchedule) -> StageSchedule:
        steps = (replace(s, tail=TailStrategy.GuardWithIf) if isinstance(s, Split) else s for s in schedule.steps)
        special = (replace(each, schedule=guarded(each.schedule)) for each in schedule.specializations)
        return replace(schedule, steps=tuple(steps), specializations=tuple(special))

    (stage,) = output.stages
    return replace(output, stages=(replace(stage, schedule=guarded(stage.schedule)),))


def in_place(body: Stmt, image: BufferArgument, output: BufferArgument) -> tuple[Stmt, dict[str, Expr]]:
    """The loop nests as they read the output for the image, and the image's shape in terms of the output's.

    Later passes then see one buffer, as they do in an update.
    """

    def is_read(node: Node) -> bool:
        return isinstance(node, Call) and node.kind is CallKind.IMAGE and node.name == image.name

    for stmt in statements(body):
        point = stmt.args if isinstance(stmt, Provide) and stmt.name == output.name else None
        parts = walk(*(part for part in children(stmt) if isinstance(part, Expr)))
        if any(isinstance(part, Call) and is_read(part) and part.args != point for part in parts):
            raise HalideError(f"{image.name} is read at another point than that at which {output.name} is stored")

    def redirect(node: Node) -> Node:
        return Call(image.type, output.name, node.args) if isinstance(node, Call) and is_read(node) else node

    return transform(body, redirect), {own.name: other for own, other in zip(image.shape, output.shape, strict=True)}
