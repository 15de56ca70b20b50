"""A quick test that most of a simplifier's rules pass, and that spares them type inference until they match."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.text.terms import NUMBER, VARIABLE, Term, fits
from ...ir.types import BOOL, I32

# Whether the result is a truth, and then whether each operand is.
_SIGNATURES = {
    **dict.fromkeys(("add", "sub", "mul", "div", "mod", "min", "max"), (False, False, False)),
    **dict.fromkeys(("eq", "ne", "lt", "le", "gt", "ge"), (True, False, False)),
    **dict.fromkeys(("and", "or"), (True, True, True)),
    "not": (True, True),
    "select": (False, True, False, False),
    "fold": (False, False),
}


def surely_fits_int32(left: Term, right: Term, guard: Sequence[Term]) -> bool:
    """Whether it is well typed with some wildcards int32 and the others bool. False says nothing."""
    is_truth = _SIGNATURES.get(left.head, (False,))[0]
    pending = [(left, is_truth), (right, is_truth), *((root, True) for root in guard)]
    wildcards: dict[str, bool] = {}
    for term, is_truth in pending:
        if term.head == VARIABLE:
            if term.stated or wildcards.setdefault(term.value, is_truth) != is_truth:
                return False
        elif term.head == NUMBER:
            if term.stated is not (BOOL if is_truth else None) or not fits(term, I32):
                return False
        elif (signature := _SIGNATURES.get(term.head)) and (signature[0], len(signature)) == (
            is_truth,
            len(term.args) + 1,
        ):
            pending += zip(term.args, signature[1:], strict=True)
        else:
            return False
    return not all(wildcards.values())
