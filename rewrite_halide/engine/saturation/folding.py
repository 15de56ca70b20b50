"""Answer `folding.egg`: evaluate operators on constants with the interpreter."""

from __future__ import annotations

from collections import Counter

from ...interpreter import Overflow, evaluate
from ...ir.nodes import Const, Op
from ...ir.operators import OPERATORS
from ..egglog import Database, Snapshot
from ..encoding import MARKERS, TYPES, application, constant_of, pattern_of


class Folder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._answered: set[tuple[object, ...]] = set()

    def fold(self, requests: int) -> bool:
        """Answer the new rows of `unfolded`, which has `requests` in all. Says whether there were any."""
        if requests == len(self._answered):
            return False
        snapshot = self._database.snapshot()
        contradictory = _contradictory_contexts(snapshot)
        for request in snapshot.rows("unfolded"):
            if request[:-1] not in self._answered:
                self._answered.add(request[:-1])
                if request[0] not in contradictory and (answer := folded(*request[:-1])):
                    self._database.run("(union {} {})".format(*answer))
        return True


def _contradictory_contexts(snapshot: Snapshot) -> set[int]:
    """Those in which two integers share a class. Each pair would fold to one more of that class, without end."""
    integers = Counter((row[0], row[-1]) for row in snapshot.rows("Const") if TYPES[row[1]].is_integer)
    return {context for (context, _), count in integers.items() if count > 1}


def folded(context: int, result: str, operator: str, operand_type: str, *patterns: int) -> tuple[str, str] | None:
    """The term that a row of `unfolded` asks about, and its constant. One that overflows has none."""
    if operator in MARKERS:
        return None
    patterns = patterns[: OPERATORS[operator].arity]
    node = Op(TYPES[result], operator, tuple(constant_of(TYPES[operand_type], bits) for bits in patterns))
    try:
        value = evaluate(node).item()
    except Overflow:
        return None
    answer = pattern_of(Const(node.type, value if node.type.is_float else int(value)))
    operands = [f'(Const {context} "{operand_type}" {bits})' for bits in patterns]
    term = application(operator, str(context), node.type, operands)
    return term, f'(Const {context} "{result}" {answer})'
