"""What partitioning made of each tag."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import groupby

from ...engine.solving import AFTER_ALL, BEFORE_ALL, CounterSet
from ...ir.names import as_typed
from ...ir.nodes import TRUE, Const, Expr, Node, Op
from ...ir.printer import to_infix
from ...ir.traversal import transform
from ...ir.types import F64, I32, I64


@dataclass(frozen=True)
class Finding:
    """One tagged condition in one loop. It has either an interval or a reason why it was dropped."""

    loop: str | None  # None if no loop changes it
    condition: Expr
    interval: CounterSet | None = None  # where it is known to hold
    is_tight: bool = False  # whether it is known to fail everywhere else
    reason: str | None = None

    def __str__(self) -> str:
        if self.interval is None:
            outcome = f"dropped: {self.reason}"
        else:
            outcome = f"holds {_describe(self.interval)} ({'tight' if self.is_tight else 'not tight'})"
        return as_typed(f"{to_infix(self.condition)}\n    {outcome}")


@dataclass(frozen=True)
class PartitionReport:
    findings: tuple[Finding, ...] = ()
    cuts: frozenset[str] = frozenset()  # the lets that hold the bounds of partitions, which are best not inlined

    def __str__(self) -> str:
        lines = []
        for loop, findings in groupby(self.findings, lambda finding: finding.loop):
            lines += [as_typed(f"loop {loop}") if loop else "in no loop", *(f"  {each}" for each in findings)]
        return "\n".join(lines) or "no likely tags"


def _describe(values: CounterSet) -> str:
    text = f"on [{_bound(values.start or BEFORE_ALL)}, {_bound(values.end or AFTER_ALL)})"
    if values.holes:
        text += " except " + " and ".join(f"[{_bound(start)}, {_bound(end)})" for start, end in values.holes)
    return text if values.provided is TRUE else f"{text} if {_bound(values.provided)}"


def _bound(expr: Expr) -> str:
    """As arithmetic on integers of no particular width."""

    def plain(node: Node) -> Node:
        if node in (BEFORE_ALL, AFTER_ALL):
            return Const(F64, math.inf if node is AFTER_ALL else -math.inf)
        if isinstance(node, Op) and node.op == "cast" and node.type == I64:
            return node.args[0]
        return Const(I32, node.value) if isinstance(node, Const) and node.type == I64 else node

    return to_infix(transform(expr, plain))
