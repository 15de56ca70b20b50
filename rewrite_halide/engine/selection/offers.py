"""An `operator` line as a rule, which offers its instruction wherever its meaning matches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...ir.nodes import Call, CallKind, Expr, Instruction, Op
from ...ir.traversal import free_variables, walk
from ...ir.types import Type
from ...rules.language import Instance, Meaning, OperatorLine, Rule, Stage


class Offer(NamedTuple):
    instruction: Instruction
    cost: float


def meanings_of(line: OperatorLine, types: Iterable[Type]) -> list[Meaning]:
    """Those whose parameters have only these types."""
    types = set(types)
    meanings = (
        meaning for type_ in line.types if type_ is None or type_ in types for meaning in line.meanings_at(type_)
    )
    return [meaning for meaning in meanings if {parameter.type for parameter in meaning.parameters} <= types]


def offering(line: OperatorLine, spellings: Mapping[Meaning, Sequence[Expr]], offers: dict[str, Offer]) -> Rule:
    """It matches each spelling of each meaning. `offers` gains what the nodes that it adds stand for, by name.

    After its operands a node lists the int32 and int64 parts of the meaning, so that it is extracted only where
    they fit. The OpenCL text claims nothing where they don't.
    """
    assert line.opencl is not None
    instances: list[Instance] = []
    for meaning, patterns in spellings.items():
        name = f"operator{len(offers)}"
        offers[name] = Offer(Instruction(line.name, meaning.parameters, meaning.value, line.opencl), line.cost)
        parts = [part for part in walk(meaning.value) if _may_overflow(part) and part is not meaning.value]
        node = Call(meaning.value.type, name, (*meaning.parameters, *parts), CallKind.INTRINSIC)  # type: ignore[arg-type]
        instances += [
            Instance(None, pattern, node, meaning.guard, meaning.is_real)
            for pattern in dict.fromkeys(patterns)
            if isinstance(pattern, Op) and free_variables(pattern) == set(meaning.parameters)
        ]
    place = line.name, line.rule_set, line.text, line.file, line.line
    # What it adds sets off no other rule, so one round is all that it needs.
    settings = replace(line.settings, stages=frozenset([Stage.SELECT]), rounds=1, is_nonlinear=False)
    return Rule(
        *place, (None,), lambda _: tuple(instances), settings=settings, source=line.source, roots=frozenset([""])
    )


def _may_overflow(node: object) -> bool:
    return isinstance(node, Op) and node.type.is_index and node.op in ("add", "sub", "mul", "div")
