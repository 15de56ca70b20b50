"""Random numbers: a hash of the definition, the call, its seed, and the point at which it is evaluated.

A definition's number depends on what the process defined before it. So it is a hidden Param, and no part of the code.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import reduce
from typing import TypeGuard, cast

import numpy as np

from ...ir import build, nodes
from ...ir.definitions import Definition
from ...ir.errors import HalideError
from ...ir.traversal import fold, walk, with_children
from ...ir.types import F32, I32, U32
from .entities import fresh_name
from .expr import Expr, ExprLike, convert, is_defined, node_of, text_of, to_expr, type_of, uses_of, wrap
from .params import ScalarInput

_DRAW = "random"
_FLOAT_DIGITS = 24
# The first 32 bits of the fractions of the golden ratio, and of the square roots of 3 and 11, made odd.
_MULTIPLIERS = 0x9E3779B9, 0xBB67AE85, 0x510E527F
_definitions = itertools.count(1)


def random_uint(seed: ExprLike | None = None) -> Expr:
    """Uniform over the type. Each call is independent of the others, and so is each definition that uses it."""
    seeds = [to_expr(cast(ExprLike, seed))] if is_defined(seed) else []
    if seeds and type_of(seeds[0]) not in (I32, U32):
        raise HalideError(f"the seed {text_of(seeds[0])} must be an Int(32) or a UInt(32), not {type_of(seeds[0])}")
    return wrap(
        nodes.Call(U32, fresh_name(_DRAW), tuple(map(node_of, seeds)), nodes.CallKind.INTRINSIC), uses_of(seeds)
    )


def random_int(seed: ExprLike | None = None) -> Expr:
    """As `random_uint`, so half of the values are negative."""
    return convert(I32, random_uint(seed))


def random_float(seed: ExprLike | None = None) -> Expr:
    """As `random_uint`, but a float32 from 0 up to, and never at, 1."""
    return convert(F32, convert(I32, random_uint(seed) >> (32 - _FLOAT_DIGITS))) * 2.0**-_FLOAT_DIGITS


def restart_numbering() -> None:
    """From here on, definitions get the numbers that they would in a new process."""
    global _definitions
    _definitions = itertools.count(1)


def with_random_numbers(definition: Definition) -> tuple[Definition, list[ScalarInput]]:
    """A new definition with a hash for each draw, and the Param that those use, if there are any."""
    exprs = (definition.predicate, *definition.args, *definition.values)
    draws = {node: number for number, node in enumerate(filter(_is_draw, walk(*exprs)))}
    if not draws:
        return definition, []
    key = ScalarInput(_DRAW, U32)
    key.value, key.is_argument = np.uint32(next(_definitions) * _MULTIPLIERS[0] % 2**32), False
    # The innermost variable comes last, so that the rest of the hash leaves its loop.
    point = [build.variable(loop.var) for loop in reversed(definition.schedule.loops)]

    def hashed(node: nodes.Node, seeds: list[nodes.Node]) -> nodes.Node:
        if not _is_draw(node):
            return with_children(node, seeds)
        terms = [build.i32(draws[node]), *cast(list[nodes.Expr], seeds), *point]
        return node_of(reduce(_absorb, (convert(U32, wrap(term)) for term in terms), wrap(key.variable)))

    memo: dict[nodes.Node, nodes.Node] = {}
    predicate, *rest = (cast(nodes.Expr, fold(expr, hashed, memo)) for expr in exprs)
    rank = len(definition.args)
    return replace(definition, args=tuple(rest[:rank]), values=tuple(rest[rank:]), predicate=predicate), [key]


def _is_draw(node: nodes.Node) -> TypeGuard[nodes.Call]:
    return isinstance(node, nodes.Call) and node.kind is nodes.CallKind.INTRINSIC and node.name.startswith(_DRAW)


def _absorb(state: Expr, term: Expr) -> Expr:
    """One to one in the term. The state enters twice, or two rows could be one sequence at different offsets."""

    def stirred(bits: Expr, multiplier: int) -> Expr:
        product = bits * wrap(build.const(U32, multiplier))
        return product ^ (product >> 16)

    first, second, third = _MULTIPLIERS
    return stirred(stirred(stirred(term ^ state, first) + state, second), third)
