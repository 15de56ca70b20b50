"""`Pipeline.assume`: the values for which a written schedule is meant, by the names that a script can spell."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from textwrap import fill

from ...ir.buffers import HostBuffer, Scalar
from ...ir.definitions import Pipeline
from ...ir.errors import HalideError
from ...ir.names import as_typed
from ...ir.nodes import Call, Expr, Variable
from ..language.values import scalar_of
from .variants import Deciders, Number, Variant, element_at, spelled


def terms_by_name(pipeline: Pipeline) -> dict[str, Expr]:
    """The outputs go by their places, since a schedule may put a wrapper there."""
    variables = (*pipeline.params, *(part for image in pipeline.images for part in image.shape))
    terms: dict[str, Expr] = {as_typed(variable.name): variable for variable in variables}
    terms |= {as_typed(repr(load)): load for load in Deciders(pipeline).loads}
    for index, buffer in enumerate(pipeline.output_buffers):
        for part, term in (("min", buffer.min), ("extent", buffer.extent), ("stride", buffer.stride)):
            terms |= {f"outputs[{index}].{part}.{d}": term(d) for d in range(buffer.dimensions)}
    return terms


def resolved(pipeline: Pipeline, values: Mapping[str, Number]) -> dict[Expr, Number]:
    terms, found = terms_by_name(pipeline), dict[Expr, Number]()
    for name, given in values.items():
        if name not in terms:
            raise HalideError(f"cannot assume a value for {name!r}: this pipeline has {', '.join(terms)}")
        value = spelled(scalar_of(terms[name].type, given, name)) if isinstance(given, Real) else None
        if value is None:
            raise HalideError(f"cannot assume that {name} is {given!r}: it takes a finite number other than -0.0")
        found[terms[name]] = value
    return found


def are_met(assumed: Mapping[Expr, Number], values: Mapping[str, Scalar], buffers: Mapping[str, HostBuffer]) -> bool:
    def actual(term: Expr) -> Number | None:
        assert isinstance(term, Call | Variable)
        scalar = element_at(term, values, buffers) if isinstance(term, Call) else values[term.name]
        return None if scalar is None else spelled(scalar)

    return all(actual(term) == value for term, value in assumed.items())


def statement_of(pipeline: Pipeline, variant: Variant, is_rewritten: bool = False) -> str:
    """The call that gives a script what the variant rests on, if anything. New definitions rest on the mins too."""
    names = {term: name for name, term in terms_by_name(pipeline).items()}
    buffers = (*pipeline.images, *pipeline.output_buffers)
    mins = {each.min(d) for each in buffers for d in range(each.dimensions) if not is_rewritten}
    if {term for term, _ in variant.constants} <= mins:
        return "pipeline.assume({})  # that rows fill their vectors\n" if variant.has_long_rows else ""
    # An item is one word for `fill`, until its spaces are put back.
    items = " ".join(f"{names[term]!r}: {value!r},".replace(" ", "\0") for term, value in variant.constants)
    lines = fill(
        items, 100, initial_indent="    ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    return "pipeline.assume({\n" + lines.replace("\0", " ") + "\n})\n"
