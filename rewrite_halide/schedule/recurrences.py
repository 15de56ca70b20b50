"""A Func's recurrence as one more stage, which computes every slice of a region but the first."""

from __future__ import annotations

from dataclasses import replace

from ..ir import build
from ..ir.definitions import Definition, Function, Recurrence
from ..ir.errors import HalideError
from ..ir.nodes import Expr, ForKind, Node, Op
from ..ir.schedule import Fuse, Loop, Rename, Split, StageSchedule
from ..ir.traversal import free_variables, transform, with_children
from ..ir.types import Type
from .accesses import calls_in

SCANNED = ("add", "mul", "min", "max", "bitwise_and", "bitwise_or", "bitwise_xor")
_MOST_LANES = 16


def step_of(function: Function) -> Definition:
    """The step as a definition, in the loops that the schedule gives it."""
    assert function.recurrence
    loops = function.schedule.step_loops or StageSchedule(tuple(map(Loop, function.vars)))
    return Definition(function.stages[0].args, (_with_steady_state(function.recurrence),), loops)


def _with_steady_state(recurrence: Recurrence) -> Expr:
    """A scan tests that its Var is inside the domain, and clamps it. Tags let loops be cut where neither is needed."""
    var = build.variable(recurrence.var)

    def tagged(node: Node) -> Node:
        match node:
            case Op(op="min" | "max", args=(first, second)) if var in (first, second):
                return with_children(node, [build.likely(arg) if arg is var else arg for arg in node.args])
            case Op(op="select", args=(test, inside, outside)) if var in free_variables(test):
                is_plain = not calls_in([test, outside]) and getattr(inside, "op", "") != "likely"
                return build.select(test, build.likely(inside), outside) if is_plain else node
        return node

    return transform(recurrence.step, tagged)


def can_step(function: Function) -> bool:
    """Whether it has a recurrence that skips no effect, and needs no producer that its stages do not."""
    if not function.recurrence or function.effects or function.has_undef:
        return False
    read = {call.name for stage in function.stages for call in calls_in(stage.expressions)}
    return all(call.name in read or call.name == function.name for call in calls_in([function.recurrence.step]))


def with_step_as_stage(function: Function, is_allowed: bool = True) -> Function:
    """From here on, a Func has a recurrence only if its schedule takes it, and then the step is its last stage."""
    if function.schedule.step_loops and is_allowed and can_step(function):
        _check_order(function)
        return replace(function, stages=(*function.stages, step_of(function)))
    return replace(function, recurrence=None) if function.recurrence else function


def is_step(function: Function, stage: int) -> bool:
    """Of a Func that has been through `with_step_as_stage`."""
    return function.recurrence is not None and stage == len(function.stages) - 1


def is_scan(step: Expr, name: str) -> bool:
    """Whether it joins a term to a Func's own value, by an operator that lets the terms be joined first."""
    return isinstance(step, Op) and step.op in SCANNED and any(getattr(arg, "name", None) == name for arg in step.args)


def scan_lanes(type_: Type, vector_bits: int) -> int:
    """How many terms a scan takes at once."""
    return min(vector_bits // max(type_.bits, 8), _MOST_LANES)


def _check_order(function: Function) -> None:
    """The loops that come from the recurrence's Var must visit its points one after another."""
    assert function.recurrence
    var, schedule = function.recurrence.var, step_of(function).schedule
    subject = f"the step of {function.name} takes the points along {var} in order"
    if not function.schedule.compute_at:
        raise HalideError(f"{function.name} uses its step, but is inlined. Give it compute_at or compute_root too")
    parts = [var]  # innermost first
    for step in schedule.steps:
        match step:
            case Split(old=old) | Rename(old=old) if old in parts:
                place = parts.index(old)
                parts[place : place + 1] = [step.inner, step.outer] if isinstance(step, Split) else [step.new]
            case Fuse() if step.inner in parts or step.outer in parts:
                raise HalideError(f"{subject}, so {step.inner} and {step.outer} cannot be fused")
    loops = [loop for loop in schedule.loops if loop.var in parts]
    if [loop.var for loop in loops] != parts:
        raise HalideError(f"{subject}, so its loops must keep theirs, which from the innermost is {', '.join(parts)}")
    for loop in loops:
        if loop.kind not in (ForKind.SERIAL, ForKind.UNROLLED):
            raise HalideError(f"{subject}, so the loop over {loop.var} cannot be {loop.kind}")
