"""The lines that a traced pipeline prints, in Halide's form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...engine.direct import Box, extent_of
from ...ir import build
from ...ir.definitions import Pipeline
from ...ir.nodes import Call, CallKind, Evaluate, Expr, Stmt, StringImm
from ...ir.types import HANDLE, U8
from ..nests import Production


def traced_pipeline(pipeline: Pipeline, body: Stmt) -> Stmt:
    if not any(function.schedule.is_traced for function in pipeline.functions):
        return body
    begin, end = (_print(f"{edge} pipeline {pipeline.name}.0()\n") for edge in ("Begin", "End"))
    tags = (f'Tag {f.name}.0() tag = "{tag.value}"\n' for f in pipeline.functions for tag in f.schedule.tracing.tags)
    return build.block(begin, *map(_print, tags), body, end)


def traced_phase(production: Production, phase: str, box: Box, body: Stmt) -> Stmt:
    """`phase` is `realization`, `produce` or `consume`."""
    if not production.function.schedule.tracing.realizations:
        return body
    region = _listed(part for span in box for part in (span[0], extent_of(span)))
    edges = "Begin realization" if phase == "realization" else phase.capitalize(), f"End {phase}"
    begin, end = (_print(f"{edge} {production.function.name}.0(", *region, ")\n") for edge in edges)
    return build.block(begin, body, end)


def traced_access(event: str, name: str, index: int, point: Sequence[Expr], value: Expr) -> Stmt:
    shown = build.cast(U8, value) if value.type.is_bool else value
    return _print(f"{event} {name}.{index}(", *_listed(point), ") = ", shown, "\n")


def _listed(values: Iterable[Expr]) -> list[str | Expr]:
    return [part for value in values for part in (", ", value)][1:]


def _print(*parts: str | Expr) -> Stmt:
    args = tuple(StringImm(HANDLE, part) if isinstance(part, str) else part for part in parts)
    return Evaluate(Call(HANDLE, "print", args, CallKind.INTRINSIC))
