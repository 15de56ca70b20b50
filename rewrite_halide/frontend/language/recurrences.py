"""A promise that each point of a Func follows from its neighbour. Its form is checked, and its truth is not."""

from __future__ import annotations

from typing import NoReturn

from ...ir import build, nodes
from ...ir.definitions import Recurrence
from ...ir.errors import HalideError
from ...ir.traversal import walk
from .definitions import FuncState
from .entities import shown
from .expr import Expr, node_of, text_of, type_of
from .variables import variables_in


def promise_step(state: FuncState, var: str, step: Expr) -> None:
    def refuse(problem: str) -> NoReturn:
        raise HalideError(f"in the step of Func {state.label}: {problem}{state.origin_note}")

    function, point = state.function(), tuple(map(build.variable, state.vars))
    if function.types != (type_of(step),):
        types = ", ".join(type_.dtype for type_ in function.types)
        refuse(f"it has type {type_of(step).dtype}, but must be the Func's one value, and that has {types}")
    if any(stage.args != point for stage in function.stages):
        refuse("each update must have the Func's own Vars on its left")
    if others := [name for name in variables_in(step) if name not in state.vars]:
        refuse(f"the variable {shown(others[0])} is not one of the Func's arguments")
    calls = _calls(node_of(step))
    if function.effects or function.has_undef or any(call.kind is nodes.CallKind.INTRINSIC for call in calls):
        refuse("neither it nor the Func may print, require or be undefined, and it may draw no random number")
    read = {call.name for stage in function.stages for call in _calls(*stage.expressions)} | {state.name}
    if strangers := [call.name for call in calls if call.name not in read]:
        refuse(f"it reads {shown(strangers[0])}, which the Func's definitions do not")
    own = [call.args for call in calls if call.name == state.name]
    for descends, sign, amount in ((False, build.sub, 1), (False, build.add, -1), (True, build.add, 1)):
        if own == [tuple(sign(each, amount) if each.name == var else each for each in point)]:
            state.recurrence = Recurrence(var, node_of(step), descends)
            break
    else:
        refuse(
            f"{text_of(step)} must read the Func at one point: {shown(var)} - 1 or {shown(var)} + 1, and its other Vars"
        )
    state.uses |= step._uses - {state}
    state.revision += 1


def _calls(*exprs: nodes.Expr) -> list[nodes.Call]:
    return [node for node in walk(*exprs) if isinstance(node, nodes.Call)]
