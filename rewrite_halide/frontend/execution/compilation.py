"""Hands a pipeline to lowering and to the backend. The compiler is loaded only if the disk cache lacks it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from ... import backend, progress
from ...backend.drivers import cpu_vector_bits
from ...ir.definitions import Pipeline
from ...ir.errors import HalideError, reporting_bugs
from ...ir.locks import fork_safe_lock
from ...ir.names import as_typed
from ...ir.nodes import Stmt, Variable
from ...process import collecting_rarely, usable_cores
from ..options import Options
from . import stored

if TYPE_CHECKING:
    from ...derivations import Reason, Verification
    from ...engine import Engine, Report
    from ...lowering import Lowered, Target
    from ...rules.language import Rule
    from .variants import Variant

_ROWS_PER_NODE = 10  # what the analyses derive from an e-node
# Threads that want the same pipeline wait for one compilation.
_lock = fork_safe_lock()
# Where a built kernel allowed fewer threads in a block than its device does: that number.
_group_sizes: dict[tuple[Pipeline, backend.Device], int] = {}


@dataclass(frozen=True)
class Compilation:
    lowered: Lowered
    fired: Counter[str]  # matches, by rule; 0 for one that was on and had none
    verification: Verification | None  # with `verify=True`
    request: tuple[Pipeline, Options, Target] = field(repr=False)
    reports: tuple[Report, ...] = field(repr=False)

    def why(self, rule: str) -> Reason:
        """Whether a rule had an effect, and if not, why. It may compile again, without the rule."""
        from ... import lowering
        from ...derivations import why_in_pipeline

        pipeline, options, target = self.request

        def passes(engine: Engine) -> tuple[tuple[str, Stmt], ...]:
            return lowering.lower(pipeline, engine, target).passes

        with _compiling(pipeline):
            return why_in_pipeline(_engine(options).on(target.kind), rule, passes, self.passes, self.reports)

    @property
    def statement(self) -> Stmt:
        return self.lowered.program.body

    @property
    def passes(self) -> tuple[tuple[str, Stmt], ...]:
        return self.lowered.passes


@dataclass(frozen=True)
class Built:
    executable: backend.Executable
    output_regions: tuple[stored.MinsAndExtents, ...]


def _added_rules(options: Options) -> list[Rule]:
    from ...rules.language import parse_files

    texts = ((content.decode(errors="replace"), path) for path, content in options.rule_files)
    return parse_files(texts)


@lru_cache(maxsize=64)
def _check_added_rules(options: Options, device: backend.Device | None) -> None:
    if options.rule_files and options.check_rules:
        from ...check import require_sound

        progress.announce("checking the added rules")
        require_sound(_added_rules(options), device)


def _engine(options: Options) -> Engine:
    from ...engine import Engine, Limits
    from ...engine.saturation.choices import chosen_rules
    from ...rules.library import builtin_rules

    added, search, fast_math = _added_rules(options), options.search, options.fast_math
    if search is None:
        return Engine([*builtin_rules(), *added] if added else None, fast_math=fast_math, without=options.without)
    rules, without = chosen_rules(
        added, options.without, has_builtin_rules=search.builtin_rules, is_baseline=search.baseline
    )
    limits = Limits(
        rounds=search.max_iterations,
        nodes=max(Limits.nodes, _ROWS_PER_NODE * (search.max_nodes or 0)),
        most_rounds=search.max_iterations,
        most_enodes=search.max_nodes,
        most_seconds=search.max_seconds,
        most_megabytes=search.max_megabytes,
    )
    return Engine(rules, fast_math=fast_math, without=without, limits=limits, policy=search.policy)


def _machine(pipeline: Pipeline, device: backend.Device | None) -> dict[str, int]:
    """What lowering is told of a device. With none, it is this machine's CPU."""
    if device is None or not device.is_gpu:
        return {"vector_bits": cpu_vector_bits(), "cores": usable_cores()}
    limits = device.limits
    group_size = _group_sizes.get((pipeline, device)) or min(limits.group_size, limits.group_extents[0])
    return {"group_size": group_size, "local_memory": limits.local_memory}


def _target(pipeline: Pipeline, device: backend.Device | None, variant: Variant) -> Target:
    from ...lowering import Target

    is_gpu, is_pocl = (device.is_gpu, device.is_native) if device else (False, True)
    parts = {part for buffer in (*pipeline.images, *pipeline.output_buffers) for part in buffer.shape}
    exact = (
        (term.name, int(value)) for term, value in variant.constants if isinstance(term, Variable) and term in parts
    )
    return Target(
        is_gpu,
        frozenset([*variant.layout, *exact]),
        is_pocl=is_pocl,
        usual=frozenset(variant.usual),
        candidate=variant.candidate,
        is_plain=variant.is_plain,
        has_long_rows=variant.has_long_rows,
        **_machine(pipeline, device),
    )


def _specialised(pipeline: Pipeline, variant: Variant) -> Pipeline:
    from ...schedule.constants import with_constants

    return with_constants(pipeline, dict(variant.constants))


@contextmanager
def _compiling(pipeline: Pipeline) -> Iterator[None]:
    name = as_typed(pipeline.name)
    with _lock, collecting_rarely(), progress.watching(name), reporting_bugs(f"compiling {name}"):
        yield


@lru_cache(maxsize=64)
def _lower(pipeline: Pipeline, options: Options, target: Target) -> Compilation:
    progress.announce("loading the rules")
    from ... import lowering

    engine = _engine(options)
    if options.verify:
        from ...derivations import verified

        unchecked = () if options.check_rules else _added_rules(options)
        task = f"compiling {as_typed(pipeline.name)}"
        lowered, verification = verified(engine, lambda: lowering.lower(pipeline, engine, target), unchecked, task)
    else:
        lowered, verification = lowering.lower(pipeline, engine, target), None
    fired = Counter(dict.fromkeys((rule.name for rule in engine.book.rules), 0))
    fired.update(engine.fired)
    return Compilation(lowered, fired, verification, (pipeline, options, target), tuple(engine.reports))


def forget() -> None:
    """For timing a compilation: the next finds no program, and no table that was made for its choice of rules."""
    from ...engine.direct.tables import tables
    from ...engine.saturation import rulebook

    for remembering in (_lower, rulebook, tables):
        remembering.cache_clear()


def lower(pipeline: Pipeline, options: Options, device: backend.Device | None, variant: Variant) -> Compilation:
    with _compiling(pipeline):
        _check_added_rules(options, device)
        return _lower(_specialised(pipeline, variant), options, _target(pipeline, device, variant))


def _emitted(pipeline: Pipeline, options: Options, device: backend.Device, variant: Variant) -> stored.Stored:
    dialect = backend.dialect_of(device, options.fast_math)
    machine = (device.is_gpu, dialect, *_machine(pipeline, device).items())
    entry = stored.entry_for(pipeline, stored.options_key(options), machine, variant)
    found = None if options.verify else stored.recall(entry)
    if found is None:
        from ...backend.runtime.warm_up import warm_up_compiler

        warm_up_compiler(device)
        lowered = lower(pipeline, options, device, variant).lowered
        if variant.constants and lowered.tree.host.misses_overflow:  # the general variant checks for that
            raise HalideError(f"the coordinates of {pipeline.name} may overflow with these sizes and Params")
        progress.announce("writing OpenCL C")
        found = stored.Stored(backend.emit_for(lowered.program, dialect), tuple(lowered.output_regions.values()))
        stored.remember(entry, found)
    return found


@lru_cache(maxsize=64)
def _build(pipeline: Pipeline, options: Options, device: backend.Device, variant: Variant) -> Built:
    if any(b"opencl" in content for _, content in options.rule_files):  # a stored program may be another device's
        _check_added_rules(options, device)
    while True:
        found = _emitted(pipeline, options, device, variant)
        try:
            return Built(backend.Executable(found.emitted, device), found.output_regions)
        except backend.GroupTooLarge as error:
            # Blocks that we chose are halved until they fit. Those that the user wrote are refused once ours are less.
            _, threads, largest = error.args
            if not device.is_gpu or not 1 < threads <= _machine(pipeline, device)["group_size"]:
                raise
            _group_sizes[pipeline, device] = max(1, min(largest, threads // 2))


def build(pipeline: Pipeline, options: Options, device: backend.Device, variant: Variant) -> Built:
    with _compiling(pipeline):
        return _build(pipeline, options, device, variant)


def loop_nest_text(pipeline: Pipeline, options: Options, device: backend.Device | None, variant: Variant) -> str:
    from ... import lowering

    with _compiling(pipeline):
        _check_added_rules(options, device)
        return lowering.loop_nest_text(
            _specialised(pipeline, variant), _engine(options), _target(pipeline, device, variant)
        )
