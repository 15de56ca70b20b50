"""A rule, at one type, to egglog.

A guard on constants is computed in the query. Any other guard takes two egglog rules: one
puts the question to the analyses, and the other fires once they have answered it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import TypeGuard

from ...ir.nodes import Load, Node, Op, Variable
from ...ir.traversal import walk
from ...rules.language import Instance
from ..egglog import parts, read, write
from .patterns import Compiler, conjuncts, is_constant
from .shaped_patterns import ShapedCompiler


def compile_instance(instance: Instance, number: int, *, skips_linear: bool) -> Iterator[str]:
    """With `skips_linear`, an int32 or int64 product or quotient of wildcards doesn't match one by a constant."""
    if instance.lhs is instance.rhs or isinstance(instance.lhs, Variable):
        return  # at this type, its casts vanished
    compiler = ShapedCompiler(instance.shape) if instance.shape else Compiler()
    compiler.match(instance)
    constants = list(compiler.values.values())
    if skips_linear:
        compiler.early += [f"(leaf {compiler.pattern(node)})" for node in walk(instance.lhs) if _is_non_linear(node)]
    for condition in conjuncts(instance.guard):
        compiler.require(condition)
    result = compiler.term(instance.rhs, compiler.lanes_of(instance.lhs), folds=True)
    # The right side reads within the span that the left side does, so no index of it overflows.
    indices = [load.index for load in walk(instance.rhs) if isinstance(load, Load)]
    fitting = "".join(f" (fits {compiler.term(index, compiler.lanes_of(index), folds=True)})" for index in indices)
    early, late = " ".join(compiler.early), " ".join(compiler.late)
    if compiler.questions:
        # A row finds each question again after pruning has hidden its node in the class of its answer.
        keys = {"w": "i64", **dict.fromkeys(compiler.wildcards.values(), "Node"), **dict.fromkeys(constants, "i64")}
        row = f"(asked-{number} {' '.join(keys)}"
        yield f"(relation asked-{number} ({' '.join([*keys.values(), *['Node'] * len(compiler.questions)])}))"
        compiler.demands.append(f"{row} {' '.join(compiler.questions)})")
        late += f" {row} {' '.join(compiler.questions.values())})"
    if compiler.demands:
        yield f'(rule ({early}) ({" ".join(compiler.demands)}) :ruleset ask-{number} :name "?{number}")'
    yield f'(rule ({early} {late}) ((union root {result}){fitting}) :ruleset rewrite-{number} :name "#{number}")'
    yield from (f"(rule {rule} :ruleset ask-{number})" for rule in compiler.helpers)


def compile_counter(instance: Instance, number: int, *, skips_linear: bool) -> Iterator[str]:
    """A rule that does nothing. Its matches are those that the instance will have, before any question is answered."""
    commands = compile_instance(instance, number, skips_linear=skips_linear)
    for rule in islice((command for command in commands if command.startswith("(rule")), 1):
        query = read(rule)[0][1]
        # egglog doesn't enumerate the values of a variable that nothing uses.
        variables = {part for part in parts(query) if isinstance(part, str) and re.fullmatch("root|v[0-9]+", part)}
        uses = [["value-eq", variable, variable] for variable in sorted(variables)]
        yield write(["rule", query + uses, [], ":ruleset", f"count-{number}", ":name", f'"@{number}"'])


def _is_non_linear(node: Node) -> TypeGuard[Op]:
    if not isinstance(node, Op) or node.op not in ("mul", "div", "mod") or not node.type.is_index:
        return False
    return not any(map(is_constant, node.args if node.op == "mul" else node.args[1:]))
