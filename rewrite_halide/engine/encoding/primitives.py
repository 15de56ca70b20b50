"""Guards and folds on integer constants, in egglog's i64 primitives, with bool as 0 and 1.

A primitive that overflows an i64 fails its query, so such a rule doesn't fire.
"""

from __future__ import annotations

from collections.abc import Callable

from ...ir.nodes import Op
from ...ir.types import I64, U32, U64, Type

_LESS = "(min 1 (max 0 (- {1} {0})))"
_DIFFERENT = "(min 1 (- (max {0} {1}) (min {0} {1})))"
_DIVISOR = "(max 1 (max {1} (- 0 {1})))"
_REMAINDER = f"(% (+ (% {{0}} {_DIVISOR}) {_DIVISOR}) {_DIVISOR})"

_ALWAYS_IN_RANGE = {
    "min": "(min {0} {1})",
    "max": "(max {0} {1})",
    "mod": _REMAINDER,
    "and": "(min {0} {1})",
    "or": "(max {0} {1})",
    "not": "(- 1 {0})",
    "select": "(+ (* {0} {1}) (* (- 1 {0}) {2}))",
    "eq": f"(- 1 {_DIFFERENT})",
    "ne": _DIFFERENT,
    "lt": _LESS,
    "ge": f"(- 1 {_LESS})",
    "gt": _LESS.format("{1}", "{0}"),
    "le": f"(- 1 {_LESS.format('{1}', '{0}')})",
}
_MAY_OVERFLOW = {
    "add": "(+ {0} {1})",
    "sub": "(- {0} {1})",
    "mul": "(* {0} {1})",
    "div": f"(* (/ (- {{0}} {_REMAINDER}) {_DIVISOR}) (max -1 (min 1 {{1}})))",
}

# On int64 a step of those may overflow where the result doesn't. These never do, but take longer to load.
_SIGN = "(max -1 (min 1 {1}))"
_ANY_BIT_DIFFERS = "(& 1 (max -1 (min 1 (^ {0} {1}))))"
_WIDE_LESS = _ANY_BIT_DIFFERS.format("(min {0} {1})", "{1}")
_IS_LARGE = _ANY_BIT_DIFFERS.format(_SIGN, "{1}")  # whether the divisor is other than -1, 0 and 1
_TRUNCATED = f"(% {{0}} (+ (* {_IS_LARGE} {{1}}) (- 1 {_IS_LARGE})))"
_BORROW = f"(max -1 (min 0 {_TRUNCATED}))"
_ON_INT64 = {
    "div": f"(+ (* (& 1 {_SIGN}) (/ {{0}} (+ {{1}} (- 1 (& 1 {_SIGN}))))) (* {_BORROW} {_SIGN}))",
    "mod": f"(- (+ {_TRUNCATED} (& {_BORROW} (max 0 {{1}}))) (& {_BORROW} (min 0 {{1}})))",
    "eq": f"(- 1 {_ANY_BIT_DIFFERS})",
    "ne": _ANY_BIT_DIFFERS,
    "lt": _WIDE_LESS,
    "ge": f"(- 1 {_WIDE_LESS})",
    "gt": _WIDE_LESS.format("{1}", "{0}"),
    "le": f"(- 1 {_WIDE_LESS.format('{1}', '{0}')})",
}
_ON_BITS = {
    "bitwise_and": "(& {0} {1})",
    "bitwise_or": "(| {0} {1})",
    "bitwise_xor": "(^ {0} {1})",
    "bitwise_not": "(^ {0} -1)",
}

COMPARISONS = {"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def is_representable(type_: Type) -> bool:
    return not type_.is_float and type_ != U64


def has_primitive(node: Op) -> bool:
    if not is_representable(node.args[-1].type) or (node.op == "mul" and node.type == U32):
        return False
    return node.op in _ALWAYS_IN_RANGE or node.op in _MAY_OVERFLOW


def primitive_facts(node: Op, result: str, operands: list[str]) -> list[str]:
    """Query facts that bind `result`. A wrapping type wraps, and an index type must not overflow."""
    if node.args[-1].type == I64 and node.op in _ON_INT64:
        return [f"(= {result} {_ON_INT64[node.op].format(*operands)})"]
    if node.op in _ALWAYS_IN_RANGE:
        return [f"(= {result} {_ALWAYS_IN_RANGE[node.op].format(*operands)})"]
    exact, low, high = _MAY_OVERFLOW[node.op].format(*operands), node.type.lowest, node.type.highest
    if node.type.is_index:
        return [f"(= {result} {exact})", f"(<= {low} {result})", f"(<= {result} {high})"]
    return [f"(= {result} (+ (& (- {exact} {low}) {high - low}) {low}))"]


def on_whole_numbers(operator: str, operands: list[str], let: Callable[[str], str]) -> str:
    """An operator of the ends of bounds, which doesn't wrap. `let` names a value."""
    first, last = operands[0], operands[-1]
    if operator in ("div", "mod"):
        divisor = let(f"(max 1 (abs {last}))")
        remainder = let(f"(% (+ (% {first} {divisor}) {divisor}) {divisor})")
        if operator == "mod":
            return remainder
        return let(f"(* (/ (- {first} {remainder}) {divisor}) {let(_SIGN.format(*operands))})")
    if operator in ("shift_left", "shift_right"):
        left, right = (last, f"(- 0 {last})")[:: 1 if operator == "shift_left" else -1]
        # egglog's own << drops bits. 2^n is computed as 2^62 over 2^(62 - n), which fails for a larger n.
        factor = let(f"(>> {1 << 62} (- 62 (max 0 {left})))")
        return let(f"(* (>> {first} {let(f'(min 63 (max 0 {right}))')}) {factor})")
    return let({**_ALWAYS_IN_RANGE, **_MAY_OVERFLOW, **_ON_INT64, **_ON_BITS}[operator].format(*operands))
