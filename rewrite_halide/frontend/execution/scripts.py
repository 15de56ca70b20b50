"""What the compiler chose for a pipeline, as Python: its definitions, and its automatic schedule."""

from __future__ import annotations

from ...backend import Device
from ...ir.definitions import Pipeline
from ...ir.names import as_typed
from ...ir.printer import to_infix
from ...lowering import Lowered
from ...schedule.algebra import Rewriting
from ...schedule.automatic import script_of
from ...schedule.constants import with_constants
from ...schedule.source import Source, comment
from ..options import Options
from .assumptions import statement_of
from .compilation import lower
from .variants import Variant

_WRITTEN = 'it has a written schedule, which gets the program as written. schedule="automatic" sets that aside'


def schedule_text(pipeline: Pipeline, options: Options, device: Device | None, variant: Variant) -> str:
    """Any pass may refuse a schedule, so all are run."""
    lowered = lower(pipeline, options, device, variant).lowered
    assert lowered.automatic
    rewriting = lowered.automatic.rewriting
    comments = _commented([*lowered.set_aside, *(_account(rewriting, variant) if rewriting else ())])
    script = script_of(with_constants(pipeline, dict(variant.constants)), lowered.automatic)
    return comments + script + statement_of(pipeline, variant, rewriting is not None)


def rewritten_text(
    pipeline: Pipeline, options: Options, device: Device | None, variant: Variant, *, as_defined: Pipeline
) -> str:
    """`as_defined` is the pipeline without what any schedule has added to it."""
    reason = _WRITTEN
    if not pipeline.keeps_schedule(bool(device and device.is_gpu)):
        lowered = lower(pipeline, options, device, variant).lowered
        if rewriting := lowered.automatic and lowered.automatic.rewriting:
            source = Source(rewriting.pipeline)
            outputs = {output.name: source.func(output.name) for output in rewriting.pipeline.outputs}
            redefinition = source.redefinition(outputs, rewriting.assumed)
            script = _joined([*source.lines(), "", redefinition])
            return _commented(_account(rewriting, variant)) + script + statement_of(pipeline, variant, True)
        reason = _why_not(pipeline, options, variant, lowered)
    remarks = [f"{pipeline.name} was not rewritten: {reason}.", "These are its definitions as written."]
    return _commented(remarks) + _joined(Source(as_defined).lines())


def _account(rewriting: Rewriting, variant: Variant) -> list[str]:
    before, after = (f"{n:,.1f}".removesuffix(".0") for n in (rewriting.operations_before, rewriting.operations_after))
    assumed = [*map(to_infix, rewriting.assumed), *["the values that `assume` gives below"] * bool(variant.constants)]
    return [
        f"Laws used: {', '.join(rewriting.laws) or 'none'}",
        f"Operations a pixel: {before} before, {after} after",
        f"Assumed of the arguments: {'; '.join(assumed) or 'nothing'}",
    ]


def _why_not(pipeline: Pipeline, options: Options, variant: Variant, lowered: Lowered) -> str:
    if "algebra" in options.without:
        return 'without="algebra" switches the laws off'
    if pipeline.shows_its_schedule:
        return "it traces, prints or may fail, so it runs in the order of its definitions"
    if variant.is_plain:
        return "the plain schedule gets the program as written"
    if pipeline.kept:
        return "a part of its schedule is written"
    if lowered.set_aside:
        return "; ".join(lowered.set_aside)
    has_floats = any(type_.is_float for function in pipeline.functions for type_ in function.types)
    advice = ". Floats are regrouped only with fast_math=True" * (has_floats and not options.fast_math)
    return f"the laws gave no form that would run faster{advice}"


def _commented(remarks: list[str]) -> str:
    return _joined([comment(as_typed(remark)) for remark in remarks])


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
