"""The prover and the simplifier on a corpus, beside Halide 21's recorded answers and z3 in the same run.

python -m benchmarks.corpus FOLDER
python -m benchmarks.corpus --log FILE [PROGRAM ...]
python -m benchmarks.corpus --logged FILE

The folder holds one or both of two tab-separated files with a header line. `prove.tsv` has the columns `expression`,
`truth` (true, false or depends) and `halide21` (true, false or unknown). `simplify.tsv` has `expression` and
`halide21_size`.

`--log` lowers the large suite's programs, and writes the conditions that the compiler asks about, each with what it may
assume there. `--logged` puts those to the prover and to z3.
"""

from __future__ import annotations

import argparse
import csv
import operator
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import z3

import rewrite_halide as hl
from rewrite_halide.engine import Engine
from rewrite_halide.engine.encoding.scope import without_tags
from rewrite_halide.engine.screening import Piece
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import TRUE, Const, Expr, Op, Variable
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.printer import to_infix
from rewrite_halide.ir.traversal import fold, inline_lets, substitute, walk
from rewrite_halide.ir.types import BOOL, I32, I64

from .cold_start import compile_bytecode
from .large.programs import PROGRAMS

Rows = Sequence[dict[str, str]]

Z3_MILLISECONDS = 2000
Z3_OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "eq", "ne", "lt", "le", "gt", "ge")},
    "div": lambda a, b: z3.If(b == 0, 0, a / b),
    "mod": lambda a, b: z3.If(b == 0, 0, a % b),
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a < b, b, a),
    "select": z3.If,
    "and": z3.And,
    "or": z3.Or,
    "not": z3.Not,
    "cast": lambda a: a,  # only from int32 to int64
}
VERDICTS = {True: "true", False: "false", None: "unknown"}


@dataclass
class Spent:
    wall: float = 0.0
    cpu: float = 0.0  # of all threads, and of child processes


@contextmanager
def timed() -> Iterator[Spent]:
    spent, wall, cpu = Spent(), time.perf_counter(), sum(os.times()[:4])
    yield spent
    spent.wall, spent.cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu


def print_times(queries: int, ours: Spent, by_z3: Spent) -> None:
    for label, a, b in (("CPU", ours.cpu, by_z3.cpu), ("wall", ours.wall, by_z3.wall)):
        print(f"  {label}: {a / queries * 1e3:.2f} ms a query, z3 {b / queries * 1e3:.2f}: {a / b:.2f} of z3's time")


def read(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def answers(command: str, rows: Rows) -> tuple[list[str], Spent]:
    """What the command line prints, and the time that it takes from start to exit."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "expressions.txt")
        path.write_text("".join(f"{row['expression']}\n" for row in rows))
        with timed() as spent:
            printed = subprocess.check_output([sys.executable, "-m", "rewrite_halide", command, "--file", path])
        return printed.decode().splitlines(), spent


def for_z3(expr: Expr) -> Any:
    def translate(node: Any, operands: Sequence[Any]) -> Any:
        match node:
            case Const():
                return z3.BoolVal(bool(node.value)) if node.type.is_bool else z3.IntVal(node.value)
            case Variable():
                return z3.Bool(node.name) if node.type.is_bool else z3.Int(node.name)
        return Z3_OPERATORS[node.op](*operands)

    return fold(expr, translate)


def has_model(*conditions: Any) -> bool | None:
    solver = z3.Solver()
    solver.set(timeout=Z3_MILLISECONDS)
    solver.add(*conditions)
    result = solver.check()
    return None if result == z3.unknown else result == z3.sat


def z3_verdict(condition: Expr, assumption: Expr = TRUE) -> str:
    """It is `unknown` only if z3 ran out of time."""
    claim, given = for_z3(condition), [] if assumption is TRUE else [for_z3(assumption)]
    if (can_fail := has_model(z3.Not(claim), *given)) is False:
        return "true"
    can_hold = has_model(claim, *given)
    return "false" if can_hold is False else "depends" if can_fail and can_hold else "unknown"


def operators(text: str) -> int:
    """A repeated subexpression counts once."""
    return sum(isinstance(node, Op) for node in walk(parse_expr(text)))


def report_proofs(rows: Rows) -> int:
    found, spent = answers("prove", rows)
    with timed() as z3_spent:
        by_z3 = [z3_verdict(parse_expr(row["expression"])) for row in rows]

    results = list(zip(rows, found, strict=True))
    wrong = sum(answer not in ("unknown", row["truth"]) for row, answer in results)
    print(f"{len(rows)} queries, {wrong} answered wrongly")
    for label, is_open in (("that Halide decides", False), ("that are decidable and Halide leaves open", True)):
        right = [
            answer == row["truth"]
            for row, answer in results
            if row["truth"] != "depends" and (row["halide21"] == "unknown") == is_open
        ]
        print(f"  decided {sum(right)} of the {len(right)} {label}")
    print(f"  z3 decided {sum(verdict in ('true', 'false') for verdict in by_z3)}; our times include the start-up")
    print_times(len(rows), spent, z3_spent)
    return wrong


def report_simplifications(rows: Rows) -> int:
    found, spent = answers("simplify", rows)
    given = [row["expression"] for row in rows]
    differ = [has_model(for_z3(parse_expr(a)) != for_z3(parse_expr(b))) for a, b in zip(given, found, strict=True)]
    print(f"{len(rows)} expressions, {differ.count(True)} simplified wrongly, {differ.count(None)} too hard for z3")
    print(f"  operators: {sum(map(operators, given))} given, {sum(map(operators, found))} left")
    print(f"  Halide leaves {sum(int(row['halide21_size']) for row in rows)}")
    print(f"  {spent.wall / len(rows) * 1e3:.1f} ms an expression")
    return differ.count(True)


def is_for_z3(expr: Expr) -> bool:
    def is_known(node: Any) -> bool:
        if isinstance(node, Op):
            return node.op in Z3_OPERATORS and (node.op != "cast" or (node.args[0].type, node.type) == (I32, I64))
        return isinstance(node, Const | Variable)

    return all(is_known(node) and node.type in (BOOL, I32, I64) for node in walk(expr))  # type: ignore[attr-defined]


def asked_while_lowering(program: str) -> Iterator[tuple[Expr, Sequence[Expr]]]:
    """The prover's goals; and of what is simplified, each comparison and the order of each min's and max's operands."""
    module = PROGRAMS[program]
    with (
        patch.object(Engine, "prove_all", autospec=True, side_effect=Engine.prove_all) as proofs,
        patch.object(Engine, "_simplify_pieces", autospec=True, side_effect=Engine._simplify_pieces) as rewrites,
    ):
        module.build(hl, module.REAL, True)[0].lower(fast_math=True)
    for call in proofs.call_args_list:
        _, conditions, *assumed = *call.args, *call.kwargs.values()
        yield from ((condition, assumed) for condition in conditions)
    pieces: list[Piece] = [piece for call in rewrites.call_args_list for piece in call.args[1]]
    for piece in pieces:
        for node in walk(*piece.roots):
            if isinstance(node, Op) and node.op in ("eq", "ne", "lt", "le", "gt", "ge", "min", "max"):
                tests = [node] if node.type.is_bool else [build.le(*node.args), build.ge(*node.args)]
                yield from ((test, piece.assumptions) for test in tests)


def log(path: Path, programs: Sequence[str]) -> None:
    """Queries that differ only in their variables' names are one."""
    found: dict[tuple[str, ...], str] = {}
    for program in programs:
        for condition, assumed in asked_while_lowering(program):
            goal, *given = (without_tags(inline_lets(each)) for each in (condition, *assumed))
            if is_for_z3(goal):
                parts = goal, build.all_of([*filter(is_for_z3, given)] or [TRUE])
                variables = [node for node in walk(*parts) if isinstance(node, Variable)]
                names = {each.name: Variable(each.type, f"v{number}") for number, each in enumerate(variables)}
                found.setdefault(tuple(to_infix(substitute(part, names)) for part in parts), program)
        print(f"{program}: {len(found)} queries so far", flush=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ((*query, program) for query, program in found.items())
        csv.writer(file, delimiter="\t").writerows([("expression", "assumption", "program"), *rows])


def report_logged(rows: Rows) -> int:
    questions = [(parse_expr(row["expression"]), parse_expr(row["assumption"])) for row in rows]
    with timed() as spent:
        found = [VERDICTS[verdict] for verdict in Engine().prove_each(questions)]
    with timed() as z3_spent:
        by_z3 = [z3_verdict(*question) for question in questions]

    def is_wrong(condition: Expr, assumption: Expr, verdict: str) -> bool:
        """The prover knows that a variable fits its type."""
        variables = [node for node in walk(condition, assumption) if isinstance(node, Variable) and node.type != BOOL]
        fit = [z3.And(for_z3(v) >= v.type.lowest, for_z3(v) <= v.type.highest) for v in variables]
        return bool(has_model(for_z3(condition) != (verdict == "true"), for_z3(assumption), *fit))

    results = list(zip(questions, found, by_z3, strict=True))
    wrong = sum(is_wrong(*question, ours) for question, ours, truth in results if ours not in ("unknown", truth))
    decided = [ours != "unknown" for _, ours, truth in results if truth in ("true", "false")]
    print(f"{len(rows)} queries, {wrong} answered wrongly")
    print(f"  decided {sum(decided)} of the {len(decided)} that z3 decides; it gave up on {by_z3.count('unknown')}")
    print_times(len(rows), spent, z3_spent)
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--log", action="store_true", help="write the large suite's queries to a file")
    mode.add_argument("--logged", action="store_true", help="answer the queries of such a file")
    parser.add_argument("path", type=Path)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="for --log; all by default")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"there is no program {min(unknown)}; they are {', '.join(PROGRAMS)}")
    if options.log:
        log(options.path, options.programs or list(PROGRAMS))
        return
    if options.logged:
        sys.exit(1 if report_logged(read(options.path)) else 0)
    reports = {options.path / "prove.tsv": report_proofs, options.path / "simplify.tsv": report_simplifications}
    if not any(path.exists() for path in reports):
        parser.error(f"{options.path} holds neither prove.tsv nor simplify.tsv")
    compile_bytecode()
    sys.exit(1 if sum(report(read(path)) for path, report in reports.items() if path.exists()) else 0)


if __name__ == "__main__":
    main()
