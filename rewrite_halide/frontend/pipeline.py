"""Pipeline: one or more Funcs as the outputs of one program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..ir.errors import HalideError
from ..ir.names import escaped
from .autoschedulers import AutoschedulerParams, AutoSchedulerResults
from .execution.assembly import assemble
from .execution.assumptions import resolved
from .execution.realization import Realizable
from .execution.redefinition import in_place_of
from .execution.requirements import Requirements
from .execution.running import Runner
from .func import Func, states_of
from .image_param import as_argument
from .language.definitions import FuncState
from .language.expr import ExprLike
from .language.variables import var_named
from .options import Mode
from .scheduling.loops import listed
from .target import Target


class Pipeline(Realizable):
    def __init__(self, output: Func | Sequence[Func] | None = None) -> None:
        self._funcs: list[Func] = [] if output is None else listed([output])
        self._outputs: list[FuncState] = []
        self._requirements = Requirements()
        self._redefined: Pipeline | None = None
        for state in states_of(self._funcs):
            state.function()
            self._outputs.append(_copy_of(state) if state in self._outputs else state)
        if output is not None and not self._outputs:
            raise HalideError("a Pipeline needs at least one output")

    def _assembled(self, mode: Mode) -> Runner:
        if not self.defined():
            raise HalideError("this Pipeline is undefined: make it from one or more Funcs")
        labels = [func.name() for func in self._funcs for _ in func.types()]
        if self._redefined and mode in ("written", "complete"):
            otherwise = self._assembled("automatic")
            assumed = resolved(otherwise.assembly.pipeline, self._requirements.assumed or {})
            new = assemble(self._redefined._outputs, self._redefined._requirements, mode)
            assembly, assumed = in_place_of(new, otherwise.assembly, assumed)
            return Runner(assembly, labels, mode).assuming(assumed, otherwise)
        runner = Runner(assemble(self._outputs, self._requirements, mode), labels, mode)
        if self._requirements.assumed is None or mode not in ("written", "complete"):
            return runner
        assumed = resolved(runner.assembly.pipeline, self._requirements.assumed)
        return runner.assuming(assumed, self._assembled("automatic"))

    def assume(self, values: Mapping[str, float]) -> None:
        """The written schedule has these for constants. A run that differs, or is refused, gets an automatic one."""
        if not isinstance(values, Mapping):
            raise HalideError(f'assume takes a dict of values by name, as in {{"taps": 5}}, not {values!r}')
        resolved(self._assembled("automatic").assembly.pipeline, values)
        self._requirements.assume(values)

    def redefine(self, output: Func | Sequence[Func], where: ExprLike | Sequence[ExprLike] = ()) -> None:
        """An unchecked promise that these Funcs equal the outputs, in the runs that meet `where` and `assume`.

        Those runs get them, with their schedule. Any other gets the first definitions, with an automatic one.
        """
        new = Pipeline(output)
        before, after = ([(func.types(), func.dimensions()) for func in each._funcs] for each in (self, new))
        if before != after:
            raise HalideError(f"redefine needs outputs of the types and dimensions {before}, but was given {after}")
        for condition in where if isinstance(where, Sequence) else [where]:
            new.add_requirement(condition)
        self._redefined = new
        self._requirements.revision += 1

    def add_requirement(self, condition: ExprLike, *args: ExprLike | str) -> None:
        """A run whose arguments fail the condition is refused, with a message made of `args`."""
        self._requirements.add(condition, args)

    def apply_autoscheduler(self, target: Target, autoscheduler_params: AutoschedulerParams) -> AutoSchedulerResults:
        """From now on this Pipeline is compiled as with `schedule="automatic"`, whichever autoscheduler is named."""
        from .execution.scripts import schedule_text

        if not isinstance(autoscheduler_params, AutoschedulerParams):
            raise HalideError(f"apply_autoscheduler takes AutoschedulerParams, not {autoscheduler_params!r}")
        described = self._described(target, {"schedule": "automatic"})
        self._is_autoscheduled = True
        return AutoSchedulerResults(target, autoscheduler_params, lambda: schedule_text(*described))

    def outputs(self) -> list[Func]:
        return list((self._redefined or self)._funcs)

    def get_func(self, index: int) -> Func:
        """Funcs are numbered from 0, producers before their consumers."""
        entities = self._runner().assembly.entities
        states = [entity for entity in entities if isinstance(entity, FuncState)]
        if not (isinstance(index, int) and 0 <= index < len(states)):
            raise HalideError(f"{self!r} has Funcs 0 to {len(states) - 1}, and no Func {index!r}")
        return Func._of(states[index])

    def get_input(self, name: str) -> Any:
        """A Param, an ImageParam, or a Buffer as an image to read. A second one called `p` is `p$1`."""
        inputs = self._runner({"schedule": "automatic"}).assembly.inputs
        found = (inputs.get(name) or inputs.get(escaped(name))) if isinstance(name, str) else None
        if found is None:
            raise HalideError(f"{self!r} has no input {name!r}: it has {', '.join(sorted(inputs)) or 'none'}")
        return as_argument(found)

    def defined(self) -> bool:
        return bool(self._outputs)

    def invalidate_cache(self) -> None:
        """A change to a Func or a schedule is noticed without this."""

    def __repr__(self) -> str:
        return f"<Pipeline {[func.name() for func in self._funcs]}>"


def _copy_of(state: FuncState) -> FuncState:
    """A Func that is given twice fills its second buffers through a copy."""
    copy, point = FuncState(state.label), [var_named(name) for name in state.vars]
    copy.define(point, state.call(point))
    return copy
