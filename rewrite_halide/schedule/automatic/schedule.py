"""Puts the steps together: rewrite, factor the reductions that need it, search, and write the best plan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ...ir.definitions import Function, Pipeline
from ...ir.remarks import Remarks, collecting_remarks, remark
from ..algebra import Rewriting, rewritings
from ..plain import Census
from ..target import Target
from .accumulators import partings
from .factoring import Factoring, factored_forms
from .model import Counted, Graph, Machine, Numbers
from .search import Plan, beam_width, search
from .writing import Copies, Writer

if TYPE_CHECKING:
    from ...engine import Engine

_CANDIDATES = 8
_DOUBTS = 4  # the searches at other prices that look for them
_DOUBTED_FORMS = 2
_UNLIKE = 0.12  # the share of the best's cycles by which the parts of two candidates' must differ
_WORTH_TIMING = 3  # times the cycles of the best


@dataclass(frozen=True)
class Automatic:
    pipeline: Pipeline
    factorings: tuple[Factoring, ...] = ()
    copies: Copies = field(default_factory=dict)
    counts: Mapping[str, float] = field(default_factory=dict)  # of each thing in `prices.toml`, for the busiest worker
    cycles: float = 0  # what the cost model expects a run to take
    remarks: Remarks = field(default_factory=dict)
    rewriting: Rewriting | None = None  # if the schedule is one of other definitions than the user's


# The candidates of the last pipeline that was asked for any but its best. They are asked for one by one.
_latest: dict[object, list[Automatic]] = {}


class _Form(NamedTuple):
    """One way to write a pipeline's definitions."""

    graph: Graph
    factorings: tuple[Factoring, ...]
    accumulators: Mapping[str, str]
    unstorable: frozenset[str]
    rewriting: Rewriting | None


def schedule_automatically(
    pipeline: Pipeline, target: Target, engine: Engine, census: Census | None = None
) -> Automatic:
    """The target's candidate, or the last if there are fewer. The census is the pipeline's."""
    census = census or Census(pipeline, target)
    key = pipeline, replace(target, candidate=0), engine.book.fast_math, engine.book.offered, engine.book.without
    if not target.candidate:
        chosen = next(_candidates(pipeline, target, engine, census))
    else:
        if key not in _latest:
            _latest.clear()
            _latest[key] = list(islice(_candidates(pipeline, target, engine, census), _CANDIDATES))
        chosen = _latest[key][: target.candidate + 1][-1]
    for subject, reason in chosen.remarks.items():
        remark(subject, reason)
    return chosen


def _candidates(pipeline: Pipeline, target: Target, engine: Engine, census: Census) -> Iterator[Automatic]:
    # Without some rules, the size of a block's local memory might not be proved.
    machine = Machine.of(replace(target, local_memory=0) if engine.book.lacking else target, pipeline)
    pipeline = census.without_addresses(pipeline)
    forms = list(_forms(pipeline, census, None, target, machine, engine))
    for rewriting, own in rewritings(pipeline, census, target, engine):
        forms += _forms(rewriting.pipeline, own, rewriting, target, machine, engine)
    machine = machine.for_run_of(min(map(_weight, forms)))
    first, *rest = _plans(forms, machine)
    yield _written(*first, machine, engine)
    # The prices may be wrong, so plans that would be best at others are worth timing. Those that are alike are not.
    likely = [*{id(form): form for form, _ in (first, *rest)}.values()][:_DOUBTED_FORMS]
    doubted = [each for seed in range(_DOUBTS) for each in _plans(likely, machine.doubted(seed))]
    seen = [_counts(first[1]) * machine.prices]
    for form, plan in sorted([*rest, *doubted], key=lambda each: _counts(each[1]) @ machine.prices):
        parts = _counts(plan) * machine.prices
        is_new = all(abs(parts - earlier).sum() > _UNLIKE * seen[0].sum() for earlier in seen)
        if is_new and parts.sum() <= _WORTH_TIMING * seen[0].sum():
            seen.append(parts)
            yield _written(form, plan, machine, engine)


def _forms(
    pipeline: Pipeline, census: Census, rewriting: Rewriting | None, target: Target, machine: Machine, engine: Engine
) -> Iterator[_Form]:
    sizes = {name: entry.sizes for name, entry in census.entries.items()}
    graph = Graph(pipeline, target, {}, sizes)
    for factored, factorings in factored_forms(graph, machine, engine):
        # Its updates showed how large an output is, and a merge of partial results no longer does.
        sized = factored.map_outputs(lambda output: _with_sizes(output, graph.profiles[output.name].sizes))
        origins = {var: rvar for each in factorings for var, rvar in each.origins.items()}
        for parted, accumulators in partings(sized):
            copied = (accumulators[name] for name in census.unstorable & accumulators.keys())
            own = Graph(parted, target, origins, sizes) if factorings or accumulators else graph
            yield _Form(own, tuple(factorings), accumulators, frozenset([*census.unstorable, *copied]), rewriting)


def _weight(form: _Form) -> float:
    return sum(form.graph.weights.values())


def _plans(forms: list[_Form], machine: Machine) -> list[tuple[_Form, Plan]]:
    """A form with far more work than another gets a hasty search."""
    hopeful = [form for form in forms if _weight(form) <= _WORTH_TIMING * min(map(_weight, forms))]
    width = beam_width(sum(len(form.graph.profiles) for form in hopeful))
    widths = ((form, width if any(form is each for each in hopeful) else 1) for form in forms)
    found = [(f, plan) for f, n in widths for plan in search(f.graph, machine, n, f.accumulators, f.unstorable)]
    return sorted(found, key=lambda each: each[1].cycles)


def _counts(plan: Plan) -> Numbers:
    return sum((nest.counts for nest in plan.closed[1:]), plan.closed[0].counts)


def _written(form: _Form, plan: Plan, machine: Machine, engine: Engine) -> Automatic:
    writer, counts = Writer(form.graph, form.accumulators, engine), _counts(plan)
    with collecting_remarks() as remarks:
        pipeline = writer.pipeline(plan.closed)
    named = {counted.name.lower(): float(counts[counted]) for counted in Counted}
    cycles = float(counts[: Counted.OPERATOR] @ machine.prices[: Counted.OPERATOR])
    return Automatic(pipeline, form.factorings, writer.copies, named, cycles, remarks, form.rewriting)


def _with_sizes(output: Function, sizes: Mapping[str, float]) -> Function:
    estimates = tuple((var, round(size)) for var, size in sizes.items())
    return replace(output, schedule=replace(output.schedule, estimates=estimates))
