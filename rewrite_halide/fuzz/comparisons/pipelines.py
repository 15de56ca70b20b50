"""Compares what a pipeline's definitions say with each pass, the device and real Halide."""

from __future__ import annotations

import importlib
import importlib.util
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf
from types import ModuleType
from typing import Any, NamedTuple, cast

import numpy as np

from ...check.samples import sample
from ...frontend.language.buffer import Buffer
from ...frontend.language.randomness import restart_numbering
from ...frontend.language.values import element_type
from ...frontend.options import Candidate, Keywords, Schedule
from ...interpreter import Overflow
from ...ir.buffers import Array
from ...ir.errors import HalideError, InternalError
from ..cases import Mismatch, Setup, Step, Unfit, are_close, keywords, same_bits
from .passes import Arguments, Region, regions_of
from .posing import NO_POSING, Posing, posing_device
from .script_cuts import smaller_scripts

# From the module `hl` and whether to schedule, a Func or a Pipeline, and the region to compute.
Builder = Callable[[Any, bool], tuple[Any, Region]]
_Agreement = Callable[[Array, Array], Array]
_IMPORTS = "import numpy as np\n\nfrom rewrite_halide.fuzz import check_pipeline, pixels\n"
_MOST_STORES = 4_000  # a schedule may recompute so much that interpreting it would look like a hang


@lru_cache(maxsize=64)
def pixels(dtype: str, *shape: int, extreme: bool = False) -> Array:
    """The same random array at each call. Unless `extreme`, int32, int64 and floats are of modest size."""
    type_, random, count = element_type(np.dtype(dtype)), np.random.default_rng(shape), int(np.prod(shape))
    if extreme or not (type_.is_index or type_.is_float):
        # NumPy has two names for uint64, and Halide takes only this one.
        return sample(type_, count, random).reshape(shape).view(np.ulonglong if dtype == "uint64" else dtype)
    return (random.normal(0, 40, shape) if type_.is_float else random.integers(-99, 99, shape)).astype(dtype)


class Manner(NamedTuple):
    """How a pipeline is compiled and compared."""

    with_halide: bool = False
    fast_math: bool = False
    approximate: bool = False
    schedule: str = "written"
    candidate: int | None = None


@dataclass(frozen=True)
class PipelineCase:
    source: str  # defines the Builder `pipeline`
    manner: Manner
    posing: Posing = NO_POSING

    def builder(self) -> Builder:
        names: dict[str, Any] = {}
        exec(_IMPORTS + self.source, names)
        return repeatable(names["pipeline"])

    def compare(self, setup: Setup, wanted: str = "") -> Iterator[Step]:
        return comparisons(self.builder(), setup, self.manner, self.posing, wanted, _MOST_STORES)

    def smaller(self) -> Iterator[PipelineCase]:
        yield from (replace(self, posing=posing) for posing in self.posing.plainer())
        yield from (replace(self, source=source) for source in smaller_scripts(self.source))

    def script(self, setup: Setup) -> str:
        changed = {name: v for name, v in self.manner._asdict().items() if v != Manner._field_defaults[name]}
        options = keywords(rules=list(setup.rules), without=list(setup.without), **self.posing._asdict())
        options += "".join(f", {name}={value!r}" for name, value in changed.items())
        return f"{_IMPORTS}\n\n{self.source}\n\n\ncheck_pipeline(pipeline{options})\n"


def repeatable(builder: Builder) -> Builder:
    """Each of its pipelines draws the same random numbers."""

    def build(hl: Any, scheduled: bool) -> tuple[Any, Region]:
        restart_numbering()
        return builder(hl, scheduled)

    return build


def defined_values(builder: Builder) -> list[Array]:
    """Without the schedule, since `rfactor` changes the definitions."""
    try:
        func, region = builder(our_module(), False)
        arguments = Arguments(func, region)
        results = arguments.new_outputs()
        func.interpret([Buffer._of(buffer, name) for name, buffer in results.items()])
    except InternalError as error:
        raise Mismatch.of(error) from error
    except HalideError as error:
        raise Unfit(f"the definitions have no value: {error}") from error
    return arguments.cropped(results)


def comparisons(
    builder: Builder, setup: Setup, manner: Manner, posing: Posing, wanted: str = "", most_stores: float = inf
) -> Iterator[Step]:
    yield Step("the definitions")
    expected, agree = defined_values(builder), are_close if manner.approximate or manner.fast_math else same_bits
    if wanted != "Halide":
        device, rules, without = posing_device(posing), setup.rules, setup.without
        options = Keywords(device=device, fast_math=manner.fast_math, rules=rules, check_rules=False, without=without)
        options["schedule"] = (
            cast(Schedule, manner.schedule) if manner.candidate is None else Candidate(manner.candidate)
        )
        yield from _compiled(builder, options, expected, agree, most_stores)
    if manner.with_halide and importlib.util.find_spec("halide"):
        yield Step("Halide")
        found, region = _in_halide(builder)
        require_equal(found, expected, region, lambda a, b: agree(a, b) | (a == b))


def _compiled(
    builder: Builder, options: Keywords, expected: Sequence[Array], agree: _Agreement, most_stores: float
) -> Iterator[Step]:
    stores = itertools.count(1)

    def count_store(*_: object) -> None:
        if next(stores) > most_stores:
            raise Unfit(f"its schedule stores more than {most_stores:,} values")

    try:
        yield Step("lowering")
        func, region = builder(our_module(), True)
        if options["schedule"] != "written":  # `lower` then gives the variant that this run came to
            with suppress(HalideError):
                realized(func, region, Arguments(func, region, options=options), options)
        lowered = func.lower(**options).lowered
        if lowered.was_refused:
            raise HalideError(lowered.set_aside[-1])
        arguments, before = Arguments(func, region, lowered.output_regions, options), None
        for name, body in lowered.passes:
            yield Step(f"pass {name}")
            try:
                if body is not before:
                    found = arguments.interpret(body, count_store if before is None else None)
                    require_equal(found, expected, region, agree)
            except InternalError:
                raise
            except HalideError as error:
                # A schedule computes points that nothing needs. They too must not overflow, or leave the inputs.
                is_outside = any(words in str(error) for words in ("but covers only", "but is needed over"))
                is_outside &= options["schedule"] in ("written", "complete")  # an automatic one promises to stay inside
                if before is None and (isinstance(error, Overflow) or is_outside):
                    raise Unfit(str(error)) from error
                raise
            before = body
        yield Step("the device")
        require_equal(realized(func, region, arguments, options), expected, region, agree)
    except HalideError as error:
        raise Mismatch.of(error) from error


def our_module() -> ModuleType:
    return importlib.import_module("rewrite_halide")


def realized(func: Any, region: Region, arguments: Arguments, options: Keywords) -> list[Array]:
    if not any(low for low, _ in region):
        return _arrays(func.realize([extent for _, extent in region], **options))
    results = arguments.new_outputs()
    func.realize([Buffer._of(buffer, name) for name, buffer in results.items()], **options)
    return arguments.cropped(results)


def _in_halide(builder: Builder) -> tuple[list[Array], Region]:
    """Unscheduled: it is Halide's meaning that is wanted, not the faults of its own passes."""
    halide = importlib.import_module("halide")
    try:
        func, region = builder(halide, False)
        funcs, found = func.outputs() if isinstance(func, halide.Pipeline) else [func], []
        for output, own in zip(funcs, regions_of(region, len(funcs)), strict=True):
            moved, variables = halide.Func(), [halide.Var() for _ in own]
            moved[variables] = output[[variable + low for variable, (low, _) in zip(variables, own, strict=True)]]
            found += _arrays(moved.realize([extent for _, extent in own], halide.Target("host-strict_float")))
        return found, region
    except (halide.HalideError, RuntimeError, TypeError, ValueError) as error:  # the last three from its bindings
        raise Unfit(f"Halide refuses it: {error}") from error


def _arrays(result: Any) -> list[Array]:
    return [np.array(buffer) for buffer in (result if isinstance(result, tuple | list) else [result])]


def require_equal(found: Sequence[Array], expected: Sequence[Array], region: Region, agree: _Agreement) -> None:
    for index, (ours, right) in enumerate(zip(found, expected, strict=True)):
        if ours.dtype != right.dtype:
            raise Mismatch(f"the output has type {ours.dtype}, but the definitions give {right.dtype}")
        if len(wrong := np.argwhere(~agree(ours, right))):
            at = tuple(wrong[0])
            point = ", ".join(str(low + offset) for (low, _), offset in zip(region, at[::-1], strict=True))
            element = f"[{index}]" * (len(found) > 1)
            raise Mismatch(f"output[{point}]{element} is {ours[at]}, but the definitions give {right[at]}")
