"""Remainders that are constant because of where tiles start, such as the phase `x % 2` of an unrolled mosaic.

The simplifier sees a tile's start only as a name, so it cannot tell that the start is always even. Here the names are
spelled out, for the few remainders that samples do not show to vary.
"""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from ...engine.screening import may_be_constant
from ...ir.nodes import Call, Const, Evaluate, Expr, Load, Node, Op, Stmt
from ...ir.traversal import children, replace, walk
from ...ir.types import I32
from ...schedule.accesses import untagged
from ..nests import Host

if TYPE_CHECKING:
    from ...engine import Engine

_MOST_NODES = 100  # of a remainder that is spelled out


def settle_remainders(body: Stmt, host: Host, engine: Engine) -> Stmt:
    remainders = [node for node in walk(body) if isinstance(node, Op) and _is_phase(node)]
    if not remainders:
        return body
    plain: dict[Node, Node] = {}
    spelled = dict(zip(remainders, host.spelled_out([untagged(each, plain) for each in remainders]), strict=True))
    hopeful = [whole for whole in dict.fromkeys(spelled.values()) if _is_worth_asking(whole)]
    simplest = dict(zip(hopeful, _simplified(hopeful, engine), strict=True))
    values = {remainder: simplest.get(whole) for remainder, whole in spelled.items()}
    return replace(body, {remainder: value for remainder, value in values.items() if isinstance(value, Const)})


def _simplified(exprs: list[Expr], engine: Engine) -> tuple[Node, ...]:
    """As the operands of a statement, of which only the parts that may change reach the e-graph."""
    return children(engine.simplify(Evaluate(Call(I32, "", tuple(exprs)))).value) if exprs else ()


def _is_phase(node: Op) -> bool:
    return node.op == "mod" and node.type == I32 and isinstance(node.args[1], Const)


def _is_worth_asking(remainder: Expr) -> bool:
    nodes = list(islice(walk(remainder), _MOST_NODES + 1))
    is_plain = len(nodes) <= _MOST_NODES and not any(isinstance(node, Load | Call) for node in nodes)
    return is_plain and may_be_constant(remainder)
