"""An automatic schedule as the Python calls that would give it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from ...ir.definitions import Function, Pipeline, ReductionVariable
from ...ir.names import as_typed
from ...ir.nodes import Const, ForKind, Partition
from ...ir.schedule import OUTERMOST, ROOT, LoopLevel, Split, StageSchedule
from ..recurrences import step_of
from ..source import Identifiers, Source
from .accumulators import ACCUMULATOR
from .factoring import Factoring
from .schedule import Automatic

_MARKS = {
    ForKind.VECTORIZED: "vectorize",
    ForKind.UNROLLED: "unroll",
    ForKind.PARALLEL: "parallel",
    ForKind.GPU_THREAD: "gpu_threads",
    ForKind.GPU_BLOCK: "gpu_blocks",
}


def script_of(original: Pipeline, chosen: Automatic) -> str:
    """It takes `hl` and an unscheduled `pipeline`, and leaves the one to realize in `pipeline`.

    A schedule of other definitions than the user's starts with those.
    """
    return "".join(f"{line}\n" for line in _Script(original, chosen).lines())


class _Script:
    def __init__(self, original: Pipeline, chosen: Automatic) -> None:
        self._identifiers, self._rewriting = Identifiers(), chosen.rewriting
        original = chosen.rewriting.pipeline if chosen.rewriting else original
        self._source = Source(original, self._identifiers) if chosen.rewriting else None
        self._original, self._factorings = {f.name: f for f in original.functions}, chosen.factorings
        self._functions = {function.name: function for function in chosen.pipeline.functions}
        self._kept = original.kept
        self._outputs = [output.name for output in original.outputs]
        # A Var is known by its name alone, so a new one must not have that of a user's.
        self._own_vars = {var for function in original.functions for var in function.vars}
        self._labels = set(map(as_typed, self._own_vars))
        self._holders = {name + ACCUMULATOR: name for name in self._functions}  # the user's Func for some updates
        self._declared = set(map(self._var, self._source.vars if self._source else ()))
        self._copies = chosen.copies

    def _name(self, kind: str, name: str) -> str:
        is_new = kind == "var" and name not in self._own_vars
        return self._identifiers.of((kind, name), name, self._labels if is_new else ())

    def _var(self, name: str) -> str:
        return self._name("var", name)

    def _vars(self, names: Iterable[str]) -> str:
        return ", ".join(map(self._var, names))

    def _loop(self, func: str, domain: Iterable[ReductionVariable], stage: int, name: str) -> str:
        """New definitions give each update an RDom of its own, so there a name alone doesn't tell RVars apart."""
        if self._source and any(variable.name == name for variable in domain):
            return self._identifiers.of(("rvar", func, stage, name), name)
        return self._var(name)

    def _func(self, name: str) -> str:
        """The user's Func holds the updates, and its `in_` stands for the copy that took its name."""
        if name + ACCUMULATOR in self._functions:
            return self._name("func", f"{name}_in")
        return self._name("func", self._holders.get(name, name))

    def _own(self, name: str) -> str:
        return self._name("func", name)

    def lines(self) -> Iterator[str]:
        body = [line for factoring in self._factorings for line in self._factor(factoring)]
        for name in self._functions:
            if name + ACCUMULATOR in self._functions:
                body.append(f"{self._func(name)} = {self._own(name)}.in_()")
        for name, (source, readers) in self._copies.items():
            callers = ", ".join(self._own(self._holders.get(reader, reader)) for reader in readers)
            body.append(f"{self._own(name)} = {self._func(source)}.in_([{callers}])")
        for function in reversed(self._functions.values()):
            body += self._schedule(function) if function.name not in self._kept else ()
        if self._source and self._rewriting:
            outputs = {name: self._func(name) for name in self._outputs}
            redefinition = self._source.redefinition(outputs, self._rewriting.assumed)
            yield from [*self._source.lines(), "", *body, redefinition]
            return
        if any(name + ACCUMULATOR in self._functions for name in self._outputs):
            funcs = ", ".join(map(self._func, self._outputs))
            body.append(f"pipeline.redefine({f'[{funcs}]' if self._outputs[1:] else funcs})")
        for index, name in enumerate(self._original):
            if ("func", name) in self._identifiers:
                yield f"{self._own(name)} = pipeline.get_func({index})"
        yield from body

    def _unpack(self, identifiers: Sequence[str], source: str) -> Iterator[str]:
        if not self._declared.issuperset(identifiers):
            self._declared.update(identifiers)
            yield f"{', '.join(identifiers) if identifiers[1:] else f'({identifiers[0]},)'} = {source}"

    def _declare(self, names: Iterable[str], maker: str) -> Iterator[str]:
        if new := [each for each in dict.fromkeys(map(self._var, names)) if each not in self._declared]:
            self._declared.update(new)
            yield from (f'{each} = hl.{maker}("{each}")' for each in new)

    def _factor(self, factoring: Factoring) -> Iterator[str]:
        func, update = self._own(factoring.func), factoring.stage - 1
        domain = self._original[factoring.func].stages[factoring.stage].domain
        loop = partial(self._loop, factoring.func, domain, factoring.stage)
        yield from self._unpack([loop(variable.name) for variable in domain], f"{func}.rvars({update})")
        yield from self._declare((var for split in factoring.splits for var in (split.outer, split.inner)), "RVar")
        yield from self._declare(factoring.preserved.values(), "Var")
        for cut, split in zip(factoring.cuts, factoring.splits, strict=True):
            share = f"hl.max(({loop(cut.rvar.name)}.extent() + {cut.pieces - 1}) / {cut.pieces}, 1)"
            size = split.factor.value if isinstance(split.factor, Const) else share
            yield f"{func}.update({update}).split({loop(split.old)}, {self._vars((split.outer, split.inner))}, {size})"
        pairs = ", ".join(f"({loop(rvar)}, {self._var(var)})" for rvar, var in factoring.preserved.items())
        yield f"{self._own(factoring.partials)} = {func}.update({update}).rfactor([{pairs}])"

    def _level(self, verb: str, level: LoopLevel) -> str:
        if level == ROOT:
            return f"{verb}_root()"
        stages = self._functions[level.func].stages
        index = len(stages) - 1 if level.stage is None else level.stage
        domain = stages[index].domain if index < len(stages) else ()  # or else it is the step
        var = "hl.Var.outermost()" if level.var == OUTERMOST else self._loop(level.func, domain, index, level.var)
        if level.stage:
            return f"{verb}_at(hl.LoopLevel({self._func(level.func)}, {var}, {level.stage}))"
        return f"{verb}_at({self._func(level.func)}, {var})"

    def _schedule(self, function: Function) -> Iterator[str]:
        schedule = function.schedule
        is_users = function.name in self._original and not self._source
        given = self._original[function.name].schedule.bounds if is_users else ()
        is_copy = function.name + ACCUMULATOR in self._functions
        calls = [self._level("compute", schedule.compute_at)] if schedule.compute_at else []
        calls += [self._level("store", schedule.store_at)] if schedule.store_at else []
        calls += [f"reorder_storage({self._vars(schedule.storage_order)})"] if schedule.storage_order else []
        for bound in schedule.bounds:
            if isinstance(bound.min, Const) and isinstance(bound.extent, Const) and (is_copy or bound not in given):
                calls.append(f"bound({self._var(bound.var)}, {bound.min.value}, {bound.extent.value})")
        steps = [step_of(function)] if schedule.step_loops else []
        for index, stage in enumerate([*function.stages, *steps]):
            is_step = index == len(function.stages)
            order = [variable.name for variable in stage.domain]
            order += [
                var for var, arg in zip(function.vars, stage.args, strict=True) if getattr(arg, "name", "") == var
            ]
            loop = partial(self._loop, function.name, stage.domain, index)
            calls += self._loop_calls(stage.schedule, order, loop)
            if not (calls or is_step):
                continue
            func = self._func(function.name)
            yield from self._unpack(list(map(self._var, function.vars)), f"{func}.args()")
            yield from self._unpack([loop(variable.name) for variable in stage.domain], f"{func}.rvars({index - 1})")
            splits = [step for step in stage.schedule.steps if isinstance(step, Split)]
            yield from self._declare((var for split in splits for var in (split.outer, split.inner)), "Var")
            subject = f"{func}.use_step()" if is_step else f"{func}.update({index - 1})" if index else func
            yield from _chained(subject, calls)
            calls = []

    def _loop_calls(self, schedule: StageSchedule, order: list[str], loop: Callable[[str], str]) -> Iterator[str]:
        def listed(names: Iterable[str]) -> str:
            return ", ".join(map(loop, names))

        for step in schedule.steps:
            assert isinstance(step, Split) and isinstance(step.factor, Const)
            names = listed((step.old, step.outer, step.inner))
            yield f"split({names}, {step.factor.value}, hl.TailStrategy.{step.tail})"
            position = order.index(step.old)
            order[position : position + 1] = step.inner, step.outer
        if order != [each.var for each in schedule.loops]:
            yield f"reorder({listed(each.var for each in schedule.loops)})"
        for kind, method in _MARKS.items():
            marked = [each.var for each in schedule.loops if each.kind is kind]
            together = (
                [marked] if marked and kind in (ForKind.GPU_THREAD, ForKind.GPU_BLOCK) else [[var] for var in marked]
            )
            yield from (f"{method}({listed(names)})" for names in together)
        if whole := [each.var for each in schedule.loops if each.partition is Partition.Never]:
            yield f"never_partition({listed(whole)})"


def _chained(subject: str, calls: Sequence[str]) -> Iterator[str]:
    line = subject
    for call in calls:
        if line != subject and len(line) + len(call) > 100:
            yield line
            line = subject
        line += f".{call}"
    yield line
