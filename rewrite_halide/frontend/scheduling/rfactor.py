"""`Stage.rfactor`: checks the call, and makes Funcs of what lowering factors out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NoReturn

from ...ir.definitions import Definition, Function
from ...ir.errors import HalideError
from ...ir.schedule import Fuse, Loop, Split
from ...schedule.rfactor import factor
from ..language.definitions import FuncState
from ..language.entities import fresh_name, shown
from ..language.variables import Domain, Var
from .races import Analysis


def rfactor(
    state: FuncState, stage: int, pairs: Sequence[tuple[Loop, Var]], refuse: Callable[[str], NoReturn]
) -> FuncState:
    """Turns the update into the merge, and returns the Func of the partial results."""
    definition = state.stages[stage]
    loops = definition.schedule.loops
    taken = {*state.vars, *(loop.var for loop in loops), *(variable.name for variable in definition.domain)}
    for step in definition.schedule.steps:
        taken |= {step.inner, step.outer} if isinstance(step, Split | Fuse) else {step.new}
    preserved: dict[str, str] = {}
    for loop, var in pairs:
        if not loop.is_reduction:
            refuse(f"rfactor takes RVars, but {shown(loop.var)} is a Var")
        if loop.var in preserved:
            refuse(f"rfactor names {shown(loop.var)} twice")
        if var._name in taken:
            refuse(f"rfactor needs a new Var for {shown(loop.var)}, but {var.name()} is already in use")
        taken.add(var._name)
        preserved[loop.var] = var._name

    analysis = Analysis(state.name, definition)
    reduction = analysis.reduction
    if reduction is None:
        refuse("rfactor needs an associative update, and this one was not found to be (docs/reductions.md lists those)")
    regrouped = sorted(loops, key=lambda loop: loop.var in preserved)
    race = None if reduction.is_commutative else analysis.races.on_reordering(definition.schedule, regrouped)
    if race and not reduction.is_commutative_but_for_ties:
        refuse(
            "the update is associative but not commutative, so rfactor can preserve only its outermost RVars, "
            f"not {', '.join(map(shown, preserved))}"
        )
    try:
        factored = factor(
            state.function(),
            stage,
            reduction,
            preserved,
            race is None,
            lambda role: fresh_name(f"{state.label}_{role}"),
        )
    except HalideError as error:
        refuse(str(error))
    partials = _adopted(factored.partials, state)
    state.uses |= {partials}
    if factored.tie_breaker:
        state.uses |= {_adopted(factored.tie_breaker, state)}
    state.unfactored.setdefault(stage, definition)
    state.stages[stage], state.domains[stage] = factored.merge, _domain(factored.merge, state)
    state.reschedule()
    return partials


def _adopted(function: Function, source: FuncState) -> FuncState:
    state = FuncState(shown(function.name))
    state.name, state.vars, state.schedule = function.name, function.vars, function.schedule
    state.stages = list(function.stages)
    state.domains = [_domain(stage, source) for stage in function.stages]
    state.uses, state.first_caller = source.uses, source.label
    return state


def _domain(definition: Definition, source: FuncState) -> Domain | None:
    if not definition.domain:
        return None
    domain = Domain("r", ())
    domain.variables, domain.uses, domain.is_used = definition.domain, source.uses, True
    return domain
