"""Compares a pipeline's own definitions with those that the algebra gives it, and with the device."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...frontend.options import Candidate, Keywords
from ...interpreter import Overflow
from ...ir import build
from ...ir.buffers import Array
from ...ir.errors import HalideError, InternalError
from ...ir.nodes import Expr
from ...lowering import Lowered
from ..cases import Mismatch, Setup, Step, Unfit, keywords, same_bits
from .forms import Forms
from .passes import Arguments, Region
from .pipelines import our_module, realized, require_equal
from .posing import NO_POSING, Posing, posing_device
from .script_cuts import smaller_formulas

Bindings = Sequence[tuple[Any, Any]]  # Params or ImageParams, each with its value
# From the module `hl`: a Func or a Pipeline, its region, the Params' values for each run, and the ImageParams to cut.
Formula = Callable[[Any], tuple[Any, Region, Sequence[Bindings], Sequence[Any]]]
_IMPORTS = "from rewrite_halide.fuzz import check_formula, samples\n"
_MOST_OPERATIONS = 10_000  # of a run whose loops are interpreted
_EPSILONS = 8192  # by which a float may be off under fast math: a thousandth of a float32


class Compiling(NamedTuple):
    fast_math: bool = False
    candidate: int | None = None
    on_device: bool = True  # or else only the algebra's forms are interpreted, which is far quicker


@dataclass(frozen=True)
class FormulaCase:
    source: str  # defines the Formula `formula`
    compiling: Compiling
    posing: Posing = NO_POSING

    def formula(self) -> Formula:
        names: dict[str, Formula] = {}
        exec(_IMPORTS + self.source, names)
        return names["formula"]

    def compare(self, setup: Setup, wanted: str = "") -> Iterator[Step]:
        return formula_comparisons(self.formula(), setup, self.compiling, self.posing)

    def smaller(self) -> Iterator[FormulaCase]:
        yield from (replace(self, posing=posing) for posing in self.posing.plainer())
        yield from (replace(self, source=source) for source in smaller_formulas(self.source))

    def script(self, setup: Setup) -> str:
        fast_math, candidate, on_device = self.compiling
        options = keywords(rules=list(setup.rules), without=list(setup.without), fast_math=fast_math)
        options += keywords(**self.posing._asdict()) + f", candidate={candidate}" * (candidate is not None)
        options += ", on_device=False" * (not on_device)
        return f"{_IMPORTS}\n\n{self.source}\n\n\ncheck_formula(formula{options})\n"


def formula_comparisons(formula: Formula, setup: Setup, compiling: Compiling, posing: Posing) -> Iterator[Step]:
    """All the runs are interpreted first, so that one with no value costs no compilation.

    They then go through one pipeline, in which a later run may meet the code that was made for an earlier one.
    """
    yield Step("the definitions")
    try:
        func, region, runs, images = formula(our_module())
        defined = [_defined(func, region, params, images) for params in runs or [[]]]
    except InternalError:
        raise
    except HalideError as error:
        raise Unfit(f"the definitions have no value: {error}") from error
    options = Keywords(device=posing_device(posing), fast_math=compiling.fast_math, check_rules=False)
    options |= Keywords(rules=setup.rules, without=setup.without)
    options["schedule"] = "automatic" if compiling.candidate is None else Candidate(compiling.candidate)
    try:
        forms = Forms(func, options, compiling.candidate)
        for run in defined:
            yield from _forms_compared(func, region, run, options, forms)
        for run in defined if compiling.on_device else ():
            yield from _compared(func, region, run, options)
    except HalideError as error:
        raise Mismatch.of(error) from error


class _Run(NamedTuple):
    params: Bindings
    whole: Bindings  # a Buffer for each ImageParam
    cut: Bindings  # the same, with only what the definitions read
    expected: Sequence[Array]


def _set(values: Bindings) -> None:
    for parameter, value in values:
        parameter.set(value)


def _defined(func: Any, region: Region, params: Bindings, images: Sequence[Any]) -> _Run:
    _set(params)
    expected, read = Arguments(func, region).defined()
    whole, cut = [(image, image.get()) for image in images], []
    for image, buffer in whole:
        corner = [(buffer.dim(d).min(), 1) for d in range(buffer.dimensions())]
        cut.append((image, buffer.cropped(read.get(image._input(), corner)).copy()))
    return _Run(params, whole, cut, expected)


def _forms_compared(func: Any, region: Region, run: _Run, options: Keywords, forms: Forms) -> Iterator[Step]:
    """The interpreter reports an overflow that a device would wrap back, and each read outside an input."""
    yield Step("the algebra")
    _set([*run.params, *run.cut])
    for form in forms.for_run(arguments := Arguments(func, region, options=options)):
        yield Step("the rewritten definitions", laws=form.laws)
        try:
            found, _ = arguments.defined(form.pipeline)
        except HalideError as error:
            if isinstance(error, InternalError | Overflow) or not _is_refused_plainly(func, region, run.cut, options):
                raise
            _set(run.whole)
            found, _ = Arguments(func, region, options=options).defined(form.pipeline)
        require_equal(found, run.expected, region, _agreement(options))


def _attempt(func: Any, region: Region, inputs: Bindings, options: Keywords) -> list[Array]:
    _set(inputs)
    return realized(func, region, Arguments(func, region, options=options), options)


def _is_refused_plainly(func: Any, region: Region, inputs: Bindings, options: Keywords) -> bool:
    """Bounds inference may ask for more than is read, as behind a mask. Any form may then read that much."""
    try:
        _attempt(func, region, inputs, options | Keywords(schedule="plain"))
    except InternalError:
        raise
    except HalideError:
        return True
    return False


def _on_device(func: Any, region: Region, run: _Run, options: Keywords) -> list[Array]:
    _set(run.params)
    for inputs in (run.cut, run.whole):
        try:
            return _attempt(func, region, inputs, options)
        except HalideError as error:
            if isinstance(error, InternalError) or not _is_refused_plainly(func, region, inputs, options):
                raise
            refusal = error
    raise Unfit(f"the plain schedule is refused too: {refusal}") from refusal


def _compared(func: Any, region: Region, run: _Run, options: Keywords) -> Iterator[Step]:
    yield Step("lowering")
    found = _on_device(func, region, run, options)
    lowered = func.lower(**options).lowered
    if lowered.was_refused:
        raise HalideError(lowered.set_aside[-1])
    rewriting = lowered.automatic and lowered.automatic.rewriting
    arguments = Arguments(func, region, lowered.output_regions, options)
    if rewriting and arguments.meet(rewriting.assumed):
        yield Step("the rewritten loops", laws=rewriting.laws)
        # Only loops show an overflow in a Func that follows from its neighbour.
        is_short = rewriting.operations_after * prod(extent for _, extent in region) <= _MOST_OPERATIONS
        if is_short and arguments.meet(list(_inputs_suffice(lowered))):
            require_equal(arguments.interpret(lowered.passes[0][1]), run.expected, region, _agreement(options))
    yield Step("the device")
    require_equal(found, run.expected, region, _agreement(options))


def _inputs_suffice(lowered: Lowered) -> Iterator[Expr]:
    """Tiles that are shifted inwards need long rows. The host refuses shorter ones, and a careful variant runs."""
    for image in lowered.program.inputs:
        for d, (start, extent) in enumerate(lowered.input_regions[image.name]):
            yield build.le(image.min(d), start)
            yield build.le(build.add(start, extent), build.add(image.min(d), image.extent(d)))


def _agreement(options: Keywords) -> Callable[[Array, Array], Array]:
    return _are_near if options["fast_math"] else same_bits


def _are_near(a: Array, b: Array) -> Array:
    """Each point is held to its own size, so the rounding of a large neighbour must not reach it."""
    if a.dtype.kind != "f":
        return same_bits(a, b)
    limits = np.finfo(a.dtype)
    return np.isclose(a, b, rtol=_EPSILONS * limits.eps, atol=np.sqrt(limits.tiny), equal_nan=True)
