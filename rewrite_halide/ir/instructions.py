"""What an instruction may hold."""

from __future__ import annotations

import re
from typing import cast

from . import build
from .errors import HalideError
from .nodes import Const, Expr, Instruction, Node, Op, Selected, Variable
from .traversal import N, fold, transform, walk


def checked_instruction(name: str, parameters: tuple[Variable, ...], meaning: Expr, opencl: str) -> Instruction:
    if problem := not_an_expression(opencl):
        raise HalideError(f"the OpenCL text of {name} must be one expression, but it {problem}")
    for node in walk(meaning):
        if node not in parameters and not (isinstance(node, Op | Const) and not node.type.is_vector):
            raise HalideError(f"the meaning of {name} may hold only its parameters, constants and scalar operators")
    return Instruction(name, parameters, meaning, opencl)


def on_lanes(node: Node, operands: list[Expr]) -> Expr:
    """A constant, or an operator that works lane by lane, applied to operands of any number of lanes."""
    if isinstance(node, Selected):
        return build.selected(node.instruction, *operands)
    if not isinstance(node, Op):
        return cast(Expr, node)
    if node.op in ("cast", "reinterpret"):
        return (build.cast if node.op == "cast" else build.reinterpret)(node.type, *operands)
    return build.op(node.op, *operands)


def without_instructions(root: N) -> N:
    """With the meaning of each in its place."""

    def meant(node: Node) -> Node:
        if not isinstance(node, Selected):
            return node
        operands: dict[Node, Expr] = dict(zip(node.instruction.parameters, node.args, strict=True))
        return fold(node.instruction.meaning, on_lanes, operands)

    return transform(root, meant)


def not_an_expression(text: str) -> str | None:
    """What would let it reach outside the function that it is put in."""
    if stray := re.search(r"//|/\*|\?\?|<%|%>|<:|:>|%:|_Pragma|[^A-Za-z0-9_ .,()+\-*/%<>=!&|^~?:]", text):
        return f"has {stray[0]!r}"
    depths = [0]
    for character in text:
        depths.append(depths[-1] + (character == "(") - (character == ")"))
    return "has unmatched brackets" if min(depths) < 0 or depths[-1] else None if text.strip() else "is empty"
